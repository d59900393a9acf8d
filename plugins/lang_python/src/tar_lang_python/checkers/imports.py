"""Imports of the project's own code that are sure to fail. Any doubt counts for the import."""

import os
import re
import sys
import threading
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import cache, cached_property
from posixpath import basename, dirname
from typing import NamedTuple

from tar_toolkit.checking import Diagnostic, Scope, Target
from tar_toolkit.files import entries
from tar_toolkit.git import git
from tarloop import Context, ToolError

from .. import PYTHON
from ..toolchain import Python
from . import MAX_PYTHON_BYTES
from .modules import ANY_MODULE, ANYTHING, all_names, skim, sure_imports
from .stored import Stored

# A build may make modules of any name from these.
_BUILT = (".pyx", ".c", ".cc", ".cpp", ".rs", ".f", ".f90", ".zig", ".proto", ".py.in", ".ui")
_WRITTEN_AT_BUILD = ("version", "_version", "__version__")
_FEW_FILES = 20


class _Fault(NamedTuple):
    path: str
    """Of the module that lacks the name, or where the missing module would be."""
    code: str
    message: str


class Imports:
    """A service. Its methods block."""

    def __init__(self, ctx: Context) -> None:
        self._root = ctx.workspace
        self._turn = threading.Lock()
        self._known: dict[str, tuple[object, dict[str, dict[str, _Fault]]]] = {}
        self._seen: set[str] = set()

    @cached_property
    def _committed(self) -> set[str]:
        with suppress(ToolError):
            listed = git(self._root, "ls-tree", "-r", "-z", "--name-only", "HEAD")
            return {path for path in os.fsdecode(listed).split("\0") if path.endswith(".py")}
        return set()

    def had(self, path: str) -> bool:
        """Whether an earlier call saw this file, or git's last commit has it."""
        return path in self._seen or path in self._committed

    def broken(self, target: Target, python: Python) -> list[Diagnostic]:
        """Those in the files that the call is about, and those of these files' names."""
        scope, found = target.scope, []
        with self._turn:
            modules = _Modules(target, python, self)
            key = modules.notes, modules.foreign, modules.roots, scope.files.layout
            known = self._known.get(target.project.name)
            # A suspect may be cleared by a change that the key does not show.
            if known and known[0] == key:
                known = self._known[target.project.name] = key, modules.suspects(known[1])
            elif scope.names_only_files and len(scope.named) <= _FEW_FILES:
                known = key, modules.suspects(modules.near(scope.named))
            else:
                known = self._known[target.project.name] = key, modules.suspects(modules.own())
            self._seen.update(modules.notes)
            modules.stored.save()
        for path, suspects in known[1].items():
            faults = {
                name: fault
                for name, fault in suspects.items()
                if scope.holds(path) or (scope.holds(fault.path) and not scope.excludes(path))
            }
            for name, node in sure_imports(modules.read(path)) if faults else ():
                if fault := faults.get(name):
                    place = node.lineno, node.col_offset + 1
                    what = fault.code, fault.message
                    source = scope.source(path)
                    found.append(source.diagnostic(*place, "error", "compile", *what, unit="utf-8"))
        return list({(one.path, one.line, one.message): one for one in found}.values())


