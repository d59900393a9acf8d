"""Finds an entry by a name, whole or by its end, through aliases and base classes."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tar_toolkit.docs import DocEntry, DocSource, leaf, unversioned

from .catalogue import Shelf
from .index import Index, positions
from .readers import plain_name, reader_for, readers, written

_NAME = re.compile(r"`?((?:[@\w$][\w$-]*[./])*[\w$][\w$-]*)(?:\(.*\))?`?\??")
_DEEPEST = 8
_OPEN = ("variable", "property", "type", "alias")


@dataclass
class Match:
    source: DocSource
    index: Index
    at: int
    name: str
    """The name that was asked for, in full. It may be an alias or an inherited member's."""
    exact: int
    """2 for the whole name, 1 for its end, 0 if the case differs."""
    via: DocEntry | None = None
    """The owner through which it was reached."""


def as_name(query: str) -> str | None:
    """The query as a dotted name, if it is one."""
    query = re.sub("#|::", ".", plain_name(query))
    if not (found := _NAME.fullmatch(query)):
        return None
    first, dot, rest = found[1].partition(".")
    for reader in readers().values():
        if dot and first in reader.customary_names:
            return f"{reader.customary_names[first]}.{rest}"
    return found[1]


def likely(name: str, sources: list[DocSource]) -> list[DocSource]:
    """The sources that a name begins with; of a standard library, only the part in question."""
    found = []
    for source in sources:
        if source.role == "standard":
            if part := reader_for(source.language).standard_part(source, name):
                found.append(part)
        elif any(
            re.match(rf"{re.escape(top)}([./]|$)", name, re.IGNORECASE)
            for top in source.provides
            if top[:1].lower() == name[0].lower()
        ):
            found.append(source)
    return found


def find(name: str, source: DocSource, index: Index) -> list[Match]:
    found: dict[int, Match] = {}
    for at in positions(index.names.get(leaf(unversioned(name)).lower(), b"")):
        entry = index.entry(at)
        for each in (entry.name, *entry.aliases):
            short = unversioned(each)
            exact = 2 if name in (each, short) else int(_ends(each, name) or _ends(short, name))
            close = exact or _ends(short.lower(), name.lower())
            if close and (at not in found or exact > found[at].exact):
                found[at] = Match(
                    source,
                    index,
                    at,
                    each if name == each or not _ends(entry.name, name) else entry.name,
                    exact,
                )
    above, _, last = name.rpartition(".")
    if above and name.count(".") < _DEEPEST:
        for owner in find(above, source, index):
            entry = index.entry(owner.at)
            for member, at in entry.members:
                exact = owner.exact * (member == last)
                # The owner that was asked for says how to import a member that several inherit.
                known = found.get(at)
                shared = known and known.name != index.entry(at).name and not known.via
                better = not known or exact > known.exact or (exact == known.exact and shared)
                if member.lower() == last.lower() and better:
                    found[at] = Match(source, index, at, f"{owner.name}.{member}", exact, entry)
    return list(found.values())


def elsewhere(name: str, shelf: Shelf) -> Iterator[str]:
    """What the name may be called in the packages that its owner inherits from or re-exports."""
    parts = name.split(".")[:_DEEPEST]
    for cut in range(len(parts), 0, -1):
        for source, index in shelf:
            for match in find(".".join(parts[:cut]), source, index):
                for other in index.entry(match.at).refers if match.exact else ():
                    yield ".".join([other, *parts[cut:]])


def open_ended(name: str, shelf: Shelf) -> str | None:
    """The nearest owner of a name, if it may have more members than its declaration shows."""
    parts = name.split(".")[:_DEEPEST]
    for cut in range(len(parts) - 1, 0, -1):
        owner = ".".join(parts[:cut])
        if found := [m for each in shelf for m in find(owner, *each) if m.exact]:
            entries = (match.index.entry(match.at) for match in found)
            return owner if any(it.dynamic or it.kind in _OPEN for it in entries) else None
    return None


def similar(name: str, shelf: Shelf) -> list[str]:
    """Names that exist and that may have been meant: the same last part, or one spelt nearly so."""
    last, above = leaf(name).lower(), name.rpartition(".")[0]
    found = []
    for source, index in shelf:
        near = [key for key in index.names if key[:1] == last[:1] or last in key]
        close = difflib.get_close_matches(last, near, 5, 0.7)
        for key in close:
            for at in positions(index.names[key])[:200]:
                each = index.entry(at).name
                likeness = difflib.SequenceMatcher(None, key, last).ratio()
                likeness += 0.3 * _ends(each.rpartition(".")[0], above)
                found.append((likeness, -len(each), written(source, each)))
    return list(dict.fromkeys(each for *_, each in sorted(found, reverse=True)))[:5]


def nearest_heir(entry: DocEntry, words: list[str]) -> DocEntry:
    """An inherited member under the name of the class that the question speaks of."""
    module, _, owner = entry.name.rpartition(".")[0].rpartition(".")
    if entry.kind in ("method", "property") and owner.lower() not in words:
        for alias in entry.aliases:
            there, _, heir = alias.rpartition(".")[0].rpartition(".")
            if there == module and heir.lower() in words:
                imports = re.sub(rf"\b{re.escape(owner)}\b", heir, entry.imports)
                others = tuple(entry.name if each == alias else each for each in entry.aliases)
                return entry._replace(name=alias, imports=imports, aliases=others)
    return entry


def as_asked(match: Match, asked: str, home: Shelf) -> DocEntry:
    """The entry under the name that was asked for, which may be a subclass's or a re-export's."""
    entry, module = match.index.entry(match.at), asked.rpartition(".")[0]
    if match.via and match.name != entry.name:
        return entry._replace(
            name=f"{match.via.name}.{leaf(match.name)}", imports=match.via.imports
        )
    reader = reader_for(match.source.language)
    passed_on = any(each.provides == (module,) and each != match.source for each, _ in home)
    if passed_on and entry.name != asked and (renamed := reader.reexported(entry, asked)):
        return renamed
    if match.name == entry.name or not (imports := reader.import_line(match.name)):
        return entry
    others = tuple(name for name in (entry.name, *entry.aliases) if name != match.name)
    return entry._replace(name=match.name, imports=imports, aliases=others)


def _ends(name: str, end: str) -> bool:
    return name.endswith(end) and name[-len(end) - 1 : -len(end)] in ("", ".", "/")
