"""Finds the lines of a source that hold code, and the place in each that tells whether it ran."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from ..syntax import SYNTAX

_NO_CODE = frozenset(
    (
        *("comment", "hash_bang_line", "ambient_declaration", "interface_declaration"),
        *("type_alias_declaration", "type_annotation", "type_arguments", "type_parameters"),
        *("type_predicate_annotation", "asserts_annotation", "implements_clause"),
        *("function_signature", "method_signature", "abstract_method_signature"),
        *("index_signature", "accessibility_modifier", "override_modifier", "empty_statement"),
    )
)
# Source maps have no place for these words, and the lines after them tell the same.
_JOINING_WORDS = ("else", "try", "catch", "finally", "do", "from", "as", "satisfies")
_FUNCTIONS = (
    *("function_declaration", "generator_function_declaration", "method_definition"),
    *("function_expression", "generator_function", "arrow_function"),
)
# By type: the field through which a node does no more than give a name to what is in it.
_NAMED_PARTS = {
    "export_statement": ("declaration", "value"),
    "variable_declarator": ("value",),
    "assignment_expression": ("right",),
    "pair": ("value",),
    "field_definition": ("value",),
    "public_field_definition": ("value",),
}
_HOLDERS = ("lexical_declaration", "variable_declaration", "expression_statement")
_STATEMENT = re.compile(r"(?!try_)\w+_(statement|declaration)")
_BLOCKS = ("statement_block", "program", "switch_case", "switch_default")


class CodeLine(NamedTuple):
    """A line, and the place whose running counts as its own. Lines count from 1."""

    line: int
    at_line: int
    at_column: int
    """From 0, in UTF-16 units as in V8 and source maps."""
    last_line: int
    """If a source map has no place on `at_line`, the next up to this line serves."""
    is_statement: bool
    """Whether a statement starts here that a faithful build would keep."""


def code_lines(path: str, text: str) -> list[CodeLine]:
    """Return the lines of a JavaScript or TypeScript source on which code starts.

    A line that only defines a function runs when the function does.
    """
    source = text.removeprefix("\ufeff").encode(errors="replace")
    syntax = next(one for one in SYNTAX if path.endswith(one.suffixes))
    rows, found = source.split(b"\n"), dict[int, CodeLine]()
    for row, node, is_statement in _code(syntax.parse(source).root_node):
        if row not in found:
            at_row, at_byte = node.start_point
            column = len(rows[at_row][:at_byte].decode(errors="replace").encode("utf-16-le")) // 2
            last_row = node.end_point[0] if node.type == "statement_block" else at_row
            found[row] = CodeLine(row + 1, at_row + 1, column, last_row + 1, is_statement)
    return sorted(found.values())


def _code(root: Node) -> Iterator[tuple[int, Node, bool]]:
    """In the source's order: each row with code, the node that stands for it, and its kind."""
    waiting = [(child, True) for child in reversed(root.children)]
    while waiting:
        node, in_block = waiting.pop()
        if _is_erased(node):
            continue
        row, children = node.start_point[0], node.children
        is_import = node.type == "import_statement" or (
            node.type == "export_statement" and not node.child_by_field_name("declaration")
        )
        if head := _head_of_function(node):
            yield row, head, in_block
        elif in_block and _STATEMENT.fullmatch(node.type):
            yield row, node, not is_import
        if node.type == "string_fragment" and node.parent:
            rows = range(row, node.end_point[0] + 1)
            yield from ((one, node.parent, False) for one in rows)
        elif not children and _is_word(node):
            yield row, node, False
        if node.type in ("as_expression", "satisfies_expression"):
            children = children[:1]
        waiting += ((child, node.type in _BLOCKS) for child in reversed(children))


def _is_word(token: Node) -> bool:
    if token.is_named:
        return bool((token.text or b"").strip())
    return token.type.isalpha() and token.type not in _JOINING_WORDS


def _is_erased(node: Node) -> bool:
    """Whether it is a comment, or is there for the type checker alone."""
    if node.type in ("import_statement", "import_specifier", "export_specifier"):
        return any(child.type == "type" for child in node.children)
    if node.type == "export_statement":
        return any(child.type == "type" or _is_declared(child) for child in node.children)
    if node.type == "public_field_definition":
        return not node.child_by_field_name("value") and node.children[0].type != "decorator"
    return node.type in _NO_CODE


def _is_declared(node: Node) -> bool:
    return node.type in _NO_CODE and node.type != "comment"


def _head_of_function(node: Node) -> Node | None:
    """The first thing inside the function that a node defines, if it does nothing else."""
    inner: Node | None = node
    while inner and inner.type not in _FUNCTIONS:
        if inner.type in _HOLDERS and inner.named_child_count == 1:
            inner = inner.named_children[0]
        else:
            parts = map(inner.child_by_field_name, _NAMED_PARTS.get(inner.type, ()))
            inner = next(filter(None, parts), None)
    return inner.child_by_field_name("body") if inner else None
