"""Warm parents: Python processes that have the runner and libraries loaded, and fork each run."""

import asyncio
import json
import os
import re
import shutil
import time
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from tar_toolkit.sandbox import Process, Sandbox
from tar_toolkit.toolchains import Python
from tarloop import CannotCheck, Context

from .jobs import INSIDE, Job
from .records import Exit, Report

MAX_PARENTS = 3
MAX_REFUSALS = 4
_CLOCK_TICK_NS = 20_000_000
# As under `python -m pytest`, the project's folder comes first on the module path.
_LAUNCH = (
    "import os, sys; sys.path[:1] = [p or os.getcwd() for p in sys.path[:1]];"
    " sys.path.append(sys.argv[1]); from tarloop_tr.server import main; main()"
)
_BYTECODE = "tr-bytecode"
_BAD_START = re.compile("_compile_bytecode|marshal data|Fatal Python error|Error in sitecustomize")
Imports = tuple[str, ...]


@dataclass(frozen=True)
class _Learnt:
    fits: bool = True
    warns: bool = False
    plugins: tuple[str, ...] = ()
    imports: Imports | None = None


_LEARNT, _EXIT = TypeAdapter(_Learnt), TypeAdapter(Exit)


def python_env(ctx: Context, python: Python) -> dict[str, str]:
    """The variables under which all Python tests run."""
    return {**python.env, "PYTHONPYCACHEPREFIX": str(ctx.service(Sandbox).cache / _BYTECODE)}


def drop_bad_bytecode(ctx: Context, report: Report) -> bool:
    """Empty the cache if it stopped Python before that could check it. True if so."""
    causes = () if report.outcomes else (*report.problems, *report.gaps)
    if bad := any(_BAD_START.search(cause.output) for cause in causes):
        shutil.rmtree(ctx.service(Sandbox).cache / _BYTECODE, ignore_errors=True)
    return bad


@dataclass
class _Parent:
    process: Process
    hello: dict[str, Any] | None = None
    runs: int = 0
    early: bool = False
    """Whether it was started ahead of need, so that files may have changed before its first run."""

    async def ask(self, request: dict[str, Any] | None) -> dict[str, Any]:
        """The reply, which is empty if the process died."""
        try:
            if request:  # Paths stay unescaped, so that a sandbox can point them at its copy.
                self.process.write(os.fsencode(json.dumps(request, ensure_ascii=False)) + b"\n")
                await self.process.drain()
            while line := await self.process.stdout.readline():
                # The environment's start-up files may print before the server can stop them.
                if (start := line.find(b'{"tarloop": ')) >= 0:
                    return dict(json.loads(line[start:]))
        except (OSError, ValueError):
            pass
        return {}


@dataclass
class Parents:
    """The parents of one project. It serves one run at a time."""

    ctx: Context
    warm: bool
    _python: Python | None = None
    _unittest: bool = False
    _parents: dict[Imports, _Parent] = field(default_factory=dict)
    _imports: dict[tuple[str, ...], Imports] = field(default_factory=dict)
    """What each selection of files imported when it last ran, the newest last."""
    _refused: set[str] = field(default_factory=set)
    _plugins: tuple[str, ...] = ()

    async def run(self, job: Job, python: Python, arguments: dict[str, list[str]]) -> Exit:
        """Run with the `arguments` for pytest or, if the project has none, for unittest."""
        if (python, job.suite.unittest) != (self._python, self._unittest):
            await self.aclose()
            self._imports.clear()
            self._python, self._unittest = python, job.suite.unittest
        try:
            async with asyncio.timeout(job.seconds_left + 2):
                return await self._run(job, arguments)
        except TimeoutError:
            await self.aclose()
            return Exit(None, timed_out=True)
        except BaseException:
            await self.aclose()
            raise

    async def _run(self, job: Job, arguments: dict[str, list[str]]) -> Exit:
        key = tuple(map(str, job.paths))
        imports = self._imports.get(key, next(reversed(self._imports.values()), ()))
        ending = await self._run_in(self._allowed(imports), job, arguments)
        learnt = _read_learnt(job)
        if not learnt.fits:
            if learnt.warns:
                self._refused.update(imports)
            ending = await self._run_in((), job, arguments)
            learnt = _read_learnt(job)
        if learnt.imports is not None and self.warm:
            self._plugins = learnt.plugins
            self._imports.pop(key, None)
            self._imports[key] = learnt.imports
            if (imports := self._allowed(learnt.imports)) not in self._parents:
                (await self._start(imports, job)).early = True
        return ending

    def _allowed(self, imports: Imports) -> Imports:
        return tuple(sorted(set(imports) - self._refused, key=imports.index))

    async def _run_in(self, imports: Imports, job: Job, arguments: dict[str, list[str]]) -> Exit:
        refusals = 0
        while True:
            for name in ("events.jsonl", "imports.json"):  # Those of an attempt that did not count.
                (job.folder / name).unlink(missing_ok=True)
            if (parent := self._parents.get(imports)) and await parent.process.stale():
                await self._stop(imports)
            parent = self._parents.pop(imports, None) or await self._start(imports, job)
            self._parents[imports] = parent
            parent.hello = hello = parent.hello or await parent.ask(None)
            if imports and (not hello or hello["refused"]):
                await self._stop(imports)
                refusals += 1
                give_up = not hello or refusals == MAX_REFUSALS
                self._refused.update(imports if give_up else [hello["refused"]])
                imports = self._allowed(imports)
                continue
            used = parent.early or parent.runs > 0
            request = {"job": job.place, "timeout_s": job.seconds_left, "check": used, **arguments}
            parent.runs += 1
            async with parent.process.working():
                reply = await parent.ask(request)
                if not reply.get("reusable"):
                    await self._stop(imports)
            died_waiting = used and not reply and not (job.folder / "events.jsonl").exists()
            if reply.get("stale") or died_waiting:
                self._refused.clear()
            elif reply:
                return _EXIT.validate_python(reply)
            elif parent.process.exceeded:
                raise CannotCheck(parent.process.exceeded)
            else:
                return Exit(parent.process.returncode, parent.process.errors)

    async def _start(self, imports: Imports, job: Job) -> _Parent:
        assert self._python
        while len(self._parents) >= MAX_PARENTS:
            await self._stop(next(iter(self._parents)))
        started_ns = time.time_ns() - _CLOCK_TICK_NS
        process = await self.ctx.service(Sandbox).spawn(
            [str(self._python.executable), "-c", _LAUNCH, str(INSIDE)],
            cwd=job.suite.root,
            env=python_env(self.ctx, self._python),
            readable=[INSIDE, *self._python.folders],
        )
        self._parents[imports] = parent = _Parent(process)
        setup = {"preload": imports, "plugins": self._plugins, "started_ns": started_ns}
        modes = {"warm": self.warm, "unittest": self._unittest}
        process.write(json.dumps({**setup, **modes}).encode() + b"\n")
        return parent

    async def _stop(self, imports: Imports) -> None:
        await self._parents.pop(imports).process.aclose()

    async def aclose(self) -> None:
        while self._parents:
            await self._stop(next(iter(self._parents)))


def _read_learnt(job: Job) -> _Learnt:
    try:
        return _LEARNT.validate_json(b"".join(job.lines("imports.json")))
    except ValueError:
        return _Learnt()
