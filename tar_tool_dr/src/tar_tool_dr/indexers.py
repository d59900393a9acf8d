"""The processes that build large indexes on other cores."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from tar_toolkit.docs import DocSource
from tarloop import CannotCheck

from . import building
from .readers import packs

_MOST = min(os.cpu_count() or 1, 8)


class _Job(NamedTuple):
    source: DocSource
    files: dict[str, str]
    worded: bool
    describe: Callable[[], Awaitable[dict[str, Any]]]
    done: asyncio.Future[bytes]


class Indexers:
    """They take what a name waits for first, and then the largest job, so that all end together.

    They stop when no job is left.
    """

    def __init__(self) -> None:
        self._jobs: list[_Job] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._working = 0

    async def build(
        self,
        source: DocSource,
        files: dict[str, str],
        worded: bool,
        describe: Callable[[], Awaitable[dict[str, Any]]],
    ) -> bytes:
        """`describe` runs while the files are read."""
        job = _Job(source, files, worded, describe, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self._jobs.sort(key=lambda job: (not job.worded, len(job.files)))
        if self._working < _MOST:
            self._working += 1
            self._tasks.add(task := asyncio.create_task(self._work()))
            task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(job.done)

    async def _work(self) -> None:
        process = None
        try:
            while self._jobs:
                job = self._jobs.pop()
                try:
                    process = process or await _start()
                    job.done.set_result(await _run(process, job))
                except Exception as error:
                    job.done.set_exception(error)
                    await _stop(process)
                    process = None
        finally:
            self._working -= 1
            await _stop(process)

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _start() -> Process:
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", building.__name__),
        env={"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )


async def _run(process: Process, job: _Job) -> bytes:
    assert process.stdin
    assert process.stdout
    assert process.stderr
    reference = packs()[job.source.language].docs
    process.stdin.write(f"{json.dumps([reference, job.source, job.files, job.worded])}\n".encode())
    report = await job.describe()
    if not process.stdin.is_closing():
        process.stdin.write(f"{json.dumps(report)}\n".encode())
    try:
        return await process.stdout.readexactly(int.from_bytes(await process.stdout.readexactly(8)))
    except asyncio.IncompleteReadError:
        last = (await process.stderr.read()).decode(errors="replace").strip().rpartition("\n")[2]
        raise CannotCheck(last or f"the indexer ended with code {await process.wait()}.") from None


async def _stop(process: Process | None) -> None:
    if process:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate(b"")
