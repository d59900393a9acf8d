"""A parent that has the runner and some libraries loaded, and forks a child for each run.

It reads a request a line and writes a reply a line, in JSON. It never imports a project's module.
"""

from __future__ import annotations

import gc
import importlib
import json
import os
import select
import sys
import time
from typing import Any, BinaryIO

from . import bytecode, for_unittest, head_start, parent
from .child import Child
from .importlib_bootstrap import Watch, is_library
from .report import VARIABLE, library_folders

_PR_SET_CHILD_SUBREAPER = 36
_COURTESY_S = 0.02  # The last reply is being worked on, and should have the processor.


def main() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(**fields: Any) -> None:
        with open(replies, "w", closefd=False) as file:
            print(json.dumps({"tarloop": 1, **fields}), file=file)

    server = Server(json.loads(requests.readline()))
    reply(refused=server.preloaded.refused)
    while not server.preloaded.refused:
        select.select([requests], [], [], _COURTESY_S)
        child = Child(server.work, [requests.fileno(), replies])
        if not (line := requests.readline()):
            child.kill()
            return
        reply(**server.serve(child, json.loads(line)))
        child.reap()


class Server:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.folder = os.getcwd()
        self.preload: list[str] = setup["preload"]
        self.libc = _adopt_orphans() if setup["warm"] else None
        """None if this parent serves one run only."""
        bytecode.drop_stale()
        self.pytest = not setup["unittest"] and parent.load_runner()
        self.before = set(sys.modules)
        self.preloaded = parent.Preloaded(self.preload, setup["plugins"])
        self.stamps = parent.Stamps(setup["started_ns"])
        self.libraries = {folder.rstrip("/") for folder in library_folders()}
        self.stamped = {*self.libraries, *self.stamps.paths}
        gc.freeze()  # Spares each child from scanning all that is loaded.

    def serve(self, child: Child, request: dict[str, Any]) -> dict[str, Any]:
        deadline = time.monotonic() + request["timeout_s"]
        if request["check"]:
            bytecode.drop_stale(skip=self.libraries)
        child.order(request)
        # The libraries are checked while the child collects its tests. It runs none until then.
        if request["check"] and (
            self.stamps.stale() or bytecode.drop_stale(self.libraries, skip=self.stamped)
        ):
            child.kill()
            return {"stale": True}
        finished = child.finish(deadline)
        # What the tests left running ends with this process.
        return {**finished, "reusable": bool(self.libc) and not child.left_processes()}

    def work(self, orders: BinaryIO) -> int:
        """In the child."""
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()
        plugins = []
        if self.libc and self.pytest:
            head_start.configure_pytest()
            plugins.append(Fit(self, orders))
            head_start.own_memory(self.libc, orders.fileno())
        request = json.loads(orders.readline())
        os.environ[VARIABLE] = request["job"]
        os.chdir(self.folder)  # It may have been removed and made again.
        importlib.invalidate_caches()
        if not self.pytest:
            orders.read()
            return for_unittest.main(request["unittest"])
        for plugin in plugins:
            plugin.folder = request["job"].partition("\n")[0]
        sys.argv = ["pytest", *request["pytest"]]
        return int(sys.modules["pytest"].main(plugins=plugins))


class Fit:
    """A pytest plugin that ends the run, before any test, if the parent does not suit it."""

    def __init__(self, server: Server, orders: BinaryIO) -> None:
        self.server, self.orders, self.folder = server, orders, ""
        self.loaded = set(sys.modules)
        self.preloaded = {name.partition(".")[0] for name in self.loaded - server.before}
        self.watch = Watch(server.before, server.preload)

    def pytest_runtestloop(self, session: Any) -> None:
        self.watch.stop()
        self.orders.read()
        config, server = session.config, self.server
        filters = [*config.getini("filterwarnings"), *(config.getoption("pythonwarnings") or ())]
        warns = server.preloaded.warned and any(rule.startswith("e") for rule in filters)
        fits = self.watch.imported.keys() >= set(server.preload) and not warns
        fits = fits and not server.stamps.shadowed(self.preloaded)
        plugins = [n for n in set(sys.modules) - self.loaded if not is_library(sys.modules[n])]
        learnt = {"fits": fits, "warns": warns, "plugins": plugins}
        imports = None if session.testsfailed else list(self.watch.imported)
        with open(os.path.join(self.folder, "imports.json"), "w") as file:
            json.dump({**learnt, "imports": imports}, file)
        if not fits:
            os._exit(1)


def _adopt_orphans() -> Any:
    """Become the parent of whatever the tests leave running, so as to know of it. Gives libc."""
    try:
        import ctypes

        libc = ctypes.CDLL(None)
        libc.madvise.argtypes = (ctypes.c_size_t, ctypes.c_size_t, ctypes.c_int)
        return None if libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) else libc
    except (ImportError, AttributeError):
        return None
