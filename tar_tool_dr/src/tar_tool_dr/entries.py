"""What every language is reduced to: declarations, and the entries that they are published as."""

import heapq
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

DOC_CHARS = 2000
SIGNATURE_CHARS = 400
_HEIRS = 2
ANCESTORS = 64


@dataclass(frozen=True, eq=False, slots=True)
class Declaration:
    """Something that a file declares. Readers cache these, so nobody changes one."""

    kind: str
    signature: str = ""
    doc: str = ""
    path: str = ""
    line: int = 0
    members: Mapping[str, "Declaration"] = field(default_factory=dict)
    bases: tuple[str, ...] = ()
    """The names, as written, of what it takes more members from."""
    dynamic: bool = False
    """Whether it may gain members at run time."""

    def merged(self, other: "Declaration") -> "Declaration":
        """Two declarations of one name, such as overloads. A current, documented one leads."""
        lead = max(self, other, key=lambda it: ("@deprecated" not in it.doc, bool(it.doc)))
        members = dict(self.members)
        for name, member in other.members.items():
            declare(members, name, member)
        return replace(lead, members=members, bases=self.bases + other.bases)


def declare(table: dict[str, Declaration], name: str, declaration: Declaration) -> None:
    table[name] = table[name].merged(declaration) if name in table else declaration


class Export(NamedTuple):
    """One public name of a declaration. Of several, the lowest rank and then the shortest leads."""

    name: str
    imports: str
    declaration: Declaration
    rank: int = 0


class Entry(NamedTuple):
    """One possible answer."""

    name: str
    kind: str
    signature: str = ""
    doc: str = ""
    path: str = ""
    line: int = 0
    imports: str = ""
    rank: int = 0
    aliases: tuple[str, ...] = ()
    members: tuple[tuple[str, int], ...] = ()
    """Each member's name and its position in the same index, inherited ones too."""
    refers: tuple[str, ...] = ()
    """Names in other packages: its base classes, or what it stands for."""
    dynamic: bool = False
    """Whether it may have more members than these."""


Members = dict[str, tuple[Declaration, int]]
"""Each member with the number of steps to the base class that has it."""
Bases = Callable[[Declaration], Iterable[Declaration | str]]


def publish(exports: Iterable[Export], bases: Bases, uses: Mapping[str, int]) -> list[Entry]:
    """One entry for each declaration, under its best name. The other names are its aliases."""
    order = itertools.count()
    queue = [(e.rank, _depth(e.name), -1, 0, next(order), e, True) for e in exports]
    heapq.heapify(queue)
    found: dict[Declaration, tuple[Export, list[str], Members, list[str], bool]] = {}
    while queue:
        rank, depth, distance, _, _, export, exported = heapq.heappop(queue)
        if export.declaration in found:
            first, aliases, *_ = found[export.declaration]
            # An inherited member keeps the names of a few equal heirs. The rest are found by owner.
            equal = (first.rank, _depth(first.name)) == (rank, depth) and len(aliases) < _HEIRS
            if (exported or equal) and export.name != first.name:
                aliases.append(export.name)
            continue
        members, refers, cut = _inherited(export.declaration, bases)
        found[export.declaration] = export, [], members, refers, cut
        fame = -uses.get(leaf(export.name), 0)
        # An object lends its name to its class's members only if the class has no public one.
        depth += 20 if export.declaration.dynamic and export.declaration.kind == "variable" else 2
        for name, (member, distance) in members.items():
            inner = Export(f"{export.name}.{name}", export.imports, member, rank)
            heapq.heappush(queue, (rank, depth, distance, fame, next(order), inner, False))
    position = {declaration: at for at, declaration in enumerate(found)}
    return [
        Entry(
            export.name,
            it.kind,
            it.signature[:SIGNATURE_CHARS] + "…" * (len(it.signature) > SIGNATURE_CHARS),
            it.doc[:DOC_CHARS],
            it.path,
            it.line,
            export.imports,
            export.rank,
            tuple(aliases),
            tuple((name, position[member]) for name, (member, _) in members.items()),
            tuple(refers),
            it.dynamic or cut,
        )
        for it, (export, aliases, members, refers, cut) in found.items()
    ]


def _depth(name: str) -> int:
    return 2 * name.count(".") + ("/" in name)


def _inherited(declaration: Declaration, bases: Bases) -> tuple[Members, list[str], bool]:
    """Its members, the bases that lie in other packages, and whether it has too many bases."""
    members: Members = {}
    refers: list[str] = []
    line, seen = [(declaration, 0)], {declaration}
    for owner, distance in line:
        for name, member in owner.members.items():
            # An undocumented override is described by what it overrides.
            if name not in members or (member.doc and not members[name][0].doc):
                members[name] = member, distance
        for base in bases(owner) if owner.bases else ():
            if isinstance(base, str):
                refers.append(base)
            elif base not in seen and len(line) <= ANCESTORS:
                seen.add(base)
                line.append((base, distance + 1))
    return members, refers, len(line) > ANCESTORS


def leaf(name: str) -> str:
    """The last part of a dotted name or an import path."""
    return name[max(name.rfind("."), name.rfind("/")) + 1 :]


def unversioned(name: str) -> str:
    """As code writes it: `yaml.Marshal` comes from yaml.v3, and `rand.N` from rand/v2."""
    return _MAJOR.sub("", name)


_MAJOR = re.compile(r"[./]v\d+(?=[./]|$)")
_ROLE = re.compile(r":[\w:]+:`[~!.]*([^`<]+?)\s*(?:<[^`]*>)?`")
_LINK = re.compile(r"\{@link\w* +([^}|\s]+)[^}]*\}|\[([^\[\]]+)\]\([^()\s]*\)")
_NOT_PROSE = re.compile(r"[\w.]+\(.*\)( *-+>.*)?$|[@#>]|\.\. |```|<|[-=~*]{3}|\[?!\[", re.DOTALL)


def plain(text: str) -> str:
    """Text without the markup of cross-references."""
    text = _ROLE.sub(r"\1", text) if ":`" in text else text
    return _LINK.sub(r"\1\2", text) if "](" in text or "{@" in text else text


def summary(doc: str) -> str:
    """The first sentences of the first paragraph of prose, on one line."""
    prose = "".join(doc.split("```")[::2]) if "```" in doc else doc
    for paragraph in prose.split("\n\n", 4)[:4]:
        text = " ".join(paragraph.partition("\n@")[0].split())
        if text and not _NOT_PROSE.match(text):
            text = plain(text)
            end = text.find(". ", 50)
            text = text[: end + 1] if end > 0 else text
            return text if len(text) <= 240 else text[:240].rpartition(" ")[0] + "…"
    return ""
