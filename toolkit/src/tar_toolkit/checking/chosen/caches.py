"""Folders in which a checker keeps its work from run to run."""

import hashlib
import json
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from time import time

from tarloop import Context

from ...files import read_cache, workspace_key, write_cache
from ...sandbox import Sandbox

_CLOCK_SLACK_S = 0.05  # Files are stamped by a coarser clock.


class CheckerCache:
    """For a checker that takes a file for unchanged if its size and whole-second time are."""

    def __init__(self, ctx: Context, *subject: object) -> None:
        name = hashlib.sha256(ascii(subject).encode()).hexdigest()[:16]
        self._root = ctx.workspace
        self.folder = ctx.service(Sandbox).cache / "checkers" / name
        self._record = ctx.settings.cache_dir / "cc" / f"{workspace_key(ctx.workspace)}-{name}"
        self._started = 0.0

    def begin(self, paths: Iterable[str]) -> bool:
        """Note that a run starts, and return whether it may trust the folder. It blocks."""
        started, ended = json.loads(read_cache(self._record) or "[null, null]")
        self._started = time() - _CLOCK_SLACK_S
        write_cache(self._record, json.dumps([self._started, math.inf]).encode())
        return started is not None and not any(self._misleads(p, started, ended) for p in paths)

    def end(self) -> None:
        """Note that the run is over."""
        write_cache(self._record, json.dumps([self._started, time()]).encode())

    def _misleads(self, path: str, started: float, ended: float) -> bool:
        """Whether a file changed since the last run began, but has a time that the run may know."""
        with suppress(OSError):
            status = os.stat(f"{self._root}/{path}")
            is_dated = abs(status.st_mtime - status.st_ctime) > 1
            return status.st_ctime >= started and (is_dated or int(status.st_mtime) <= ended)
        return False
