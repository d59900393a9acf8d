"""From a syntax tree to definitions with qualified names."""

import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from .positions import Positions
from .record import Syntax
from .rules import FUNCTION_KINDS, Declaration, Enclosing, node_text

if TYPE_CHECKING:
    from tree_sitter import Node, Tree

MAX_DEPTH = 1_000
"""Of the syntax tree. Finding a node's parent takes as long as the node is deep."""
_MAX_SIGNATURE = 400
_PADDING = re.compile(r"(?<=[(\[]) |,? (?=[)\]])")


class Definition(NamedTuple):
    """Something that a file defines, and where."""

    name: str
    qualified: str
    """Within the file: `Class.method`."""
    kind: str
    """Usually class, function, method, field, attribute (set by a method), variable, constant,
    type, interface, struct, enum or namespace."""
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
    """Return the definitions with this qualified name or, failing that, with one that ends so."""
    ending = [each for each in found if f".{each.qualified}".endswith(f".{symbol}")]
    return [each for each in ending if each.qualified == symbol] or ending


def find_definitions(source: bytes, syntax: Syntax, tree: Tree | None = None) -> list[Definition]:
    """Return a source's definitions in order. With syntax errors, those that can still be read.

    Pass `tree` if the source is already parsed. Raises `CannotCheck` if the grammar is missing.
    """
    return [definition for definition, _ in find_declarations(source, syntax, tree)]


def find_declarations(
    source: bytes, syntax: Syntax, tree: Tree | None = None
) -> list[tuple[Definition, Declaration]]:
    """As `find_definitions`, each with its nodes."""
    root = (tree or syntax.parse(source)).root_node
    nodes = syntax.nodes(root, (*syntax.definitions, *syntax.containers), MAX_DEPTH)
    nodes.sort(key=lambda node: (node.start_byte, -node.end_byte))
    enclosing = [(len(source) + 1, Enclosing(), False)]
    fields, positions, result = set(), Positions(source), []
    for node in nodes:
        while node.start_byte >= enclosing[-1][0]:
            enclosing.pop()
        _, scope, local = enclosing[-1]
        depth, inner = len(enclosing) - 1, None
        if field := syntax.containers.get(node.type):
            if extended := _innermost(node.child_by_field_name(field), "name", "type"):
                qualified = f"{scope.qualified}.{node_text(extended)}".lstrip(".")
                enclosing.append((node.end_byte, Enclosing(qualified, "type", scope), local))
            continue
        rule = syntax.definitions[node.type]
        for found in _by_fields(node, rule, scope) if isinstance(rule, str) else rule(node, scope):
            name = node_text(found.name).strip("'\"")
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
                _first_line(found.whole, syntax.decorators),
                _last_line(found.whole),
                depth,
                local and found.owner is None,
            )
            result.append((definition, found))
            inner = Enclosing(qualified, found.kind, scope) if found.encloses else None
        if inner:
            enclosing.append((node.end_byte, inner, local or inner.kind in FUNCTION_KINDS))
    return result


def fully_read(tree: Tree) -> bool:
    """Return False if a syntax error, or nesting too deep, may hide definitions in a tree."""
    # On the way to any node past the limit are this many in a row that are over half as deep.
    step, cursor = MAX_DEPTH // 2, tree.walk()
    for index in range(0, tree.root_node.descendant_count, step):
        cursor.goto_descendant(index)
        if cursor.depth > step:
            return False
    return not tree.root_node.has_error


def _by_fields(node: Node, kind: str, scope: Enclosing) -> Iterator[Declaration]:
    """The rule for a node that a pack gives only a kind: most grammars name their fields alike."""
    name = _innermost(node, "name", "declarator")
    if name and name != node:
        is_member = scope.kind not in ("module", "namespace", *FUNCTION_KINDS)
        kind = "method" if kind == "function" and is_member else kind
        yield Declaration(name, kind, node, node, node.child_by_field_name("body"))


def _innermost(node: Node | None, *fields: str) -> Node | None:
    """Follow these fields down from a node, as from `a::B<T>` to `B`."""
    while node and (inner := next(filter(None, map(node.child_by_field_name, fields)), None)):
        node = inner
    return node


def _signature(source: bytes, found: Declaration) -> str:
    start = found.head.start_byte
    end = found.body.start_byte if found.body else found.whole.end_byte
    written = source[start : min(end, start + 4 * _MAX_SIGNATURE)].decode(errors="replace")
    if found.body is None and found.kind not in FUNCTION_KINDS:
        written = written.partition("\n")[0]
    elif "\n" in written:
        written = _PADDING.sub("", " ".join(written.split()))
    written = written.rstrip("{; \t\r")
    return written if len(written) <= _MAX_SIGNATURE else f"{written[:_MAX_SIGNATURE]}..."


def _first_line(node: Node, decorators: tuple[str, ...]) -> int:
    while decorators and (before := node.prev_sibling) and before.type in decorators:
        node = before
    return node.start_point[0] + 1


def _last_line(node: Node) -> int:
    row, column = node.end_point
    return row + 1 if column else row
