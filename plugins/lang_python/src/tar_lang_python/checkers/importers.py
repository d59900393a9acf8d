"""Which Python files an edit can reach. It goes by words, so it errs towards more files.

However a module is imported, by a statement or from a string, the importer's text holds its name.
It also holds the name of the module's package, before a dot, an `import` or a string's end, unless
it lies in that package, or the package's folder can be on the module path.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from posixpath import basename, dirname, join

from tar_toolkit.checking import Files, files_in
from tar_toolkit.workspace import Stamp, Workspace, read_regular

from .. import PYTHON
from . import MAX_PYTHON_BYTES

_PYTHON = PYTHON.suffixes
_UNIMPORTED = ("conftest", "__builtins__")  # These reach files that do not name them.
_MAX_REACHED = 16


class Importers:
    """`roots` are on the module path. `installed` holds code that may import the workspace's."""

    def __init__(self, workspace: Workspace, roots: Iterable[Path], installed: Sequence[Path]):
        self._workspace = workspace
        self._roots = {
            os.path.relpath(r, top) for r in roots for top in (workspace.root, workspace.origin)
        }
        self._installed = installed
        self._texts: dict[str, tuple[Stamp, bytes | None]] = {}
        self._is_used_outside = cache(self._search_installed)

    def reached(self, edited: Iterable[str], files: Files) -> list[str] | None:
        """These files and all that may import them, or None if those are more than a few."""
        found = list(edited)
        if len(found) > _MAX_REACHED:
            return None
        self._read(files)
        tops: set[str] = set()
        for path in found:
            module = path.rpartition(".")[0].removesuffix("/__init__")
            if basename(module) in (*_UNIMPORTED, "__init__") or not module.isascii():
                return None
            tops.update(self._tops(module, files))
            for importer in self._importers(module, files):
                if importer not in found:
                    found.append(importer)
                if len(found) > _MAX_REACHED:
                    return None
        if tops & sys.stdlib_module_names or any(map(self._is_used_outside, tops)):
            return None
        return found

    def _read(self, files: Files) -> None:
        old, self._texts = self._texts, {}
        for path in (*files.layout.ending(*_PYTHON), *files.others):
            if (known := old.get(path)) and known[0] == files.stamps[path]:
                self._texts[path] = known
            elif path.endswith(_PYTHON):
                self._texts[path] = files.stamps[path], None
                full = f"{self._workspace.root}/{path}"
                real = os.path.realpath(full) if path in files.others else full
                with suppress(OSError):
                    text = read_regular(real, MAX_PYTHON_BYTES)
                    self._texts[path] = files.stamps[path], text

    def _may_be_root(self, folder: str, files: Files) -> bool:
        def holds(*names: str) -> bool:
            return any(join(folder, name) in files.stamps for name in names)

        return (
            basename(folder) in ("", "src", "python", "tests")
            or folder in self._roots
            or holds("pyproject.toml", "ty.toml")
            or not holds("__init__.py", "__init__.pyi")
        )

    def _tops(self, module: str, files: Files) -> Iterator[str]:
        """The names that an absolute import of it can start with."""
        while module:
            if self._may_be_root(dirname(module), files):
                yield _name(module)
            module = dirname(module)

    def _importers(self, module: str, files: Files) -> Iterator[str]:
        package, name = dirname(module), _name(module).encode()
        above = b"" if self._may_be_root(package, files) else _name(package).encode()
        named = re.compile(rb"%b(?<!\w%b)\b" % (re.escape(name), re.escape(name))).search
        below = re.compile(re.escape(above) + rb"""[\s\\]*(?:[."'{]|import\b)""").search
        inside, near = f"{module}/", f"{package}/"
        for path, (_, text) in self._texts.items():
            if (
                text is None
                or path.startswith(inside)
                or (
                    (not above or path.startswith(near) or (above in text and below(text)))
                    and named(text)
                )
            ):
                yield path

    def _search_installed(self, top: str) -> bool:
        name = re.escape(top.encode())
        statement = re.compile(rb"\b(from|import)[\s\\]+([\w. ]+,[\s\\]*)*%b\b" % name).search
        quoted = re.compile(rb"""["']%b["'.]""" % name).search
        for path in files_in(self._installed):
            try:
                text = (
                    read_regular(os.path.realpath(path), MAX_PYTHON_BYTES)
                    if path.endswith(_PYTHON)
                    else b""
                )
            except OSError:
                return True
            if top.encode() in text and (
                statement(text)
                or ((b"import_module" in text or b"__import__" in text) and quoted(text))
            ):
                return True
        return False


def _name(module: str) -> str:
    return basename(module).removesuffix("-stubs")
