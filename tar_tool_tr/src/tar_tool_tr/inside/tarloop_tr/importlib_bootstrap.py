"""Notes which libraries a run imports while it collects its tests.

The next run may start from a parent that has them loaded, but only if it imports them all itself,
and before it changes the environment or patches a module. Otherwise it could pass by an import
that it lacks.

`warnings` skips the frames of a file with this name, so they are still laid to the importer.
"""

from __future__ import annotations

import builtins
import os
import re
import sys
from typing import Any

from .patches import Patches
from .report import library_folders

# These patch the standard library, and must come before all else.
_PATCHERS = ("gevent", "eventlet")
_NAMED_LIKE_TESTS = re.compile(r"\.(test_\w*|\w*_test)$")


def namespace(module: object) -> dict[str, Any]:
    """A module's names, without waking it if it is lazy."""
    try:
        names: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return names


def is_library(module: object) -> bool:
    """Whether a module is installed, and is not a plugin, which pytest must import itself."""
    return _is_library(namespace(module))


def _is_library(names: dict[str, Any]) -> bool:
    rewritten = type(names.get("__loader__")).__name__ == "AssertionRewritingHook"
    # pytest also rewrites modules that are merely named like tests, as some of scipy's are.
    if rewritten and not _NAMED_LIKE_TESTS.search(names.get("__name__", "")):
        return False
    path = names.get("__file__")
    paths = [path] if isinstance(path, str) else list(names.get("__path__") or ())
    return all(path.startswith(library_folders()) for path in paths)


def _environment() -> dict[bytes, bytes]:
    variables = vars(os.environ).get("_data", {})  # Not decoded, and so ten times as fast.
    return {k: v for k, v in variables.items() if not k.startswith((b"PYTEST_", b"TARLOOP_"))}


class Watch:
    """Args:
    before: The modules that every run starts with, apart from those preloaded.
    """

    def __init__(self, before: set[str], preloaded: list[str]) -> None:
        self.imported: dict[str, None] = {}
        self._settled = set(before)
        self._loaded = set(sys.modules)  # This one too, whose globals C code passes as its own.
        self._preloaded = set(preloaded)
        self._environment: dict[bytes, bytes] | None = _environment()
        self._patches = Patches()
        self._original = builtins.__import__
        builtins.__import__ = self._import

    def stop(self) -> None:
        self._environment = None
        if builtins.__import__ == self._import:
            builtins.__import__ = self._original

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        known = level or not globals or globals.get("__name__") in self._loaded
        if known or self._environment is None or _is_library(globals):
            return self._original(name, globals, locals, fromlist, level)
        defined = namespace(sys.modules.get(name))
        parts = [p for p in fromlist or () if p not in defined or f"{name}.{p}" in self._preloaded]
        names = [n for n in (name, *(f"{name}.{part}" for part in parts)) if self._new(n)]
        if names and (
            name.startswith(_PATCHERS)
            or self._environment != _environment()
            or self._patched(names)
        ):
            self._environment = None
        module = self._original(name, globals, locals, fromlist, level)
        if names and self._environment is not None:
            self._settled.update(names)
            if found := [n for n in names if n in sys.modules and is_library(sys.modules[n])]:
                self.imported.update(dict.fromkeys(found))
                self._environment = _environment()  # What a library sets, it sets in a parent too.
                if not self._loaded.issuperset(found):
                    self._patches.settle()
        if self._environment is not None and not (
            self._preloaded and self._preloaded <= self._settled
        ):
            for each in (name, *(f"{name}.{part}" for part in fromlist or ())):
                if each in sys.modules and is_library(sys.modules[each]):
                    self._patches.add(sys.modules[each])
        return module

    def _patched(self, names: list[str]) -> bool:
        """Looking takes time, so a run from a parent with libraries looks only before those."""
        return not (self._preloaded and self._preloaded.isdisjoint(names)) and self._patches.found()

    def _new(self, name: str) -> bool:
        return name not in self._settled and (name in self._preloaded or name not in sys.modules)
