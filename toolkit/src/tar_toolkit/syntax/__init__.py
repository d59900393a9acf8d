"""The `syntax` capability: how a language pack describes its grammar, and what that gives.

A source is UTF-8 bytes, with or without a BOM. Lines and columns count from 1, columns in
characters. A grammar is imported when its first file is parsed.
"""

from typing import TYPE_CHECKING

from ..exports import lazy_exports

if TYPE_CHECKING:
    from .finding import Definition, find_definitions, fully_read, named
    from .notebooks import BrokenNotebook, Cell, Notebook
    from .patterns import PatternSyntax, StatementSyntax
    from .record import Syntax, SyntaxProblem
    from .registry import installed_syntaxes, is_notebook, syntax_of
    from .rules import FUNCTION_KINDS, Declaration, DefinitionRule, Enclosing, node_text
    from .semantics import Semantics
    from .words import whole_word

__all__ = [
    "FUNCTION_KINDS",
    "BrokenNotebook",
    "Cell",
    "Declaration",
    "Definition",
    "DefinitionRule",
    "Enclosing",
    "Notebook",
    "PatternSyntax",
    "Semantics",
    "StatementSyntax",
    "Syntax",
    "SyntaxProblem",
    "find_definitions",
    "fully_read",
    "installed_syntaxes",
    "is_notebook",
    "named",
    "node_text",
    "syntax_of",
    "whole_word",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".finding": "Definition find_definitions fully_read named",
        ".notebooks": "BrokenNotebook Cell Notebook",
        ".patterns": "PatternSyntax StatementSyntax",
        ".record": "Syntax SyntaxProblem",
        ".registry": "installed_syntaxes is_notebook syntax_of",
        ".rules": "FUNCTION_KINDS Declaration DefinitionRule Enclosing node_text",
        ".semantics": "Semantics",
        ".words": "whole_word",
    },
)
