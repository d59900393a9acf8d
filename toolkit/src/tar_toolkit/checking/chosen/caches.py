"""Folders in which a checker keeps its work from run to run."""

import hashlib
import json
import math
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from time import time

from tarloop import Context, in_thread

from ...files import read_cache, workspace_key, write_cache
from ...sandbox import Layer, Sandbox
from ...toolchains import Toolchain
from ...workspace import Workspace
from ..running import scratch_folder
from ..sources import Sources
from .known import ProjectCheck

_EMPTYING = 'rm -rf "$0"; exec "$@"'  # In the sandbox, since the folder may hold planted links.
_CLOCK_SLACK_S = 0.05  # Files are stamped by a coarser clock.


@asynccontextmanager
async def cache_for(
    ctx: Context, check: ProjectCheck, toolchain: Toolchain, layer: Layer
) -> AsyncIterator[tuple[Path, list[str]]]:
    """Holds during a run. It gives the folder, and any words that empty it before the command.

    A copy of the workspace gets an empty one, since its files have other paths and times.
    """
    is_copy = layer.copy_root or ctx.workspace != ctx.service(Workspace).origin
    if is_copy or "{cache}" not in check.checker.trailing:
        with scratch_folder(ctx) as folder:
            yield folder, []
        return
    cache = _Cache(ctx, check.folder, check.command, toolchain.fingerprint())
    paths = (await ctx.service(Sources).current()).stamps
    sources = (path for path in paths if path.endswith(check.checker.suffixes))
    is_sound = await in_thread(lambda: cache.begin(sources))
    yield cache.folder, [] if is_sound else ["sh", "-c", _EMPTYING, str(cache.folder)]
    cache.end()


class _Cache:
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
