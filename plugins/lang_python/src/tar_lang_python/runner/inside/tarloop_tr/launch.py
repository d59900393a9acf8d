"""Starts a run as `python -m pytest` does, or with unittest where the project has no pytest."""

from __future__ import annotations

import gc
import os
import sys

from . import bytecode, facts


def main(import_from_cwd: bool) -> None:
    """Takes from `sys.argv` our folder, the runner, the deadline, and then pytest's arguments."""
    bytecode.use_cache()
    import importlib.util
    import runpy

    from . import stuck

    _, runner, deadline, *arguments = sys.argv[1:]
    stuck.signal_at(float(deadline))
    if facts.VARIABLE in os.environ:
        from . import recording

        recording.start(checks_cache=True)
        # Our `sitecustomize` has the processes that tests start recorded too.
        folders = [sys.argv[1], os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    if import_from_cwd:  # As under `python -m`, unless PYTHONSAFEPATH is set.
        sys.path.insert(0, os.getcwd())
    if runner == "pytest" and importlib.util.find_spec("_pytest"):
        sys.argv[1:] = arguments
        _import_pytest()
        runpy.run_module("pytest", run_name="__main__", alter_sys=True)
    else:
        from . import for_unittest

        del sys.argv[1:]
        sys.exit(for_unittest.main())


def _import_pytest() -> None:
    """pytest's own objects last as long as the process, so the collector need not visit them."""
    was_enabled = gc.isenabled()
    gc.disable()
    __import__("pytest")
    gc.freeze()
    if was_enabled:
        gc.enable()
