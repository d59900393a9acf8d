"""Says where a run was when its time ran out."""

from __future__ import annotations

import os
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

from .report import Job
from .values import shorten

SIGNAL = signal.SIGXCPU


def signal_at(deadline: float) -> None:
    """Have the signal sent to this process at a time of `time.monotonic`.

    It comes from a process that is not our child, as tests could notice a thread, an alarm or a
    child. The sandbox ends that process with the run.
    """
    target = os.getpid()
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        if not os.fork():
            os.closerange(0, 3)
            time.sleep(max(deadline - time.monotonic(), 0))
            os.kill(target, SIGNAL)
    finally:
        os._exit(0)


def report_on_signal(job: Job, captured: Callable[[], str] = str) -> None:
    def report(_: int, frame: FrameType | None) -> None:
        output = ""
        with suppress(Exception):
            output = shorten(captured())
        frames = job.frames(traceback.walk_stack(frame))[::-1]
        job.emit("stuck", failure={"frames": frames[-20:], "output": output})
        os._exit(1)

    with suppress(ValueError):  # Not in the main thread.
        signal.signal(SIGNAL, report)
