"""One call of `tr`: choose the tests, run each suite, judge, and remember."""

import asyncio
import math
import time
from contextlib import suppress
from functools import cache

from tar_toolkit.languages import installed
from tar_toolkit.runners import (
    Failure,
    Runners,
    Suite,
    SuiteReport,
    open_job,
    read_source,
    run_command,
)
from tar_toolkit.snapshots import Snapshot, Snapshots
from tar_toolkit.workspace import Tree, Workspace
from tarloop import CannotCheck, Context, Result, TarloopError, ToolError, in_thread
from tarloop.events import Progress

from .blame import Blame, check_space
from .history import Baseline, History
from .moments import Present, head_commit, present
from .narrowing import Narrowing
from .render import render
from .selection import Plan, normalise, plan
from .settings import TrSettings
from .suites import find_suites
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
        data = verdict.report().to_data()
        return Result(status=verdict.status, text=text, data=data, truncated=truncated)

    async def _test(self, ctx: Context, select: list[str], only: str, limit: float) -> Verdict:
        history = self._history
        select = normalise(self._workspace, select, history.load().tests)
        tree = await self._workspace.current()
        suites = await find_suites(ctx, self._settings, tree.files)
        narrowing = Narrowing(ctx, history, suites, tree)
        taking = asyncio.ensure_future(self._snapshot(tree))  # While the tests run, if it can be.
        commit = asyncio.ensure_future(in_thread(lambda: "" if self._in_view else head_commit(ctx)))
        if only == "affected":
            narrowing.snapshot = await taking
        chosen, notes = await narrowing.choose(select, only)
        work = plan(ctx, suites, chosen)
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
            verdict.uncovered = uncovered(ctx, suites, reports, tree.files)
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

    async def _run(
        self, ctx: Context, work: Plan, deadline: float
    ) -> list[tuple[Suite, SuiteReport]]:
        reports, runners = [], ctx.service(Runners)
        for done, (suite, select) in enumerate(work):
            if len(work) > 1:
                await ctx.emit(Progress(text=f"Testing {suite.key}", done=done, total=len(work)))
            try:
                if time.monotonic() >= deadline:
                    raise CannotCheck("Timed out before this project's turn.")
                report = await self._run_suite(suite, select, deadline)
                names = [suite.language] if suite.language else [p.name for p in installed()]
                went_wrong = report.failures or not report.outcomes
                if went_wrong and any(runners.of(n).recover(report) for n in names):
                    report = await self._run_suite(suite, select, deadline)
                check_space(ctx, report)
            except CannotCheck as reason:
                report = SuiteReport(suite.language or "command", gaps=[Failure(str(reason))])
            reports.append((suite, report))
        return reports

    async def _run_suite(self, suite: Suite, select: list[str], deadline: float) -> SuiteReport:
        async with open_job(self._ctx, suite, select, deadline) as job:
            if suite.language:
                report = await self._ctx.service(Runners).of(suite.language).run(job)
            else:
                report = await run_command(job, suite.command or "")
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
        if not chosen:
            memory.files_unknown = any(report.files_unknown for _, report in verdict.reports)
        if snapshot and verdict.status == "pass":
            history.note_green(chosen, snapshot.id)
        if snapshot and verdict.complete and not chosen:
            memory.baseline = Baseline(
                snapshot.id, await narrowing.environments(), here.now, await narrowing.ignored()
            )
        history.save()
