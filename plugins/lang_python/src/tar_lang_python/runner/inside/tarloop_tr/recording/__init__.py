"""Records what tests run and read. The pack's `runner/recordings.py` reads the result.

Every Python that a test starts loads this, and a test may look at what such a process has
imported. So it takes next to nothing from the standard library.
"""

from __future__ import annotations

import os
import sys

from ..facts import BLIND, LINES, PARTIAL, UNSEEN, VARIABLE
from .effects import Effects
from .recorder import Recorder

_started: list[Recorder] = []


def current() -> Recorder | None:
    """This process's recorder, if the run is recorded."""
    return _started[0] if _started else None


def start(checks_cache: bool) -> None:
    """Record this process from now on, if the run is recorded.

    Args:
        checks_cache: Whether it is the first of its run, and so has to delete stale bytecode.
    """
    if _started or VARIABLE not in os.environ:
        return
    try:
        recorder = Recorder(os.environ[VARIABLE])
    except OSError:  # A test has shut its child away from our folder.
        return
    _started.append(recorder)
    effects = Effects(recorder)
    if sys.version_info >= (3, 12):
        from .monitoring import Monitor

        is_seeing = Monitor(recorder).start(effects.handlers)
    else:
        from .probes import Probes

        is_seeing = Probes(recorder).start(effects.handlers, checks_cache)
    if not is_seeing:
        recorder.note(PARTIAL)
        recorder.note(BLIND)
    for module in list(sys.modules.values()):  # A .pth file may have imported them.
        file = getattr(module, "__file__", None)
        if path := isinstance(file, str) and recorder.source(file):
            recorder.note(f"{LINES}0 {path}")
            recorder.note(UNSEEN + path)
    effects.start()
