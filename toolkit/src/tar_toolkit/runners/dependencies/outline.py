"""A source as its functions, its classes and the code around them."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ...syntax import FUNCTION_KINDS, Declaration, Definition, Syntax, fully_read
from ...syntax.finding import find_declarations
from .rules import ChangeRules

if TYPE_CHECKING:
    from tree_sitter import Node

Key = tuple[str, int]
"""A qualified name, and how many definitions of the file had it before."""
_WORD = re.compile(rb"[\w\x80-\xff]+")
_SPACE = re.compile(rb"\s")


def words_in(text: bytes) -> set[str]:
    """All that may be a name in a text."""
    return {word.decode(errors="replace") for word in set(_WORD.findall(text))}


@dataclass(frozen=True, eq=False)
class Part:
    """A definition that no function holds."""

    key: Key
    definition: Definition
    declaration: Declaration
    doc: Node | None

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def owner(self) -> str:
        """The name of the class that holds it, if any."""
        return self.key[0].rpartition(".")[0].rpartition(".")[2]

    @property
    def node(self) -> Node:
        return self.declaration.whole

    @property
    def body_start(self) -> int:
        body = self.declaration.body
        return body.start_byte if body else self.node.end_byte

    @property
    def lines(self) -> range:
        return range(self.definition.start_line, self.definition.end_line + 1)


class Outline:
    """One version of one source. Raises `CannotCheck` if the grammar is missing."""

    def __init__(self, source: bytes, syntax: Syntax, rules: ChangeRules) -> None:
        self.source, self.syntax, self.rules = source, syntax, rules
        self._tree = syntax.parse(source)
        self.root = self._tree.root_node
        self.functions: dict[Key, Part] = {}
        self.others: dict[Key, Part] = {}
        """Classes, variables and the like."""
        seen: Counter[str] = Counter()
        end = 0
        for definition, declaration in find_declarations(source, syntax, self._tree):
            if declaration.name.start_byte < end:
                continue
            key = (definition.qualified, seen[definition.qualified])
            seen[definition.qualified] += 1
            holder = declaration.name.parent
            doc = rules.names.docstring(holder) if rules.names and holder else None
            part = Part(key, definition, declaration, doc)
            if definition.kind in FUNCTION_KINDS and declaration.body:
                self.functions[key], end = part, part.node.end_byte
            else:
                self.others[key] = part
        self.doc = rules.names.docstring(self.root) if rules.names else None

    @cached_property
    def is_whole(self) -> bool:
        """Whether the grammar understood all of it."""
        return fully_read(self._tree)

    @cached_property
    def statements(self) -> dict[int, dict[str, str]]:
        """By the id of each statement that only imports or exports names, what it binds."""
        names = self.rules.names
        found = (
            (node.id, names.bindings(node) if names else None) for node in self.root.named_children
        )
        return {node: bound for node, bound in found if bound is not None}

    @cached_property
    def bindings(self) -> set[tuple[str, str]]:
        """Each name that is imported or exported, with where it comes from."""
        return {pair for bound in self.statements.values() for pair in bound.items()}

    @cached_property
    def top_names(self) -> set[str]:
        """The names that its top level defines."""
        parts = (*self.functions.values(), *self.others.values())
        return {part.name for part in parts if not part.owner}

    def functions_at(self, line: int) -> list[Part]:
        """The functions that hold a line: one, unless several share it."""
        return self._by_line.get(line, [])

    @cached_property
    def _by_line(self) -> dict[int, list[Part]]:
        found: dict[int, list[Part]] = {}
        for part in self.functions.values():
            for line in part.lines:
                found.setdefault(line, []).append(part)
        return found

    def text(self, node: Node | None) -> bytes:
        """A node's source, or nothing."""
        return self.source[node.start_byte : node.end_byte] if node else b""

    @cached_property
    def code(self) -> bytes:
        """The source, with blanks for its comments and for strings that are more than a name."""
        code = bytearray(self.source)
        for node in self.syntax.nodes(self.root, self.syntax.prose):
            start, end = node.start_byte, node.end_byte
            if node.is_extra or _SPACE.search(self.source, start, end):
                code[start:end] = b" " * (end - start)
        return bytes(code)

    def code_of(self, part: Part) -> bytes:
        """The `code` of a definition."""
        return self.code[part.node.start_byte : part.node.end_byte]

    def mentioning(self, name: str) -> list[Part]:
        """The functions whose code has a name, their own included."""
        return self._mentions.get(name, [])

    @cached_property
    def _mentions(self) -> dict[str, list[Part]]:
        found: dict[str, list[Part]] = {}
        for part in self.functions.values():
            for word in words_in(self.code_of(part)):
                found.setdefault(word, []).append(part)
        return found

    def code_around(self, without: Collection[Node] = ()) -> bytes:
        """The `code` outside the functions, the imports, the exports and these nodes."""
        binding = (node for node in self.root.named_children if node.id in self.statements)
        code = bytearray(self.code)
        for node in (*(part.node for part in self.functions.values()), *binding, *without):
            code[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
        return bytes(code)

    def tokens(self, top: Node, replaced: dict[int, bytes]) -> Iterator[tuple[int, bytes]]:
        """A node's structure and text without comments and layout, each with its offset.

        Args:
            replaced: By their ids, the nodes to give as one token, or as none if that is empty.
        """
        waiting: list[Node | tuple[int, bytes]] = [top]
        while waiting:
            if isinstance(node := waiting.pop(), tuple):
                yield node
            elif (token := replaced.get(node.id)) is not None:
                yield from [(node.start_byte, token)] * bool(token)
            elif node.is_extra:
                if self.rules.directives.search(text := self.text(node)):
                    yield node.start_byte, text
            elif not node.child_count or "string" in node.type or node.type in self.syntax.prose:
                yield node.start_byte, self.text(node)
            else:
                yield node.start_byte, f"({node.type}".encode()
                waiting.append((node.end_byte - 1, b"end)"))
                waiting += reversed(self._children(node))

    def _children(self, node: Node) -> list[Node | tuple[int, bytes]]:
        """With the text between them, for which a grammar need not have a node."""
        found: list[Node | tuple[int, bytes]] = []
        at = node.start_byte
        for child in node.children:
            if between := self.source[at : child.start_byte].strip():
                found.append((at, between))
            found.append(child)
            at = child.end_byte
        if rest := self.source[at : node.end_byte].strip():
            found.append((at, rest))
        return found

    def head_and_body(self, part: Part) -> tuple[list[bytes], list[bytes]]:
        """A function's tokens, without its documentation."""
        tokens = list(self.tokens(part.node, {part.doc.id: b""} if part.doc else {}))
        start = part.body_start
        return [t for at, t in tokens if at < start], [t for at, t in tokens if at >= start]

    def decorators(self, part: Part) -> list[bytes]:
        """The text of those of a definition's decorators that may hand it to somebody."""
        names, head = self.rules.names, part.declaration.head
        before = (n for n in part.node.children if n.end_byte <= head.start_byte and not n.is_extra)
        texts = (self.text(node).strip() for node in before)
        return [text for text in texts if not (names and names.plain_decorators.fullmatch(text))]

    def first_body_line(self, part: Part) -> int:
        """The line of the first thing in a function's body."""
        after_opening = self.source[part.body_start + 1 : part.node.end_byte].lstrip()
        return self.source.count(b"\n", 0, part.node.end_byte - len(after_opening)) + 1
