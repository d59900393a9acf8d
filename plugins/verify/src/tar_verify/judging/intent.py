"""Tells which of a checker's errors their author meant."""

import ast
import posixpath
import re
from collections.abc import Iterator
from functools import cache, cached_property

from tar_toolkit.diagnostics import Diagnostic
from tar_toolkit.projects import TYPESCRIPT

from . import names
from .change import Change
from .sources import python_nodes

SILENCER = re.compile(
    r"\b(type|ty|pyright|mypy):\s*(ignore|basic|disable)|\bnoqa\b|\bruff:\s*\w|\bnosec\b"
    r"|@ts-(ignore|nocheck|expect-error)|\b(es|ox)lint(-disable|\s+[\w/-]+\s*:)|\bgosec:"
    r"|@(typing\.)?no_type_check\b",
    re.I,
)
_EXPECTS_ERROR = re.compile(r"\b(raises|assertRaises\w*)\(")
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}


class Intent:
    def __init__(self, change: Change) -> None:
        self._change, self._changed = change, set(change.paths)
        self._optional = cache(lambda path: set(self._optional_lines(path)))
        self._lines = cache(lambda path: change.new(path).split("\n"))

    def is_meant(self, error: Diagnostic) -> bool:
        """One in an input of tests, a misuse that a test tries, or an optional import."""
        if names.is_fixture(path := error.path) and path in self._changed:
            in_package = f"{posixpath.dirname(path)}/__init__.py" in self._change.now.files
            if not in_package and not path.endswith(TYPESCRIPT):  # The project's build reads those.
                return True
        return error.check == "types" and (self._is_tried(error) or self.is_optional(error))

    def _is_tried(self, error: Diagnostic) -> bool:
        if not names.is_test_file(error.path):
            return False
        lines = self._lines(error.path)[: error.line]
        depth = _indent(lines[-1]) if lines else 0
        above = (line for line in reversed(lines) if line.strip() and _indent(line) < depth)
        return bool(SILENCER.search(error.source) or _EXPECTS_ERROR.search(next(above, "")))

    def is_optional(self, error: Diagnostic) -> bool:
        return (
            error.check == "types"
            and error.path.endswith(".py")
            and error.line in self._optional(error.path)
        )

    def _optional_lines(self, path: str) -> Iterator[int]:
        """The imports of other projects that may fail, and what takes their place if they do."""
        text = self._change.new(path)
        for node in python_nodes(text) if any(name in text for name in _IMPORT_ERRORS) else ():
            if isinstance(node, ast.Try):
                handlers = [one for one in node.handlers if _names_import_error(one.type)]
                guarded, fallback = bool(handlers), [s for one in handlers for s in one.body]
            elif isinstance(node, ast.With):
                guards = (item.context_expr for item in node.items)
                guarded = any("suppress" in ast.dump(g) and _names_import_error(g) for g in guards)
                fallback = []
            else:
                continue
            imports = [s for s in node.body if isinstance(s, ast.Import | ast.ImportFrom)]
            if guarded and (foreign := list(filter(self._is_foreign, imports))):
                bound = {name.asname or name.name for one in foreign for name in one.names}
                for one in (*foreign, *(s for s in fallback if self._stands_in(s, bound))):
                    yield from range(one.lineno, (one.end_lineno or one.lineno) + 1)

    def _stands_in(self, statement: ast.stmt, bound: set[str]) -> bool:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return self._is_foreign(statement)
        return (
            isinstance(statement, ast.Assign)
            and isinstance(statement.value, ast.Constant)
            and {ast.unparse(target) for target in statement.targets} <= bound
        )

    def _is_foreign(self, statement: ast.Import | ast.ImportFrom) -> bool:
        if isinstance(statement, ast.Import):
            modules = [alias.name for alias in statement.names]
        elif statement.level:
            return False
        else:
            modules = [statement.module or ""]
        return self._own.isdisjoint(module.partition(".")[0] for module in modules)

    @cached_property
    def _own(self) -> set[str]:
        """The project's top-level modules and packages, now and at the start."""
        files = {*self._change.start.files, *self._change.now.files}
        found = set()
        for path in files:
            if path.endswith(".py"):
                folder, _, name = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")
                if f"{folder}/__init__.py" not in files:
                    found.add(name)
        return found


def _names_import_error(expression: ast.expr | None) -> bool:
    parts = ast.walk(expression) if expression else ()
    return any(isinstance(part, ast.Name) and part.id in _IMPORT_ERRORS for part in parts)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
