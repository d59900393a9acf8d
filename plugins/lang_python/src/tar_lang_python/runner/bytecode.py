"""Where Python's tests keep their bytecode. `inside/tarloop_tr/bytecode.py` keeps it fresh."""

import re
import shutil

from tar_toolkit.runners import SuiteReport, file_of, read_source
from tar_toolkit.sandbox import Sandbox
from tarloop import Context

from .inside.tarloop_tr.bytecode import FOLDER, WITH_PROBES

_BAD_START = re.compile("_compile_bytecode|marshal data|Fatal Python error|Error in sitecustomize")
_LOOKS_AT_BYTECODE = re.compile(
    r"pycache|\.pyc\b|__cached__|cache_from_source|py_compile|compileall"
)


class BytecodeCache:
    """A service: the cache for one Toolbox's test runs, until it proves to be in their way."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._folder = ctx.service(Sandbox).cache / FOLDER
        self._is_used = True

    def variables(self) -> dict[str, str]:
        """The variables under which Python uses it."""
        return {"PYTHONPYCACHEPREFIX": str(self._folder)} if self._is_used else {}

    def recover(self, report: SuiteReport) -> bool:
        """Whether the cache may have broken this run. If so, it will not break the next."""
        causes = () if report.outcomes else (*report.problems, *report.gaps)
        if any(_BAD_START.search(cause.output) for cause in causes):  # Before it could be checked.
            for ending in ("", WITH_PROBES):
                shutil.rmtree(f"{self._folder}{ending}", ignore_errors=True)
            return True
        frames = (path for failure in report.failures.values() for path, _ in failure.frames)
        files = {*map(file_of, report.failures), *frames} if self._is_used else ()
        if any(_LOOKS_AT_BYTECODE.search(read_source(self._ctx, file)) for file in files):
            self._is_used = False
            return True
        return False
