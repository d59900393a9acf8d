"""Parses Python with the interpreter that tarloop itself runs on."""

import ast
import warnings


def python_tree(source: str | bytes) -> ast.Module | None:
    """None if our Python cannot parse it, though a later one might."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError, ValueError, RecursionError, MemoryError:
        return None
