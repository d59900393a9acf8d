"""One run, in a process that is forked ahead of need."""

from __future__ import annotations

import atexit
import json
import os
import select
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn

from . import stuck

KEPT_BYTES = 16_000
GRACE_S = 0.3


class Child:
    """`work` runs in the new process. It reads its orders from a pipe, and gives the exit code."""

    def __init__(self, work: Callable[[BinaryIO], int], private: list[int]) -> None:
        self._output, output = os.pipe()
        orders, self._orders = os.pipe()
        self._last_word, last_word = os.pipe()
        self._reaped = False
        self._pid = os.fork()
        if not self._pid:
            for descriptor in (*private, self._output, self._orders, self._last_word):
                os.close(descriptor)
            os.setsid()
            os.dup2(output, 1)
            os.dup2(output, 2)
            os.close(output)
            _live(lambda: work(os.fdopen(orders, "rb")), last_word)
        for descriptor in (output, orders, last_word):
            os.close(descriptor)

    def order(self, request: dict[str, Any]) -> None:
        with suppress(BrokenPipeError), open(self._orders, "w", closefd=False) as pipe:
            print(json.dumps(request), file=pipe)

    def kill(self) -> None:
        with suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)

    def finish(self, deadline: float) -> dict[str, Any]:
        """End the orders, wait for the process, and keep both ends of what it prints."""
        os.close(self._orders)
        kept, cut, timed_out, code = b"", 0, False, None
        watched, pause = [self._output, self._last_word], 0.05
        while True:
            ready = select.select(watched, [], [], pause if code is None else 0)[0]
            if self._output in ready and (chunk := os.read(self._output, 1 << 16)):
                kept += chunk
                if (extra := len(kept) - 2 * KEPT_BYTES) > 0:
                    kept, cut = kept[:KEPT_BYTES] + kept[-KEPT_BYTES:], cut + extra
            elif self._output in ready:
                watched.remove(self._output)
                pause = 0.0002
            if code is not None:
                break
            if self._last_word in ready:
                watched.remove(self._last_word)
                if (word := os.read(self._last_word, 1)) and _children() == [self._pid]:
                    code = word[0]
                    continue
            pause = min(pause * 1.2, 0.05)
            ended, status = os.waitpid(self._pid, os.WNOHANG)
            if ended:
                self._reaped = True
                code = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
            elif time.monotonic() > deadline:
                os.kill(self._pid, signal.SIGKILL if timed_out else stuck.SIGNAL)
                timed_out, deadline = True, deadline + GRACE_S
        os.close(self._last_word)
        os.close(self._output)
        self.kill()
        if cut:
            kept = kept[:KEPT_BYTES] + f"[{cut:,} characters cut]".encode() + kept[KEPT_BYTES:]
        return {"exit_code": code, "output": kept.decode(errors="replace"), "timed_out": timed_out}

    def left_processes(self) -> bool:
        """Once it has finished. One that is not reaped yet was seen to have left none."""
        if self._reaped:
            with suppress(ChildProcessError):
                os.waitpid(-1, os.WNOHANG)
                return True
        return False

    def reap(self) -> None:
        if not self._reaped:
            os.waitpid(self._pid, 0)


def _live(work: Callable[[], int], last_word: int) -> NoReturn:
    code, pid = 1, os.getpid()
    try:
        code = work()
    except BaseException:
        traceback.print_exc()
    finally:
        try:  # What the interpreter does at exit, without taking every module apart.
            threading._shutdown()  # type: ignore[attr-defined]
            atexit._run_exitfuncs()
            sys.stdout.flush()
            sys.stderr.flush()
            # Giving back its memory takes a seventh of a short run, and need not be waited for.
            if os.getpid() == pid and threading.active_count() == 1 and _children() == []:
                os.write(last_word, bytes([code & 255]))
        finally:
            os._exit(code)


def _children() -> list[int] | None:
    """Those of a process that has one thread. None if the kernel does not say."""
    try:
        with open("/proc/thread-self/children", "rb") as file:
            return [int(pid) for pid in file.read().split()]
    except OSError:
        return None
