"""Go's grammar, for `cs`, `read` and `edit`."""

from tar_toolkit.syntax import PatternSyntax, StatementSyntax, Syntax

from .definitions import RULES, may_define
from .parser import ask_gofmt
from .semantics import SEMANTICS

SYNTAX = Syntax(
    name="go",
    grammar="tree_sitter_go:language",
    definitions=RULES,
    prose=("comment", "interpreted_string_literal", "raw_string_literal", "rune_literal"),
    keywords=("func", "type", "const", "var"),
    patterns=PatternSyntax(
        # Outside a function, `f(x)` reads as a conversion.
        surroundings=(("func _() {\n", "\n}"), ("", "\n"), ("func _() { switch {\n", "}}")),
        also_in=("var _ ", "\n"),
        also_as=("_type", "type_identifier"),
        statements=StatementSyntax(
            blocks=("source_file", "statement_list"),
            comments=(b"//", b"/*"),
            nested=("func _() {", "}"),
        ),
    ),
    generated=("*.pb.go", "go.sum"),
    semantics=SEMANTICS,
    real_parser=ask_gofmt,
    may_define=may_define,
)
