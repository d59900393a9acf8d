"""A source's syntax tree without its comments, annotations and layout.

Two sources with equal trees behave alike, so only what differs between trees needs a test.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tar_toolkit.syntax import Semantics, Syntax, syntax_of
from tarloop import CannotCheck

if TYPE_CHECKING:
    import tree_sitter

MAX_PARSED_BYTES = 1 << 20
_LAYOUT = ("(", ")", "\n")
_LAYOUT_OF_BLOCKS = ("{", "}", ";", ",")
_CLOSING = (")", "]", "}", ">", "|")
_QUOTED = re.compile(rb"""(?s)([a-zA-Z]*)('{3}|"{3}|'|")(.*)\2""")
_NO_ROLES = frozenset[str]()


@dataclass(eq=False, slots=True)
class Node:
    """One node. Positions are offsets in bytes, and lines count from 1."""

    kind: str
    roles: frozenset[str]
    start: int
    end: int
    outer: tuple[int, int]
    """Its start and end with any parentheses or casts around it."""
    line: int
    last_line: int
    text: bytes = b""
    """For a leaf: its text, in one spelling where there are several."""
    children: list[Node] = field(default_factory=list)
    parent: Node | None = None
    key: int = 0
    """Equal for nodes that mean the same."""

    def walk(self) -> Iterator[Node]:
        """Yield this node and all below it, in the order of the source."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed(node.children)

    def leaves(self) -> Iterator[Node]:
        """Yield the tokens."""
        return (node for node in self.walk() if node.text)

    def upwards(self) -> Iterator[Node]:
        """Yield this node and each one around it, the nearest first."""
        node: Node | None = self
        while node:
            yield node
            node = node.parent

    def within(self, role: str) -> Node | None:
        """Return the nearest node with a role, of this one and those around it."""
        return next((node for node in self.upwards() if role in node.roles), None)

    def holds(self, role: str) -> bool:
        """Return whether this node or one below it has a role."""
        return any(role in node.roles for node in self.walk())

    @property
    def is_statement(self) -> bool:
        """Whether it stands directly in a block."""
        return bool(self.parent and "block" in self.parent.roles)

    @property
    def statement(self) -> Node:
        """The nearest statement that holds it, or itself if there is none."""
        return next((node for node in self.upwards() if node.is_statement), self)

    def head(self) -> Iterator[Node]:
        """Like `walk`, but without the blocks below it."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += (child for child in reversed(node.children) if "block" not in child.roles)

    @property
    def name(self) -> Node | None:
        """The name that a statement defines, if it is a function, a class or the like."""
        return next((node for node in self.head() if node.roles & {"name", "member"}), None)

    @property
    def is_definition(self) -> bool:
        """Whether it is a statement that defines something, and lies in no function."""
        is_outer = self.is_statement and self.parent and not self.parent.within("function")
        return bool(is_outer and (self.name or any(c.name for c in self._members())))

    def _members(self) -> Iterator[Node]:
        """What stands in its own block, if it is neither a branch nor a call."""
        blocks = (child for child in self.children if "block" in child.roles)
        is_plain = not any(child.roles & {"condition", "loop_condition"} for child in self.children)
        return (member for block in blocks if is_plain for member in block.children)


@dataclass(frozen=True)
class Source:
    """One version of a source file, with its tree."""

    path: str
    data: bytes
    syntax: Syntax
    semantics: Semantics
    root: Node

    def text(self, node: Node) -> bytes:
        """Return a node's source as it is written."""
        return self.data[node.start : node.end]


def parse(path: str, data: bytes) -> Source | None:
    """Return a source with its tree, or None if no pack can read all of it."""
    syntax = syntax_of(path)
    if not (syntax and syntax.semantics) or len(data) > MAX_PARSED_BYTES:
        return None
    try:
        tree = syntax.parse(data)
        if tree.root_node.has_error:
            return None
        root = _Builder(data, syntax, syntax.semantics, tree.root_node).build(tree.root_node)
    except CannotCheck, RecursionError:
        return None
    return Source(path, data, syntax, syntax.semantics, root)


class _Builder:
    def __init__(
        self, data: bytes, syntax: Syntax, semantics: Semantics, root: tree_sitter.Node
    ) -> None:
        self._data, self._kinds = data, semantics.same_kinds
        found = defaultdict[int, set[str]](set)
        for role, nodes in syntax.roles(root).items():
            for node in nodes:
                found[node.id].add(role)
        self._roles = {
            id: frozenset(roles - {"inert"} if "live" in roles else roles)
            for id, roles in found.items()
        }

    def build(self, raw: tree_sitter.Node) -> Node:
        roles, span = self._roles.get(raw.id, _NO_ROLES), (raw.start_byte, raw.end_byte)
        lines = raw.start_point[0] + 1, raw.end_point[0] + 1
        node = Node(self._kinds.get(raw.type, raw.type), roles, *span, span, *lines)
        text = self._data[span[0] : span[1]]
        if "string" in roles:
            self._fill_string(node, raw, text)
        elif "number" in roles:
            node.text = text.lower().replace(b"_", b"")
            node.text = re.sub(rb"^(0[xob])0+(?=[0-9a-f])", rb"\1", node.text)
        elif "block" not in roles and ("operator" in roles or not raw.child_count):
            node.text = b" ".join(text.split())
        else:
            node.children = list(self._children(raw, "block" in roles))
        if "grouping" in roles and len(node.children) == 1:
            only = node.children[0]
            only.roles, only.outer = only.roles | (roles - {"grouping"}), span
            return only
        for child in node.children:
            child.parent = node
        node.key = hash((node.kind, node.text, *(child.key for child in node.children)))
        return node

    def _children(self, raw: tree_sitter.Node, is_block: bool) -> Iterator[Node]:
        kept = [one for one in raw.children if "inert" not in self._roles.get(one.id, _NO_ROLES)]
        for child, following in zip(kept, [*kept[1:], None], strict=False):
            kind = child.type
            if "spread" in self._roles.get(child.id, _NO_ROLES):
                yield from self._children(child, is_block)
            elif child.is_named or not (
                kind in _LAYOUT
                or (is_block and kind in _LAYOUT_OF_BLOCKS)
                or (kind in (",", ";") and (not following or following.type in _CLOSING))
            ):
                yield self.build(child)

    def _fill_string(self, node: Node, raw: tree_sitter.Node, text: bytes) -> None:
        """Its key has the text, whatever the quotes. What is interpolated becomes its children."""
        holes = [one for one in raw.children if "interpolation" in self._roles.get(one.id, ())]
        node.children = [self.build(hole) for hole in holes]
        for hole in reversed(holes):
            text = text[: hole.start_byte - node.start] + b"\0" + text[hole.end_byte - node.start :]
        if quoted := _QUOTED.fullmatch(text):
            prefix = bytes(sorted(quoted[1].lower().replace(b"u", b"").replace(b"f", b"")))
            content = quoted[3] if b"r" in prefix else re.sub(rb"""\\(['"])""", rb"\1", quoted[3])
            text = prefix + b'"' + content + b'"'
        node.text = text.replace(b"\r\n", b"\n")
