"""What a grammar's nodes mean when the program runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_OPPOSITES = (
    *(("==", "!="), ("===", "!=="), ("<", ">="), (">", "<="), ("is", "is not"), ("in", "not in")),
    *(("+", "-"), ("+=", "-="), ("<<", ">>"), ("&", "|"), ("&&", "||"), ("and", "or")),
    *(("true", "false"), ("True", "False")),
)
SWAPS = {
    **dict(_OPPOSITES),
    **{second: first for first, second in _OPPOSITES},
    "*": "+",
    "/": "*",
    "//": "*",
    "%": "*",
    "**": "*",
    "*=": "+=",
    "/=": "*=",
}
"""What a mutant has in place of the usual operators and truth values."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Semantics:
    """Tells `verify` which edits change nothing, and how to break the others gently."""

    roles: str
    """A tree-sitter query. Its captures give nodes their roles, which the page on syntax lists."""
    same_kinds: Mapping[str, str] = field(default_factory=dict)
    """For a kind of node that differs from another only in what is inert, that other kind."""
    synonyms: tuple[tuple[str, str], ...] = ()
    """Pairs of one or two tokens and a better spelling, which means the same in usual code."""
    declaration_files: tuple[str, ...] = ()
    """The endings of files that hold only types."""
    swaps: Mapping[str, str] = field(default_factory=lambda: SWAPS)
    """What a mutant has in place of an `@operator`."""
    negation: str = "!({})"
    """The opposite of the `@condition` that stands for `{}`."""
    never: str = "false && ({})"
    """A `@condition` that never holds, and uses the names that `{}` does."""
    no_statement: str = ";"
    """What a mutant has in place of an `@effect`."""
    no_value: str | None = None
    """An empty value of the same type as the `@value` that stands for `{}`."""
    no_value_needs: str = ""
    """Source that is added to the end of a file in which `no_value` is used."""
