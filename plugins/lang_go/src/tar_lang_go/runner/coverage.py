"""Turns the blocks of a coverage profile into lines."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator

import tree_sitter_go
from tree_sitter import Language, Node, Parser

Position = tuple[int, int]
"""A line and a column in bytes, both from 1."""
Blocks = dict[tuple[Position, Position], bool]
"""Whether each block of a file ran, by its start and its end."""

_BLOCK = re.compile(rb"(.+):(\d{1,9})\.(\d{1,9}),(\d{1,9})\.(\d{1,9}) \d+ (\d+)\n")
_NO_CODE = frozenset(("comment", "else", "{", "}", "(", ")", "]", ",", ";", "\n"))
_FUNCTIONS = ("function_declaration", "method_declaration", "func_literal")
_CASES = ("expression_case", "type_case", "communication_case", "default_case")


def read_profile(lines: Iterable[bytes]) -> dict[str, Blocks]:
    """The blocks of each file, which a profile names by its package's import path."""
    files: dict[str, Blocks] = {}
    for block in filter(None, map(_BLOCK.fullmatch, lines)):
        blocks = files.setdefault(os.fsdecode(block[1]), {})
        span = (int(block[2]), int(block[3])), (int(block[4]), int(block[5]))
        blocks[span] = blocks.get(span, False) or block[6] != b"0"
    return files


class CodeLines:
    """The lines of a source on which code starts, each with the place at which Go counts it."""

    def __init__(self, source: bytes) -> None:
        self._counted_at: dict[int, Position] = {}
        tree = Parser(Language(tree_sitter_go.language())).parse(source)
        for token, place in _tokens(tree.root_node):
            for row in range(token.start_point[0], token.end_point[0] + 1):
                self._counted_at.setdefault(row + 1, place)

    def measure(self, blocks: Blocks) -> dict[int, bool]:
        """Whether each line ran, for those that lie in a block."""
        spans, lines = sorted(blocks), {}
        for line, place in self._counted_at.items():
            at = bisect_right(spans, place, key=lambda span: span[0]) - 1
            if at >= 0 and place <= spans[at][1]:
                lines[line] = blocks[spans[at]]
        return lines


def _tokens(root: Node) -> Iterator[tuple[Node, Position]]:
    """Each token inside a function, in order, with a place in the block that decides if it runs.

    A block ends at the first function literal of a statement, so all of a statement is counted at
    its start. A function's header and a `case` count with the code that they lead to.
    """
    stack: list[tuple[Node, Position | None]] = [(root, None)]
    while stack:
        node, place = stack.pop()
        if node.type in _NO_CODE:
            continue
        children = node.children
        if node.type in _FUNCTIONS and not place and (body := node.child_by_field_name("body")):
            place = _entry(body, "{")
        elif node.type in _CASES:
            place = _entry(node, ":") or place
        elif node.type == "if_statement":  # It may follow an `else`.
            place = _position(node.start_point)
        if not children and place:
            yield node, place
        holds_statements = node.type in ("statement_list", "labeled_statement")
        for child in reversed(children):
            stack.append((child, _position(child.start_point) if holds_statements else place))


def _entry(holder: Node, opener: str) -> Position | None:
    """Where the code of a body or a `case` begins: at its first statement, or after `opener`."""
    parts = {child.type: child for child in holder.children}
    if statements := parts.get("statement_list"):
        return _position(statements.start_point)
    return _position(parts[opener].end_point) if opener in parts else None


def _position(point: tuple[int, int]) -> Position:
    return point[0] + 1, point[1] + 1
