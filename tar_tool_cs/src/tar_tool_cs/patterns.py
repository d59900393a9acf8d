"""From a query to a pattern that ast-grep reads as its writer meant it."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot

from tar_toolkit.syntax import PatternSyntax, Syntax

_VARIABLE = re.compile(r"(?:\$+[A-Z_][A-Z_0-9]*|\$\$\$)(?!\w)")
_WORD = re.compile(r"\w+")
_ASSIGNMENT = re.compile(r"\S+ = ")
_BLOCK = re.compile(r"\{|:(?!=)")


class Pattern(NamedTuple):
    rule: Any
    parses: bool
    anchors: tuple[str, ...] = ()
    """The words that lead to a statement which holds the whole match."""


def words_of(query: str) -> list[str]:
    """The tokens that every match has, the longest first."""
    return sorted(dict.fromkeys(_WORD.findall(_VARIABLE.sub(" ", query))), key=len, reverse=True)


@lru_cache(maxsize=256)
def pattern_for(query: str, syntax: Syntax) -> Pattern | None:
    """None if ast-grep cannot use the query. It tolerates some that do not parse cleanly."""
    if not syntax.patterns:
        return None
    for option in (_as_code(query, syntax, syntax.patterns), Pattern({"pattern": query}, False)):
        try:
            if option:
                SgRoot("", syntax.name).root().find(**option.rule)
                return option
        except RuntimeError:
            continue
    return None


def _as_code(query: str, syntax: Syntax, patterns: PatternSyntax) -> Pattern | None:
    readings = dict(islice(_readings(query, syntax, patterns.surroundings), 1))
    if patterns.also_as and not _ASSIGNMENT.match(query):
        others = _readings(query, syntax, [patterns.also_in])
        readings = {kind: it for kind, it in others if kind.endswith(patterns.also_as)} | readings
    if not readings:
        return None
    head = ""
    if statements := patterns.statements:
        has_comment = any(mark in query.encode() for mark in statements.comments)
        if not has_comment and readings.keys().isdisjoint(statements.blocks):
            head = _BLOCK.split(query)[0]
    rules = [{"pattern": rule} for rule in readings.values()]
    return Pattern({"any": rules} if rules[1:] else rules[0], True, tuple(words_of(head)))


def _readings(
    query: str, syntax: Syntax, surroundings: Iterable[tuple[str, str]]
) -> Iterator[tuple[str, Any]]:
    """The kind of node and the pattern, for each of the surroundings in which the query parses."""
    plain = _VARIABLE.sub(lambda found: "V" * len(found[0]), query)
    for before, after in surroundings:
        code = before + plain + after
        root = SgRoot(code, syntax.name).root()
        node = _spanning(root, len(before), len(plain))
        if node and not syntax.first_error(code.encode()):
            kind = node.kind()
            # A selector takes the first node of its kind, which may be one of the surroundings.
            first = root.find(kind=kind)
            is_bare = not (before or after) or not first or first.range().start.index < len(before)
            yield kind, query if is_bare else {"context": before + query + after, "selector": kind}


def _spanning(node: SgNode, start: int, length: int) -> SgNode | None:
    """The innermost named node that covers just these characters."""
    best = None
    while True:
        for child in node.named_children():
            span = child.range()
            if span.start.index <= start and start + length <= span.end.index:
                node = child
                best = child if span.end.index - span.start.index == length else None
                break
        else:
            return best
