"""What a language pack tells `cs` about structural patterns."""

from collections.abc import Callable
from typing import NamedTuple

Surroundings = tuple[str, str]
"""Code to put before some other code, and code to put after it."""


class StatementSyntax(NamedTuple):
    """How to cut a file into statements, so that only those which can match are parsed.

    It makes patterns faster in large projects, and changes no answer.
    """

    blocks: tuple[str, ...]
    """The kinds of node whose children are statements."""
    comments: tuple[bytes, ...]
    """What a comment starts with."""
    top_level: Surroundings = ("", "")
    """A line before and a line after, between which a top-level statement parses by itself."""
    nested: Surroundings = ("", "")
    """The same for a statement inside another."""
    layout: Callable[[bytes], list[list[int]]] | None = None
    """Finds a source's statements faster than the grammar does. It returns three lists: their
    start offsets in order, their end offsets, and the index of each one's parent or -1. If it
    cannot tell, it returns no lists."""


class PatternSyntax(NamedTuple):
    """How to read a pattern, which is often not a valid file by itself."""

    surroundings: tuple[Surroundings, ...] = (("", ""),)
    """The pattern is read in the first of these in which it parses."""
    also_in: Surroundings = ("", "")
    """It is read in these too, as when the same text can be an expression or a type."""
    also_as: tuple[str, ...] = ()
    """That second reading counts if the kind of its node ends in one of these."""
    statements: StatementSyntax | None = None
    """Without it, each file that has the pattern's words is parsed whole."""
