"""Finds the imports that a program guards against `ImportError`."""

import ast
from collections.abc import Iterator
from functools import cached_property

from tar_toolkit.conventions import Versions

from .sources import parsed

_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError"}


class OptionalImports:
    """The optional imports in the final files."""

    def __init__(self, versions: Versions) -> None:
        self._versions = versions
        self._lines: dict[str, set[int]] = {}

    def lines(self, path: str) -> set[int]:
        """Return the numbers of a file's lines that belong to optional imports."""
        if path not in self._lines:
            self._lines[path] = set(self._find(path))
        return self._lines[path]

    def _find(self, path: str) -> Iterator[int]:
        """The imports of other projects that may fail, and what takes their place if they do."""
        text = self._versions.after.get(path, "")
        tree = parsed(text) if any(name in text for name in _IMPORT_ERRORS) else None
        for node in ast.walk(tree) if tree else ():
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
        files = {*self._versions.before, *self._versions.after}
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
