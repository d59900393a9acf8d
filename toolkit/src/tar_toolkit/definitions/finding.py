"""From a syntax tree to definitions with qualified names."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from . import go, python, typescript
from .parsing import Language, Positions, nodes_of, parse
from .rules import FUNCTIONS, Named, Rule, Scope, text

if TYPE_CHECKING:
    from tree_sitter import Node, Tree

MAX_DEPTH = 1_000
"""Of the syntax tree. Finding a node's parent takes as long as the node is deep."""
_MAX_SIGNATURE = 400
_PADDING = re.compile(r"(?<=[(\[]) |,? (?=[)\]])")


class Definition(NamedTuple):
    name: str
    qualified: str
    """Within the file: `Class.method`, or `Receiver.Method` in Go."""
    kind: str
    """class, function, method, field, attribute (set on `self`), variable, constant, type,
    interface, struct, enum or namespace."""
    signature: str
    """On one line, without the body."""
    line: int
    """Of the name, as is the column."""
    column: int
    start_line: int
    """Decorators included."""
    end_line: int
    depth: int
    """How many definitions enclose it."""
    local: bool
    """Whether it is out of reach outside the function that holds it."""


def named(found: Iterable[Definition], symbol: str) -> list[Definition]:
    """Those with this qualified name or, failing that, those whose qualified name ends so."""
    ending = [each for each in found if f".{each.qualified}".endswith(f".{symbol}")]
    return [each for each in ending if each.qualified == symbol] or ending


def definitions(source: bytes, language: Language, tree: Tree | None = None) -> list[Definition]:
    """In the file's order. A file with syntax errors gives those that can still be read."""
    rules, root = _rules(language), (tree or parse(source, language)).root_node
    nodes = nodes_of(root, language, tuple(rules), MAX_DEPTH)
    nodes.sort(key=lambda node: (node.start_byte, -node.end_byte))
    enclosing = [(len(source) + 1, Scope(), False)]
    fields, positions, result = set(), Positions(source), []
    for node in nodes:
        while node.start_byte >= enclosing[-1][0]:
            enclosing.pop()
        _, scope, local = enclosing[-1]
        depth, inner = len(enclosing) - 1, None
        for found in rules[node.type](node, scope):
            name = text(found.name).strip("'\"")
            owner = scope.qualified if found.owner is None else found.owner
            qualified = f"{owner}.{name}" if owner else name
            if not name or (found.kind == "attribute" and qualified in fields):
                continue
            if found.kind in ("attribute", "field"):
                fields.add(qualified)
            definition = Definition(
                name,
                qualified,
                found.kind,
                _signature(source, found),
                *positions.of(found.name),
                _first_line(found.whole),
                _last_line(found.whole),
                depth,
                local and found.owner is None,
            )
            result.append(definition)
            inner = Scope(qualified, found.kind, scope) if found.encloses else None
        # In Python, what is inside an assignment is only its other targets: `a = b = 1`.
        if inner and node.type != "assignment":
            enclosing.append((node.end_byte, inner, local or inner.kind in FUNCTIONS))
    return result


def fully_read(tree: Tree) -> bool:
    """False if definitions may be missed, for a syntax error or for nesting too deep."""
    # On the way to any node past the limit are this many in a row that are over half as deep.
    step, cursor = MAX_DEPTH // 2, tree.walk()
    for index in range(0, tree.root_node.descendant_count, step):
        cursor.goto_descendant(index)
        if cursor.depth > step:
            return False
    return not tree.root_node.has_error


def _rules(language: Language) -> dict[str, Rule]:
    return {"python": python.RULES, "go": go.RULES}.get(language, typescript.RULES)


def _signature(source: bytes, found: Named) -> str:
    start = found.head.start_byte
    end = found.body.start_byte if found.body else found.whole.end_byte
    written = source[start : min(end, start + 4 * _MAX_SIGNATURE)].decode(errors="replace")
    if found.body is None and found.kind not in FUNCTIONS:
        written = written.partition("\n")[0]
    elif "\n" in written:
        written = _PADDING.sub("", " ".join(written.split()))
    written = written.rstrip("{; \t\r")
    return written if len(written) <= _MAX_SIGNATURE else f"{written[:_MAX_SIGNATURE]}..."


def _first_line(node: Node) -> int:
    if node.type == "method_definition":  # TypeScript puts a method's decorators beside it.
        while (before := node.prev_sibling) and before.type == "decorator":
            node = before
    return node.start_point[0] + 1


def _last_line(node: Node) -> int:
    row, column = node.end_point
    return row + 1 if column else row
