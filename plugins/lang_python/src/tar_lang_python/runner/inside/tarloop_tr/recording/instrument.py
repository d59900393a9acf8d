"""Puts probes into a module's syntax tree. Change `bytecode.WITH_PROBES` along with their form.

Each probe has the line of the statement after it, so a tracer sees the same lines as without it.
"""

from __future__ import annotations

import _ast as ast
import sys

from .observer import place

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROBE = "__tarloop__"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_BLOCKS = ("body", "orelse", "finalbody")


class Instrumenter:
    """Probes the start of each function and, in a watched file, each statement."""

    def __init__(self, path: str, is_watched: bool) -> None:
        self.path, self.is_watched = path, is_watched
        self.code_lines: set[int] = set()

    def add_probes(self, node: Any, of_class: list[int] | None = None) -> None:
        """Change a module or statement in place.

        Args:
            of_class: Takes the lines of a class's body, which run with the `class` statement. They
                get no probes, since a metaclass can see which names they look up.
        """
        for name in _BLOCKS:
            if block := getattr(node, name, None):
                block[:] = self._probed(block, of_class)
        for clause in (*getattr(node, "handlers", ()), *getattr(node, "cases", ())):
            head = getattr(clause, "pattern", clause).lineno
            clause.body[:] = self._probed(clause.body, of_class, head)

    def _probed(self, block: list[Any], of_class: list[int] | None, head: int = 0) -> list[Any]:
        probed = []
        for statement in block:
            has_code = self.is_watched and _has_code(statement)
            lines = _own_lines(statement) if has_code else []
            if has_code and head:
                lines, head = [head, *lines], 0
            if isinstance(statement, _FUNCTIONS):
                self._add_to_function(statement)
            elif isinstance(statement, ast.ClassDef):
                self.add_probes(statement, lines)
            else:
                self.add_probes(statement, of_class)
            if of_class is not None:
                of_class += lines
            elif lines:
                self.code_lines.update(lines)
                probed.append(_probe(place(lines, self.path), statement))
            probed.append(statement)
        return probed

    def _add_to_function(self, function: Any) -> None:
        body = function.body
        first = next((s for s in body if _has_code(s) or _is_branch(s)), body[-1])
        plain = (s for s in body if not isinstance(s, (*_FUNCTIONS, ast.ClassDef)))
        line = next(plain, function).lineno
        has_docstring = _is_constant(body[0]) and isinstance(body[0].value.value, str)
        is_seen = self.is_watched and _has_code(first)
        self.add_probes(function)
        key = ("+" if is_seen else ">") + place([line], self.path)
        body.insert(has_docstring, _probe(key, first))


def _is_constant(statement: Any) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _is_branch(statement: Any) -> bool:
    return isinstance(statement, (ast.If, ast.While))


def _has_code(statement: Any) -> bool:
    """Whether Python reports its line to a tracer, and lets a statement stand before it."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None
    if isinstance(statement, ast.ImportFrom):
        return statement.module != "__future__"
    if isinstance(statement, ast.Pass):
        return sys.version_info >= (3, 10)
    if _is_branch(statement):
        return not isinstance(statement.test, ast.Constant)
    return not (isinstance(statement, (ast.Global, ast.Nonlocal)) or _is_constant(statement))


def _first_line(statement: Any) -> int:
    return int((getattr(statement, "decorator_list", None) or [statement])[0].lineno)


def _own_lines(statement: Any) -> list[int]:
    """All lines of a simple statement, and those of a compound one's head."""
    last = getattr(statement, "end_lineno", None) or statement.lineno
    if hasattr(statement, "body") or hasattr(statement, "cases"):
        items = (item.context_expr for item in getattr(statement, "items", ()))
        heads = [*items, *(getattr(statement, name, None) for name in ("test", "iter", "subject"))]
        last = max([statement.lineno, *(getattr(head, "end_lineno", 0) or 0 for head in heads)])
    return list(range(_first_line(statement), last + 1))


def _probe(key: str, before: Any) -> Any:
    """The name is gone while Python shuts down, and in a process that was only sent the code."""
    line = _first_line(before)
    at: Any = {"lineno": line, "end_lineno": line, "col_offset": 0, "end_col_offset": 0}
    call = ast.Call(ast.Name(PROBE, ast.Load(), **at), [ast.Constant(key, None, **at)], [], **at)
    missing = ast.ExceptHandler(
        ast.Name("NameError", ast.Load(), **at), None, [ast.Pass(**at)], **at
    )
    return ast.Try([ast.Expr(call, **at)], [missing], [], [], **at)
