"""Which lines tell whether a node of the final code ran."""

from collections.abc import Iterable, Iterator, Sequence

from .edits import Edit
from .model import Anchors
from .trees import Node

_BRACKETS = (b"{", b"}", b"[", b"]", b",", b";", b":")
_MOST_LINES_ASKED = 12


def changed_nodes(edit: Edit) -> list[Node]:
    """Return the new nodes of an edit and all below them, less statements that it only kept."""
    kept = {node.key for old in edit.old for node in old.walk() if node.is_statement}

    def below(nodes: Sequence[Node]) -> Iterator[Node]:
        waiting = list(reversed(nodes))
        while waiting:
            if not ((node := waiting.pop()).is_statement and node.key in kept):
                yield node
                waiting += reversed(node.children)

    return list(below(edit.new)) or [node for new in edit.new for node in new.walk()]


def lines_of(edits: Iterable[Edit]) -> dict[int, Anchors]:
    """Return the lines that the edits changed, each with its anchors."""
    lines: dict[int, Anchors] = {}
    for edit in edits:
        tokens = [node for node in changed_nodes(edit) if node.text not in (b"", *_BRACKETS)]
        for token in tokens or [_first_token(edit.place)]:
            if token.line not in lines:
                lines[token.line] = anchors_of(token)
    return lines


def anchors_of(node: Node) -> Anchors:
    """Return the lines that stand for a node: its own, and then those of what holds it.

    A function's signature counts as run only if its body does. Nothing outside a function can
    speak for what is in it.
    """
    lines = [node.line]
    for outer in node.upwards():
        if "function" in outer.roles:
            body = next((child for child in outer.children if "block" in child.roles), None)
            if body:
                start = [one.line for one in body.children[:_MOST_LINES_ASKED]]
                is_in_body = body in node.upwards()
                return tuple(dict.fromkeys([*lines, *start] if is_in_body else [*start, *lines]))
        if outer.parent:
            lines.append(outer.line)
        if outer.is_statement and not outer.holds("block"):
            lines += range(outer.line, outer.last_line + 1)[:_MOST_LINES_ASKED]
    return tuple(dict.fromkeys(lines))


def _first_token(node: Node) -> Node:
    return next(node.leaves(), node)
