"""From a query to a pattern that ast-grep reads as its writer meant it."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ast_grep_py import SgNode, SgRoot

from tar_toolkit.definitions import Language, parses

from .statements import HOLDERS, comment_marks

_VARIABLE = re.compile(r"(?:\$+[A-Z_][A-Z_0-9]*|\$\$\$)(?!\w)")
_WORD = re.compile(r"\w+")
_ASSIGNMENT = re.compile(r"\S+ = ")
_BLOCK = re.compile(r"\{|:(?!=)")

# What to put around a pattern so that it parses as what it looks like. Alone, Go reads `f(x)` as
# a conversion, and a method or an `except` clause is no statement at all.
_SURROUNDINGS = {
    "python": [
        *(("", ""), ("try: pass\n", ""), ("", "\ndef f(): pass"), ("{", "}")),
        *(("if 1: pass\n", ""), ("match 1:\n ", "")),
    ],
    "go": [("func _() {\n", "\n}"), ("", "\n"), ("func _() { switch {\n", "}}")],
}
_SCRIPT_SURROUNDINGS = [
    *(("", ""), ("try {} ", ""), ("class C {\n", "\n}"), ("({", "})")),
    ("switch (0) {\n", "\n}"),
]
# The same text can also be a type, as `*sync.Mutex` and `Set<T>` are, or a named argument.
_OTHER_SURROUNDINGS = {"python": ("f(", ")"), "go": ("var _ ", "\n")}
_OTHER_KINDS = ("_type", "type_identifier", "keyword_argument")


class Pattern(NamedTuple):
    rule: Any
    parses: bool
    anchors: tuple[str, ...] = ()
    """The words that lead to a statement which holds the whole match."""


def words_of(query: str) -> list[str]:
    """The tokens that every match has, the longest first."""
    return sorted(dict.fromkeys(_WORD.findall(_VARIABLE.sub(" ", query))), key=len, reverse=True)


@lru_cache(maxsize=256)
def pattern_for(query: str, language: Language) -> Pattern | None:
    """None if ast-grep cannot use the query. It tolerates some that do not parse cleanly."""
    for option in (_as_code(query, language), Pattern({"pattern": query}, False)):
        try:
            if option:
                SgRoot("", language).root().find(**option.rule)
                return option
        except RuntimeError:
            continue
    return None


def _as_code(query: str, language: Language) -> Pattern | None:
    options = _SURROUNDINGS.get(language, _SCRIPT_SURROUNDINGS)
    readings = dict(islice(_readings(query, language, options), 1))
    if not _ASSIGNMENT.match(query):
        others = _readings(query, language, [_OTHER_SURROUNDINGS.get(language, ("let _: ", ""))])
        readings = {kind: rule for kind, rule in others if kind.endswith(_OTHER_KINDS)} | readings
    if not readings:
        return None
    has_comment = any(mark in query.encode() for mark in comment_marks(language))
    head = "" if has_comment or HOLDERS & readings.keys() else _BLOCK.split(query)[0]
    rules = [{"pattern": rule} for rule in readings.values()]
    return Pattern({"any": rules} if rules[1:] else rules[0], True, tuple(words_of(head)))


def _readings(
    query: str, language: Language, surroundings: list[tuple[str, str]]
) -> Iterator[tuple[str, Any]]:
    """The kind of node and the pattern, for each of the surroundings in which the query parses."""
    plain = _VARIABLE.sub(lambda found: "V" * len(found[0]), query)
    for before, after in surroundings:
        code = before + plain + after
        node = _spanning(SgRoot(code, language).root(), len(before), len(plain))
        if node and parses(code.encode(), language):
            kind = node.kind()
            # The first node of the kind is selected, and Go's surroundings have these two.
            is_bare = not (before or after) or kind in ("block", "identifier")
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
