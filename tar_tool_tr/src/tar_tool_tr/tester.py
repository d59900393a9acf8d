"""One call of `tr`: choose the tests, run each suite, judge, and remember."""

import asyncio
import math
import time
from contextlib import suppress
from functools import cache

from tar_toolkit.snapshots import Snapshot, Snapshots
from tar_toolkit.workspace import Tree, Workspace
from tarloop import CannotCheck, Context, Result, TarloopError, ToolError, in_thread
from tarloop.events import Progress

from .blame import Blame, check_space
from .bytecode import drop_bad_bytecode
from .history import Baseline, History
from .jobs import Job, open_job
from .moments import Present, head_commit, present
from .narrowing import Narrowing
from .records import Failure, Report
from .render import render
from .selection import Plan, normalise, plan
from .settings import TrSettings
from .sources import read_source
from .suites import Suite, find_suites, still_hold
from .uncovered import uncovered
from .verdict import Verdict


class Tester:
    """The service behind `tr`. Calls take turns, as tests often share files and databases."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._settings = ctx.settings.section(TrSettings)
        self._workspace = workspace = ctx.service(Workspace)
        self._in_view = workspace.origin != workspace.root
        folder = None if self._in_view else ctx.settings.state_dir / "tr"
        self._history = History(folder, workspace.root)
        self._tree: Tree | None = None
        self._suites: list[Suite] = []
        self._turn = asyncio.Lock()

    async def test(
        self, ctx: Context, select: list[str], only: str, timeout_s: float | None
    ) -> Result:
        if timeout_s is not None and not 0 < timeout_s < math.inf:
            raise ToolError("timeout_s must be a number of seconds above 0.")
        async with self._turn:
            started = time.monotonic()
            verdict = await self._test(ctx, select, only, timeout_s or ctx.settings.tool_timeout_s)
        verdict.seconds = time.monotonic() - started
        text, truncated = render(verdict)
        return Result(status=verdict.status, text=text, data=verdict.data(), truncated=truncated)

    async def _test(self, ctx: Context, select: list[str], only: str, limit: float) -> Verdict:
        history = self._history
        select = normalise(self._workspace, select, history.load().tests)
        tree = await self._workspace.current()
        if not (self._tree and still_hold(self._suites, self._tree, tree)):
            self._suites = await find_suites(ctx, self._settings, tree.files)
        self._tree, suites = tree, self._suites
        narrowing = Narrowing(ctx, history, suites, tree)
        taking = asyncio.ensure_future(self._snapshot(tree))  # While the tests run, if it can be.
        commit = asyncio.ensure_future(in_thread(lambda: "" if self._in_view else head_commit(ctx)))
        if only == "affected":
            narrowing.snapshot = await taking
        chosen, notes = await narrowing.choose(select, only)
        work = plan(self._workspace, suites, chosen)
        if not suites:
            notes.append(
                "Found no tests. For another runner, set `command` under [tr] in tarloop.toml."
            )
        reports = await self._run(ctx, work, time.monotonic() + limit)
        narrowing.snapshot = await taking
        lines = cache(lambda path: read_source(ctx, path).split("\n"))
        verdict = Verdict(
            reports,
            select,
            only if chosen != select else "all",
            narrowed=bool(chosen),
            blame=Blame(ctx, lines),
            line_at=lambda path, line: "".join(lines(path)[line - 1 : line]).strip(),
            notes=notes,
        )
        if verdict.counts["skipped"]:
            from .skips import sandbox_skips

            ran = [report for _, report in reports]
            verdict.sandbox_skips = await in_thread(lambda: sandbox_skips(ctx, ran, tree.files))
        if not chosen:
            verdict.uncovered = uncovered(ctx, suites, reports)
        if not self._in_view:
            here = present(ctx, narrowing.snapshot, await commit)
            await self._remember(verdict, chosen, narrowing, here)
        return verdict

    async def _snapshot(self, tree: Tree) -> Snapshot | None:
        if not self._in_view:
            with suppress(TarloopError, OSError):  # The tests can run without one.
                snapshot = await in_thread(self._ctx.service(Snapshots).take)
                return snapshot if not tree.changes_since(snapshot.tree) else None
        return None

    async def _run(self, ctx: Context, work: Plan, deadline: float) -> list[tuple[Suite, Report]]:
        reports = []
        for done, (suite, select) in enumerate(work):
            if len(work) > 1:
                await ctx.emit(Progress(text=f"Testing {suite.key}", done=done, total=len(work)))
            try:
                if time.monotonic() >= deadline:
                    raise CannotCheck("Timed out before this project's turn.")
                report = await self._run_suite(suite, select, deadline)
                if drop_bad_bytecode(ctx, report):
                    report = await self._run_suite(suite, select, deadline)
                check_space(ctx, report)
            except CannotCheck as reason:
                report = Report(suite.language or "command", gaps=[Failure(str(reason))])
            reports.append((suite, report))
        return reports

    async def _run_suite(self, suite: Suite, select: list[str], deadline: float) -> Report:
        with open_job(self._ctx, suite, select, deadline) as job:
            report = await _run_job(job)
        report.written = job.written
        return report

    async def _remember(
        self, verdict: Verdict, chosen: list[str], narrowing: Narrowing, here: Present
    ) -> None:
        history, snapshot = self._history, narrowing.snapshot
        memory = history.load()
        verdict.ages = {test: history.age(test, here) for test in verdict.failures}
        if verdict.status == "fail" and (green := history.green_for([*verdict.failures])):
            verdict.changed = narrowing.changed_since(green.snapshot)
        history.note(verdict.outcomes, chosen if verdict.complete else None, here)
        if verdict.problems or not chosen:
            memory.broken = not all(r.ended and not r.problems for _, r in verdict.reports)
        if snapshot and verdict.status == "pass":
            history.note_green(chosen, snapshot.id)
        if snapshot and verdict.complete and not chosen:
            memory.baseline = Baseline(
                snapshot.id, await narrowing.environments(), here.now, await narrowing.ignored()
            )
        history.save()


async def _run_job(job: Job) -> Report:
    """Each runner's module is imported when needed, which a one-shot call feels."""
    if job.suite.command:
        from . import command

        return await command.run(job, job.suite.command)
    if job.suite.language == "go":
        from . import go

        return await go.run(job)
    if job.suite.language == "node":
        from . import node

        return await node.run(job)
    from . import python

    return await python.run(job)
