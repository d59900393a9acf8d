"""What each language's module tells the finder."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node


class Scope(NamedTuple):
    """What encloses a node: a definition, or the file."""

    qualified: str = ""
    kind: str = "module"
    parent: Scope | None = None


class Named(NamedTuple):
    """A definition as the syntax tree has it."""

    name: Node
    kind: str
    whole: Node
    """With its decorators or its `export`."""
    head: Node
    """Where the signature starts."""
    body: Node | None = None
    """Where the signature ends. Without a body, it is the head's first line."""
    owner: str | None = None
    """The qualified name that it belongs to, where that is not what encloses it."""
    encloses: bool = True
    """False for a second name of what the enclosing definition already names."""


Rule = Callable[["Node", Scope], Iterable[Named]]
"""From a node of a type that may define something to what it does define."""

FUNCTIONS = ("function", "method")


def text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
