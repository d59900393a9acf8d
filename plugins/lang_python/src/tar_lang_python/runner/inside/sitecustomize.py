"""Python imports this at start-up in a project's own test command, and in a recorded run."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _module(name: str) -> "Any":
    return getattr(__import__("tarloop_tr." + name), name)


def _start() -> None:
    is_first = "TARLOOP_TR_JOB" in os.environ
    if is_first:
        _module("bytecode").use_cache()
        _module("options").lift_coverage_gate(getattr(sys, "orig_argv", sys.argv), sys.argv)
    if "TARLOOP_TR_RECORD" in os.environ and hasattr(sys, "addaudithook"):
        _module("recording").start(is_first)
    if is_first:
        _module("for_unittest").install()
    # The environment may have a module of this name too, which we must not hide.
    here, ours = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, ours)
        sys.path.append(here)


_start()
