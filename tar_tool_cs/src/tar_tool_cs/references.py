"""Mode `refs`: where code uses a name, leaving out comments and strings."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from tar_toolkit.syntax import Syntax, whole_word
from tar_toolkit.text import count
from tarloop import CannotCheck

from .answers import Answer, Hit, hits_at, quote, spread
from .documents import Document
from .ranking import tier
from .scope import Scope
from .symbols import advice_for, name_parts

_NAME_CHARACTER = re.compile(r"[\w$]")


class Uses(NamedTuple):
    """A name's uses in one file, as byte offsets."""

    document: Document
    content: bytes
    starts: list[int]
    unsure: frozenset[int] = frozenset()
    """Those that a language server was asked about, and could not tell."""


def _prose(content: bytes, syntax: Syntax) -> list[int]:
    """The offsets at which comments and strings start and end, in order."""
    nodes = syntax.nodes(syntax.parse(content).root_node, syntax.prose)
    return sorted(edge for node in nodes for edge in node.byte_range)


def _stands_alone(content: bytes, start: int, end: int) -> bool:
    """Whether no `$` or letter beyond ASCII makes it part of a longer name."""
    before = content[max(0, start - 4) : start].decode(errors="ignore")[-1:]
    after = content[end : end + 4].decode(errors="ignore")[:1]
    return not _NAME_CHARACTER.search(before + after)


def search(scope: Scope, query: str) -> Answer:
    *owners, name = parts = name_parts(query)
    found, in_prose = _by_name(scope, name, owners[-1] if owners else "")
    data = {"exact": False, "in_comments_and_strings": in_prose}
    notes = [f"Not counted: {in_prose:,} in comments and strings (mode text)."] if in_prose else []
    if not found:
        advice = notes[0] if notes else advice_for(scope, name)
        return Answer(f"No references to {quote(name)}, by name.", advice=advice, data=data)
    first = f"; files that name {owners[-1]} come first" if owners else ""
    how = f"by name, not exact: anything named {name} counts{first}"
    if scope.resolver:
        from .narrowing import narrow

        try:
            found, others = narrow(scope, scope.resolver, parts, found)
        except CannotCheck as error:
            notes.append(f"No exact answer. {error}")
        else:
            unsure = sum(len(uses.unsure) for uses in found)
            how = f"exact but for {unsure:,} marked as by name" if unsure else "exact"
            data |= {"exact": not unsure, "by_name": unsure, "of_other_definitions": others}
            notes += (
                [f"Other definitions named {name} account for {others:,} more."] if others else []
            )
    total = sum(len(uses.starts) for uses in found)
    amount = f"{count(total, 'reference')} in {count(len(found), 'file')}"
    hits = spread(_hits(scope, uses) for uses in found)
    verdict = f"{quote('.'.join(parts))}: {amount}, {how}."
    return Answer(verdict, total, len(found), hits, " ".join(notes), data)


def _by_name(scope: Scope, name: str, owner: str) -> tuple[list[Uses], int]:
    """The uses in code, the best file first, and how many more are in comments and strings."""
    in_prose, found = 0, []
    for document, content in scope.containing(name.encode()):
        spans = (match.span() for match in whole_word(name).finditer(content))
        starts = [start for start, end in spans if _stands_alone(content, start, end)]
        if not starts or not scope.can_parse(document, content):
            continue
        edges = scope.parsed(document, content, "prose", _prose)
        in_code = [start for start in starts if bisect_right(edges, start) % 2 == 0]
        in_prose += len(starts) - len(in_code)
        if in_code:
            assert document.syntax
            related = not owner or bool(whole_word(owner).search(content))
            defines = document.syntax.may_define(content, name)
            order = not related, tier(document.path), not defines, document.path
            found.append((order, Uses(document, content, in_code)))
    return [uses for _, uses in sorted(found, key=lambda each: each[0])], in_prose


def _hits(scope: Scope, uses: Uses) -> Iterator[Hit]:
    definitions = scope.definitions(uses.document, uses.content)
    places = {(each.line, each.column): each for each in definitions}
    blocks = [each for each in definitions if each.kind in ("class", "function", "method")][::-1]
    hits = hits_at(uses.document.path, uses.content, uses.starts)
    for start, hit in zip(uses.starts, hits, strict=True):
        around = (each for each in blocks if each.start_line <= hit.line <= each.end_line)
        if definition := places.get((hit.line, hit.column)):
            hit.note, hit.detail = f"defines {definition.qualified}", {"definition": True}
        elif block := next(around, None):
            hit.note, hit.detail = f"in {block.qualified}", {"within": block.qualified}
        if start in uses.unsure:
            hit.note, hit.detail["exact"] = f"{hit.note}; by name".lstrip("; "), False
        yield hit
