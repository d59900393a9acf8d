"""Python imports this at start-up when a project's own test command runs: it adds our reports."""

import importlib
import os
import sys


def _start() -> None:
    if "TARLOOP_TR_JOB" in os.environ:
        importlib.import_module("tarloop_tr.bytecode").use_cache()
        importlib.import_module("tarloop_tr.for_unittest").install()
    # The environment may have a module of this name too, which we must not hide.
    here, ours = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        importlib.import_module(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
        sys.path.append(here)


_start()
