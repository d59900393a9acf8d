"""The grammars of TypeScript and JavaScript, for `cs`, `read` and `edit`."""

import re
from dataclasses import replace

from tar_toolkit.syntax import PatternSyntax, StatementSyntax, Syntax

from .. import JAVASCRIPT
from .definitions import RULES
from .parser import ask_tsc
from .screening import may_define
from .semantics import JAVASCRIPT_SEMANTICS, TSX_SEMANTICS, TYPESCRIPT_SEMANTICS

# TypeScript's `<in out T>` and `export type *`.
_BEYOND_THE_GRAMMAR = re.compile(
    rb"((?:[<,] ?|\n[ \t]*+)(?=in |out )|export (?=type \*))"
    rb"(type|(?:in out|in|out)(?= \w+(?: extends | =|[,>])))"
)


def _blank_newer_keywords(source: bytes) -> bytes:
    return _BEYOND_THE_GRAMMAR.sub(lambda found: found[1] + b" " * len(found[2]), source)


JAVASCRIPT_SYNTAX = Syntax(
    name="javascript",
    grammar="tree_sitter_javascript:language",
    suffixes=JAVASCRIPT,
    definitions=RULES,
    decorators=("decorator",),
    prose=("comment", "string_fragment", "regex_pattern", "jsx_text"),
    keywords=("function", "class", "interface", "type", "enum", "const", "let", "var", "async"),
    patterns=PatternSyntax(
        # Alone, a `catch` clause, a method, an object's entry or a `case` is no statement.
        surroundings=(
            *(("", ""), ("try {} ", ""), ("class C {\n", "\n}"), ("({", "})")),
            ("switch (0) {\n", "\n}"),
        ),
        also_in=("let _: ", ""),
        also_as=("_type", "type_identifier"),
        statements=StatementSyntax(
            blocks=("program", "statement_block"),
            comments=(b"//", b"/*"),
            top_level=("{", "}"),
            nested=("{", "}"),
        ),
    ),
    generated=("node_modules/",),
    semantics=JAVASCRIPT_SEMANTICS,
    real_parser=ask_tsc,
    may_define=may_define,
)
TYPESCRIPT_SYNTAX = replace(
    JAVASCRIPT_SYNTAX,
    name="typescript",
    grammar="tree_sitter_typescript:language_typescript",
    suffixes=(".ts", ".mts", ".cts"),
    semantics=TYPESCRIPT_SEMANTICS,
    simplify=_blank_newer_keywords,
)
TSX_SYNTAX = replace(
    TYPESCRIPT_SYNTAX,
    name="tsx",
    grammar="tree_sitter_typescript:language_tsx",
    suffixes=(".tsx",),
    semantics=TSX_SEMANTICS,
)
SYNTAX = (TYPESCRIPT_SYNTAX, TSX_SYNTAX, JAVASCRIPT_SYNTAX)
