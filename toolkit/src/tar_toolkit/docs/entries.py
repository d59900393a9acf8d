"""What every language is reduced to: declarations, and the entries that they are published as."""

import heapq
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

MAX_DOC_CHARS = 2000
"""How much of each entry's documentation is kept."""
SIGNATURE_CHARS = 400
_HEIRS = 2
ANCESTORS = 64


@dataclass(frozen=True, eq=False, slots=True)
class Declaration:
    """Something that a file declares. Readers cache these, so nobody changes one."""

    kind: str
    """module, class, interface, type, function, method, property, variable or alias."""
    signature: str = ""
    doc: str = ""
    path: str = ""
    line: int = 0
    members: Mapping[str, Declaration] = field(default_factory=dict)
    bases: tuple[str, ...] = ()
    """The names, as written, of what it takes more members from."""
    dynamic: bool = False
    """Whether it may gain members at run time."""

    def merged(self, other: Declaration) -> Declaration:
        """Two declarations of one name, such as overloads. A current, documented one leads."""
        lead = max(self, other, key=lambda it: ("@deprecated" not in it.doc, bool(it.doc)))
        members = dict(self.members)
        for name, member in other.members.items():
            declare(members, name, member)
        return replace(lead, members=members, bases=self.bases + other.bases)


def declare(table: dict[str, Declaration], name: str, declaration: Declaration) -> None:
    """Put a declaration into a table, merged with any that has its name already."""
    table[name] = table[name].merged(declaration) if name in table else declaration


class Export(NamedTuple):
    """One public name of a declaration. Of several, the lowest rank and then the shortest leads."""

    name: str
    """In full, with dots between its parts."""
    imports: str
    """The line of code that imports it."""
    declaration: Declaration
    rank: int = 0


class DocEntry(NamedTuple):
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


def publish(exports: Iterable[Export], bases: Bases, uses: Mapping[str, int]) -> list[DocEntry]:
    """Make one entry for each declaration and each of its members, under its best name.

    Args:
        exports: Every public name. Those that do not lead become aliases.
        bases: Resolves a declaration's `bases`: each to a declaration or, if it lies in another
            package, to its full name.
        uses: `SourceReader.uses`. An inherited member is named after its most used heir.
    """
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
        DocEntry(
            export.name,
            it.kind,
            it.signature[:SIGNATURE_CHARS] + "…" * (len(it.signature) > SIGNATURE_CHARS),
            it.doc[:MAX_DOC_CHARS],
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
