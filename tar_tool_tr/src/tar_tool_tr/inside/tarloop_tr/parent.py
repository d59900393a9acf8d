"""What a warm parent has loaded, and whether that is still what a new process would load."""

from __future__ import annotations

import importlib
import os
import sys
import threading
import warnings
from contextlib import suppress

from .bytecode import changed_ns
from .importlib_bootstrap import is_library, namespace
from .report import library_folders


def load_runner() -> bool:
    """Import pytest and all that it imports on each run. False if the project has no pytest."""
    try:
        config = importlib.import_module("_pytest.config")
    except ModuleNotFoundError as error:
        if error.name != "_pytest":
            raise
        return False
    importlib.import_module(".for_pytest", __package__)
    later = ("pdb", "faulthandler", "tomllib", "readline", "_pytest._argcomplete")
    for name in (*(f"_pytest.{name}" for name in config.default_plugins), *later):
        with suppress(ImportError):
            importlib.import_module(name)
    return True


class Preloaded:
    """Args:
    plugins: Modules that pytest must be the first to import.
    """

    def __init__(self, names: list[str], plugins: list[str]) -> None:
        self.warned = False
        self.refused: str | None = None
        """The library that cannot be shared between runs. This process is then of no use."""
        for name in names:
            before = set(sys.modules)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    importlib.import_module(name)
                except BaseException:
                    self.refused = name
            self.warned |= bool(caught)
            new = set(sys.modules) - before
            shared = new.isdisjoint(plugins) and all(is_library(sys.modules[n]) for n in new)
            if self.refused or not shared or threading.active_count() > 1:
                self.refused = name
                return


class Stamps:
    """Args:
    started_ns: A time before this process began. A file changed since may be newer than we think.
    """

    def __init__(self, started_ns: int) -> None:
        files = {namespace(module).get("__file__") for module in list(sys.modules.values())}
        self.paths = [path for path in files if isinstance(path, str)]
        for folder in library_folders():
            with suppress(OSError):
                links = [folder + name for name in os.listdir(folder) if name.endswith(".pth")]
                self.paths += [folder, *links]
        self._names = {name.partition(".")[0] for name in sys.modules}
        self._stamps = self._take()
        self._unsure = any(stamp[0] >= started_ns for stamp in self._stamps)
        self._shadows = self.shadows()

    def _take(self) -> list[tuple[int, int]]:
        stamps = []
        for path in self.paths:
            try:
                status = os.stat(path)
                stamps.append((changed_ns(status), status.st_ino))
            except OSError:
                stamps.append((0, 0))
        return stamps

    def shadows(self) -> set[str]:
        """The project's files on the module path that have the name of a loaded module."""
        found = set()
        for folder in sys.path:
            if not os.path.join(folder, "").startswith(library_folders()):
                with suppress(OSError):
                    for name in os.listdir(folder):
                        path = os.path.join(folder, name)
                        if name.partition(".")[0] in self._names and (
                            name.endswith((".py", ".so")) or os.path.exists(f"{path}/__init__.py")
                        ):
                            found.add(path)
        return found

    def shadowed(self, among: set[str]) -> bool:
        return any(os.path.basename(path).partition(".")[0] in among for path in self.shadows())

    def stale(self) -> bool:
        return self._unsure or self._take() != self._stamps or self.shadows() != self._shadows
