"""Python: classes, functions, type aliases, variables outside functions, and `self.x = ...`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tar_toolkit.syntax import Declaration, DefinitionRule, Enclosing

if TYPE_CHECKING:
    from tree_sitter import Node

_GROUPS = ("pattern_list", "tuple_pattern", "list_pattern", "list_splat_pattern")


def _block(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    if name := node.child_by_field_name("name"):
        function = "method" if scope.kind == "class" else "function"
        kind = "class" if node.type == "class_definition" else function
        parent = node.parent
        whole = parent if parent and parent.type == "decorated_definition" else node
        colon = next((child for child in node.children if child.type == ":"), None)
        yield Declaration(name, kind, whole, node, colon)


def _assignment(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    """Its targets enclose nothing: in `a = b = 1`, `b` is no member of `a`."""
    if scope.kind == "function":
        return
    targets = [node.child_by_field_name("left")]
    for target in targets:
        if target is None:
            continue
        if target.type in _GROUPS:
            targets += target.named_children
        elif scope.kind != "method":
            if target.type == "identifier":
                kind = "field" if scope.kind == "class" else "variable"
                yield Declaration(target, kind, node, node, encloses=False)
        elif target.type == "attribute" and scope.parent:
            owner, *_, name = target.children
            if owner.text == b"self":
                yield Declaration(
                    name, "attribute", node, node, owner=scope.parent.qualified, encloses=False
                )


def _alias(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    name = node.child_by_field_name("left")
    while name and name.type in ("type", "generic_type"):
        name = name.named_child(0)
    if name and name.type == "identifier":
        yield Declaration(name, "type", node, node)


RULES: dict[str, DefinitionRule] = {
    "class_definition": _block,
    "function_definition": _block,
    "assignment": _assignment,
    "type_alias_statement": _alias,
}
