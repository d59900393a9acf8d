"""Folders in which a checker keeps its work from run to run."""

import hashlib
import json
import math
import os
from collections.abc import AsyncIterator, Iterator, Sequence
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

    Each folder that views are made in has its own. A layer that is a copy gets an empty one,
    since the times of its files are not those that we see.
    """
    if layer.copy_root or "{cache}" not in check.checker.trailing:
        with scratch_folder(ctx) as folder:
            yield folder, []
        return
    cache = _Cache(ctx, str(ctx.workspace), check.folder, check.command, toolchain.fingerprint())
    paths = (await ctx.service(Sources).current()).stamps
    sources = [path for path in paths if path.endswith(check.checker.suffixes)]
    is_sound = await in_thread(lambda: cache.begin(sources))
    yield cache.folder, [] if is_sound else ["sh", "-c", _EMPTYING, str(cache.folder)]
    await in_thread(lambda: cache.end(sources))


def cache_variables(ctx: Context, check: ProjectCheck, layer: Layer) -> dict[str, str]:
    """Those that give a checker a cache for this copy of the files alone, if it needs one."""
    if not (variable := check.checker.cache_variable):
        return {}
    name = _name(check.name, str(layer.copy_root or ctx.workspace))
    return {variable: str(ctx.service(Sandbox).cache / "checkers" / name)}


def _name(*subject: object) -> str:
    return hashlib.sha256(ascii(subject).encode()).hexdigest()[:16]


class _Cache:
    """For a checker that takes a file for unchanged if its size and whole-second time are."""

    def __init__(self, ctx: Context, *subject: object) -> None:
        name = _name(*subject)
        self._root = ctx.workspace
        self.folder = ctx.service(Sandbox).cache / "checkers" / name
        key = workspace_key(ctx.service(Workspace).origin)
        self._record = ctx.settings.cache_dir / "cc" / f"{key}-runs-{name}"
        self._started = 0.0

    def begin(self, paths: Sequence[str]) -> bool:
        """Note that a run starts, and return whether it may trust the folder. It blocks."""
        record = read_cache(self._record)
        self._started = time() - _CLOCK_SLACK_S
        self._note(math.inf, [])
        if not record:
            return False
        started, ended, last_second = json.loads(record)
        return not any(
            abs(status.st_mtime - status.st_ctime) > 1  # It was given another time.
            or status.st_ctime <= ended
            or (path in last_second and int(status.st_mtime) <= ended)
            for path, status in self._statuses(paths)
            if status.st_ctime >= started
        )

    def end(self, paths: Sequence[str]) -> None:
        """Note that the run is over, and which files could yet change unseen. It blocks."""
        second = int((ended := time()) - _CLOCK_SLACK_S)
        self._note(ended, [p for p, status in self._statuses(paths) if status.st_mtime >= second])

    def _note(self, ended: float, last_second: list[str]) -> None:
        write_cache(self._record, json.dumps([self._started, ended, last_second]).encode())

    def _statuses(self, paths: Sequence[str]) -> Iterator[tuple[str, os.stat_result]]:
        for path in paths:
            with suppress(OSError):
                yield path, os.stat(f"{self._root}/{path}")
