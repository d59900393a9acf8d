"""What a pack's rules for definitions take and return."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node


class Enclosing(NamedTuple):
    """What encloses a node: a definition, or the file."""

    qualified: str = ""
    kind: str = "module"
    parent: Enclosing | None = None
    """What encloses that in turn."""


class Declaration(NamedTuple):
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
    """Whether the definitions inside the node are its members."""


DefinitionRule = Callable[["Node", Enclosing], Iterable[Declaration]]
"""A function from a node, and what encloses it, to what the node defines."""

FUNCTION_KINDS = ("function", "method")
"""The kinds of definition whose contents are local."""


def node_text(node: Node) -> str:
    """Return the source text of a node."""
    return (node.text or b"").decode(errors="replace")
