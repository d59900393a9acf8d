"""Rust's grammar, for `cs`, `read` and `edit`."""

from tar_toolkit.syntax import PatternSyntax, Syntax

from .parser import ask_rustfmt
from .semantics import SEMANTICS

SYNTAX = Syntax(
    name="rust",
    grammar="tree_sitter_rust:language",
    definitions={
        "function_item": "function",
        "function_signature_item": "function",
        "struct_item": "struct",
        "union_item": "union",
        "field_declaration": "field",
        "enum_item": "enum",
        "enum_variant": "variant",
        "trait_item": "trait",
        "type_item": "type",
        "associated_type": "type",
        "mod_item": "module",
        "const_item": "constant",
        "static_item": "variable",
        "macro_definition": "macro",
    },
    containers={"impl_item": "type"},
    decorators=("attribute_item",),
    prose=("line_comment", "block_comment", "string_content", "char_literal"),
    keywords=("fn", "struct", "enum", "trait", "type", "mod", "const", "static", "macro_rules!"),
    patterns=PatternSyntax(
        # Alone, an expression, a match arm or a field is no item.
        surroundings=(
            ("", ""),
            ("fn f() {\n", "\n}"),
            ("fn f() { match 0 {\n", "\n} }"),
            ("struct S {\n", "\n}"),
        ),
        also_in=("type T = ", ";"),
        also_as=("_type", "type_identifier"),
    ),
    semantics=SEMANTICS,
    real_parser=ask_rustfmt,
)
