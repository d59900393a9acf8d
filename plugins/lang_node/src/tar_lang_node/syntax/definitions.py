"""TypeScript and JavaScript: declarations, members, and functions that are given a name."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tar_toolkit.syntax import Declaration, DefinitionRule, Enclosing, node_text

if TYPE_CHECKING:
    from tree_sitter import Node

_DECLARATIONS = {
    "function_declaration": "function",
    "generator_function_declaration": "function",
    "function_signature": "function",
    "class_declaration": "class",
    "abstract_class_declaration": "class",
    "interface_declaration": "interface",
    "type_alias_declaration": "type",
    "enum_declaration": "enum",
    "internal_module": "namespace",
    "module": "namespace",
    "method_definition": "method",
    "abstract_method_signature": "method",
}
_VALUES = {
    "arrow_function": "function",
    "function_expression": "function",
    "generator_function": "function",
    "class": "class",
}
_BINDERS = (
    *("variable_declarator", "pair", "assignment_expression"),
    *("public_field_definition", "field_definition"),
)
_MODIFIERS = ("accessibility_modifier", "override_modifier", "readonly")
_WRAPPERS = ("export_statement", "ambient_declaration")
_PATTERNS = ("object_pattern", "array_pattern", "rest_pattern")
_TYPE_OWNERS = ("type_alias_declaration", "variable_declarator", "property_signature")


def _exported(node: Node) -> Node:
    while (parent := node.parent) and parent.type in _WRAPPERS:
        node = parent
    return node


def _declaration(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    if name := node.child_by_field_name("name"):
        whole = _exported(node)
        head = next(child for child in whole.children if child.type not in ("decorator", "comment"))
        yield Declaration(
            name, _DECLARATIONS[node.type], whole, head, node.child_by_field_name("body")
        )


def _signature(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    """A member of an interface, a class or a named type, but not of a parameter's own type."""
    owner = node.parent
    while owner and owner.type.endswith(("_type", "type_annotation")):
        owner = owner.parent
    name = node.child_by_field_name("name")
    if name and owner and (owner.type in _TYPE_OWNERS or owner.type.endswith("_body")):
        yield Declaration(
            name, "method" if node.type == "method_signature" else "field", node, node
        )


def _bound(name: Node, value: Node | None, whole: Node, member: bool = False) -> Declaration | None:
    """A name whose value is a function or a class."""
    if value is None or (kind := _VALUES.get(value.type)) is None:
        return None
    kind = "method" if member and kind == "function" else kind
    return Declaration(name, kind, whole, whole, value.child_by_field_name("body"))


def _expression(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    """A function or a class with a name of its own, as in `on("end", function done() {})`."""
    if (name := node.child_by_field_name("name")) and (found := _bound(name, node, node)):
        if not (node.parent and node.parent.type in _BINDERS):
            yield found
        elif node_text(name) != scope.qualified.rpartition(".")[2]:
            yield found._replace(encloses=False)


def _parameters(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    """`constructor(private a: A)` declares a field."""
    if scope.parent and scope.qualified.endswith(".constructor"):
        for parameter in node.named_children:
            name = parameter.child_by_field_name("pattern")
            if name and any(child.type in _MODIFIERS for child in parameter.children):
                yield Declaration(name, "field", parameter, parameter, owner=scope.parent.qualified)


def _variable(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    name, statement = node.child_by_field_name("name"), node.parent
    if name is None or statement is None:
        return
    outer, value = _exported(statement), node.child_by_field_name("value")
    whole = outer if statement.named_child_count == 1 else node
    if name.type == "identifier" and (found := _bound(name, value, whole)):
        yield found
    elif _is_top(outer) and not (value and (value.text or b"").startswith(b"require(")):
        keyword = statement.child(0)
        kind = "constant" if keyword and keyword.type == "const" else "variable"
        yield from (Declaration(each, kind, whole, whole) for each in _names(name))


def _is_top(statement: Node) -> bool:
    block = statement.parent
    if block is None or block.parent is None:
        return True
    return block.parent.type in ("internal_module", "module", "ambient_declaration")


def _names(pattern: Node) -> Iterator[Node]:
    parts = [pattern]
    for part in parts:
        if part.type in ("identifier", "shorthand_property_identifier_pattern"):
            yield part
        elif part.type in _PATTERNS:
            parts += part.named_children
        elif inner := part.child_by_field_name("value") or part.child_by_field_name("left"):
            parts.append(inner)


def _field(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    if name := node.child_by_field_name("name") or node.child_by_field_name("property"):
        found = _bound(name, node.child_by_field_name("value"), node, member=True)
        yield found or Declaration(name, "field", node, node)


def _pair(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    key = node.child_by_field_name("key")
    if key and (found := _bound(key, node.child_by_field_name("value"), node, member=True)):
        yield found


def _assignment(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    """`A.prototype.b = function () {}`, `exports.b = () => {}` and the like."""
    left = node.child_by_field_name("left")
    if left is None or left.type != "member_expression":
        return
    target, name = node_text(left.children[0]), left.children[-1]
    is_export = target in ("exports", "module.exports", "module")
    value = node.child_by_field_name("right")
    if target == "module" and value:
        name = value.child_by_field_name("name") or name
    if found := _bound(name, value, node, member=not is_export):
        if target == "this":
            owner = scope.parent if scope.kind == "method" and scope.parent else scope
            yield found._replace(owner=owner.qualified)
        elif target.replace(".", "").replace("$", "").isidentifier():
            yield found._replace(owner="" if is_export else target.removesuffix(".prototype"))


def _enum_members(node: Node, scope: Enclosing) -> Iterator[Declaration]:
    for member in node.named_children:
        if member.type != "comment":
            yield Declaration(
                member.child_by_field_name("name") or member, "constant", member, member
            )


RULES: dict[str, DefinitionRule] = {
    **dict.fromkeys(_DECLARATIONS, _declaration),
    **dict.fromkeys(("function_expression", "generator_function", "class"), _expression),
    "formal_parameters": _parameters,
    "method_signature": _signature,
    "property_signature": _signature,
    "variable_declarator": _variable,
    "public_field_definition": _field,
    "field_definition": _field,
    "pair": _pair,
    "assignment_expression": _assignment,
    "enum_body": _enum_members,
}
