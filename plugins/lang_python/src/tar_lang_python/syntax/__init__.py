"""Python's grammar, for `cs`, `read` and `edit`."""

from tar_toolkit.syntax import PatternSyntax, StatementSyntax, Syntax

from .comments import long_comment_runs
from .definitions import RULES
from .indentation import layout
from .newer import respell
from .parser import ask_our_python, ask_project_python
from .screening import may_define
from .semantics import SEMANTICS

SYNTAX = Syntax(
    name="python",
    grammar="tree_sitter_python:language",
    suffixes=(".py", ".pyi", ".pyw"),
    definitions=RULES,
    keywords=("def", "class"),
    patterns=PatternSyntax(
        # Alone, an `except` clause, a decorator or a dictionary's entry is no statement.
        surroundings=(
            *(("", ""), ("try: pass\n", ""), ("", "\ndef f(): pass"), ("{", "}")),
            *(("if 1: pass\n", ""), ("match 1:\n ", "")),
        ),
        also_in=("f(", ")"),
        also_as=("keyword_argument",),
        statements=StatementSyntax(
            blocks=("module", "block"), comments=(b"#",), nested=("if 1:", ""), layout=layout
        ),
    ),
    generated=("*.egg-info/", "*_pb2.py", "*_pb2.pyi", "**/build/lib/", "**/build/lib.*/"),
    semantics=SEMANTICS,
    real_parser=ask_project_python,
    quick_parser=ask_our_python,
    may_define=may_define,
    simplify=respell,
    skip=long_comment_runs,
)
