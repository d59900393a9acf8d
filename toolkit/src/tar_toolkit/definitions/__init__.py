"""The definitions in one file of Python, TypeScript, JavaScript or Go, found with tree-sitter.

A source is UTF-8 bytes, with or without a BOM. Lines and columns count from 1, columns in
characters. A grammar is imported when its first file is parsed.
"""

from .finding import Definition, definitions, fully_read, named
from .parsing import Language, first_error, language_of, nodes_of, parse, parses, version
from .screening import may_define, whole_word

__all__ = [
    "Definition",
    "Language",
    "definitions",
    "first_error",
    "fully_read",
    "language_of",
    "may_define",
    "named",
    "nodes_of",
    "parse",
    "parses",
    "version",
    "whole_word",
]
