"""Where Python's tests keep their bytecode. `inside/tarloop_tr/bytecode.py` keeps it fresh."""

import re
import shutil

from tar_toolkit.runners import SuiteReport
from tar_toolkit.sandbox import Sandbox
from tarloop import Context

from ..toolchain import Python

_FOLDER = "tr-bytecode"
_BAD_START = re.compile("_compile_bytecode|marshal data|Fatal Python error|Error in sitecustomize")


def python_env(ctx: Context, python: Python) -> dict[str, str]:
    """The variables under which all Python tests run."""
    return {**python.env, "PYTHONPYCACHEPREFIX": str(ctx.service(Sandbox).cache / _FOLDER)}


def drop_bad_bytecode(ctx: Context, report: SuiteReport) -> bool:
    """Empty the cache if it stopped Python before that could check it. True if so."""
    causes = () if report.outcomes else (*report.problems, *report.gaps)
    if bad := any(_BAD_START.search(cause.output) for cause in causes):
        shutil.rmtree(ctx.service(Sandbox).cache / _FOLDER, ignore_errors=True)
    return bad
