"""Go: functions, types with their fields and methods, and a package's constants and variables."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tar_toolkit.syntax import (
    FUNCTION_KINDS,
    Declaration,
    DefinitionRule,
    Enclosing,
    node_text,
    whole_word,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_TYPES = {"struct_type": "struct", "interface_type": "interface"}


def _function(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    if name := node.child_by_field_name("name"):
        owner = _type_name(node.child_by_field_name("receiver"))
        kind = "function" if node.type == "function_declaration" else "method"
        body = node.child_by_field_name("body")
        yield Declaration(name, kind, node, node, body, owner and node_text(owner))


def _type_name(node: Node | None) -> Node | None:
    """`T` in `(t *T[K])`."""
    while node and node.type != "type_identifier":
        parts = [child for child in node.named_children if child.type != "comment"]
        node = node.child_by_field_name("type") or (parts[-1] if parts else None)
    return node


def _statement(spec: Node) -> Node:
    """With its keyword, unless it shares that with a group."""
    parent = spec.parent
    return parent if parent and parent.child(1) == spec and parent.child_count == 2 else spec


def _type(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    name, shape = node.child_by_field_name("name"), node.child_by_field_name("type")
    if name and shape:
        whole = _statement(node)
        yield Declaration(name, _TYPES.get(shape.type, "type"), whole, whole)


def _value(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    if scope.kind == "module":
        kind, whole = "constant" if node.type == "const_spec" else "variable", _statement(node)
        for name in node.children_by_field_name("name"):
            if name.is_named and name.text != b"_":
                yield Declaration(name, kind, whole, whole)


def _member(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    if scope.kind not in (*FUNCTION_KINDS, "module"):
        for name in node.children_by_field_name("name"):
            yield Declaration(name, "method" if node.type == "method_elem" else "field", node, node)


RULES: dict[str, DefinitionRule] = {
    "function_declaration": _function,
    "method_declaration": _function,
    "type_spec": _type,
    "type_alias": _type,
    "const_spec": _value,
    "var_spec": _value,
    "field_declaration": _member,
    "method_elem": _member,
}


def may_define(source: bytes, name: str) -> bool:
    """Return False if a source has the name only after a dot, where Go defines nothing."""
    starts = (found.start() for found in whole_word(name).finditer(source))
    return any(source[start - 1 : start] != b"." for start in starts)