class _Modules:
    """The workspace's modules, as one project's interpreter finds them."""

    def __init__(self, target: Target, python: Python, service: Imports) -> None:
        self._scope = scope = target.scope
        self._project, self._had = target.project, service.had
        self.stored = scope.ctx.service(Stored).about("imports")
        self.notes = {
            path: self.stored.get(path, scope.files.stamps[path]) or self._skim(path)
            for path in scope.files.layout.ending(".py")
        }
        own = "" if target.project.name == "." else target.project.name
        base = f"{scope.workspace.origin}/"
        linked = python.editables
        inside = {f"{root}/".removeprefix(base)[:-1] for root in linked if base in f"{root}/"}
        self.roots = {own, _join(own, "src"), *inside}
        outside = [*map(str, python.site_packages), *(r for r in linked if base not in f"{r}/")]
        self.foreign = {name.partition(".")[0] for folder in outside for name in entries(folder)}
        self.foreign |= sys.stdlib_module_names
        self._names = cache(lambda path: set(self.notes[path].partition("\n")[2].split()))

    def read(self, path: str) -> bytes:
        try:
            return self._scope.workspace.read(path, MAX_PYTHON_BYTES)
        except ToolError:
            return b"from unknown import *"

    def _skim(self, path: str) -> str:
        note = "\n".join(" ".join(sorted(words)) for words in skim(self.read(path)))
        self.stored.set(path, self._scope.files.stamps[path], note)
        return note

    def _offers(self, path: str, name: str) -> bool:
        names = self._names(path)
        if name not in names and ANYTHING not in names:
            names |= (more := all_names(self.read(path)))
            if name in more or ANYTHING in more:
                note = self.notes[path] = f"{self.notes[path]} {' '.join(more)}"
                self.stored.set(path, self._scope.files.stamps[path], note)
        return name in names or ANYTHING in names or name.startswith("__")

    def own(self) -> Iterator[str]:
        everything = Scope(self._scope.ctx, self._scope.files, None).targets(PYTHON)
        return (path for one in everything if one.project == self._project for path in one.files)

    def near(self, files: Set[str]) -> Iterator[str]:
        """These files, and those that may import one: by its name, or by dots from inside it."""
        modules = [path.rpartition(".")[0].removesuffix("/__init__") for path in files]
        inside = tuple(f"{module}/" if module != "__init__" else "" for module in modules)
        names = re.compile("|".join(re.escape(basename(module)) for module in modules)).search
        for path in self.own():
            if path in files or path.startswith(inside) or names(self.notes.get(path, "")):
                yield path

    def suspects(self, paths: Iterable[str]) -> dict[str, dict[str, _Fault]]:
        """By file, the imports that fail if they run."""
        absolute, base_of = cache(self._absolute), cache(self._base)
        found: dict[str, dict[str, _Fault]] = {}
        for path in filter(self.notes.__contains__, paths):
            folder = dirname(path)
            base = base_of(folder)
            for name in self.notes[path].partition("\n")[0].split():
                fault = self._relative(folder, name) if name[0] == "." else absolute(base, name)
                if fault and fault.path != path:
                    found.setdefault(path, {})[name] = fault
        return found

    def _base(self, folder: str) -> str:
        """The folder above a file's outermost package, or its own if it is in none."""
        while folder and f"{folder}/__init__.py" in self.notes:
            folder = dirname(folder)
        return folder

    def _file(self, module: str) -> str | None:
        package, plain = _forms(module)
        return package if package in self.notes else plain if plain in self.notes else None

    def _relative(self, folder: str, name: str) -> _Fault | None:
        rest = name.lstrip(".")
        for _ in range(len(name) - len(rest) - 1):
            folder = dirname(folder)
        return self._below(folder, rest)

    def _absolute(self, base: str, name: str) -> _Fault | None:
        top = name.partition(":")[0].partition(".")[0]
        if top in self.foreign:
            return None
        places, folders = [_join(root, top) for root in {base, *self.roots}], self._folders
        match [place for place in places if place in folders or self._file(place)]:
            case [place]:
                return self._below(dirname(place), name, sure=bool(self._file(place)))
            case [] if top not in self._stems:
                return next(filter(None, (self._missing(place, False) for place in places)), None)
        return None

    def _below(self, folder: str, name: str, sure: bool = True) -> _Fault | None:
        """`sure` says that no package from elsewhere can add modules to the folder."""
        module, _, taken = name.partition(":")
        file = self._file(folder) if not module else None
        for part in filter(None, module.split(".")):
            package = _join(folder, "__init__.py")
            if package in self.notes and ANY_MODULE in self._names(package):
                return None
            if file and file != package:
                return None
            folder = _join(folder, part)
            if not (file := self._file(folder)) and folder not in self._folders:
                return self._missing(folder, sure)
        inner = _join(folder, taken)
        if not taken or inner in self._folders or self._file(inner):
            return None
        if not file:
            return self._missing(inner, False)
        if self._offers(file, taken) or ANY_MODULE in self._names(file):
            return None
        if file.endswith("/__init__.py") and not self._missing(inner, sure):
            return None
        return _Fault(file, "ImportError", f"cannot import name '{taken}' from {file}")

    def _missing(self, module: str, sure: bool) -> _Fault | None:
        folder, name = os.path.split(module)
        sure = sure and name not in _WRITTEN_AT_BUILD and not self._is_built
        if not sure and not any(map(self._had, _forms(module))):
            return None
        beside = entries(self._scope.workspace.root / folder)  # Ignored files and links too.
        if any(entry.partition(".")[0] == name and entry != name for entry in beside):
            return None
        if name in beside and entries(self._scope.workspace.root / module) not in _EMPTY:
            return None
        return _Fault(f"{module}.py", "ModuleNotFoundError", f"there is no module {module}")

    @cached_property
    def _folders(self) -> set[str]:
        """Those that hold a module, at any depth."""
        found = set()
        for folder in set(map(dirname, self.notes)):
            while folder and folder not in found:
                found.add(folder)
                folder = dirname(folder)
        return found

    @cached_property
    def _stems(self) -> set[str]:
        return {basename(p).removesuffix(".py") for p in (*self.notes, *self._folders)}

    @cached_property
    def _is_built(self) -> bool:
        return bool(self._scope.files.layout.ending(*_BUILT))


_EMPTY: tuple[list[str], ...] = ([], ["__pycache__"])


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def _forms(module: str) -> tuple[str, str]:
    return _join(module, "__init__.py"), f"{module}.py"
