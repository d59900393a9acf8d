"""One call of `tr`: choose the tests, run each suite, judge, and remember."""

import asyncio
import math
import time
from contextlib import nullcontext, suppress
from functools import cache

from tar_toolkit.languages import installed
from tar_toolkit.runners import (
    Failure,
    Footprint,
    Job,
    Recording,
    Runners,
    RunRequest,
    Suite,
    SuiteReport,
    file_of,
    open_job,
    read_source,
    run_command,
)
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.snapshots import Snapshot, Snapshots
from tar_toolkit.toolchains import Toolchains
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
        request, limit = (
            RunRequest.current() or RunRequest(),
            timeout_s or ctx.settings.tool_timeout_s,
        )
        is_apart = request.is_aside and await ctx.service(Sandbox).is_isolated()
        async with nullcontext() if is_apart else self._turn:
            started = time.monotonic()
            verdict = await self._test(ctx, select, only, limit, request)
        verdict.seconds = time.monotonic() - started
        text, truncated = render(verdict)
        data = verdict.report().to_data()
        return Result(status=verdict.status, text=text, data=data, truncated=truncated)

    async def _test(
        self, ctx: Context, select: list[str], only: str, limit: float, request: RunRequest
    ) -> Verdict:
        history, is_remembered = self._history, not (self._in_view or request.is_aside)
        select = normalise(self._workspace, select, history.load().tests)
        tree = await self._workspace.current()
        suites = await find_suites(ctx, self._settings, tree.files)
        narrowing = Narrowing(ctx, history, suites, tree)
        # Both while the tests run, if they can be.
        taking = asyncio.ensure_future(self._snapshot(tree if is_remembered else None))
        commit = asyncio.ensure_future(in_thread(lambda: head_commit(ctx) if is_remembered else ""))
        if only == "affected":
            narrowing.snapshot = await taking
        chosen, notes = await narrowing.choose(select, only)
        work = plan(ctx, suites, chosen)
        if not suites:
            notes.append(
                "Found no tests. For another runner, set `command` under [tr] in tarloop.toml."
            )
        reports = await self._run(ctx, work, time.monotonic() + limit, request)
        if request.watch:
            request.recording = _joined(reports)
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
        if is_remembered:
            here = present(ctx, narrowing.snapshot, await commit)
            await self._remember(verdict, chosen, narrowing, here)
        return verdict

    async def _snapshot(self, tree: Tree | None) -> Snapshot | None:
        if tree:
            with suppress(TarloopError, OSError):  # The tests can run without one.
                snapshot = await in_thread(self._ctx.service(Snapshots).take)
                return snapshot if not tree.changes_since(snapshot.tree) else None
        return None

    async def _run(
        self, ctx: Context, work: Plan, deadline: float, request: RunRequest
    ) -> list[tuple[Suite, SuiteReport]]:
        reports, runners = [], ctx.service(Runners)
        for done, (suite, select) in enumerate(work):
            if len(work) > 1:
                await ctx.emit(Progress(text=f"Testing {suite.key}", done=done, total=len(work)))
            try:
                if time.monotonic() >= deadline:
                    raise CannotCheck("Timed out before this project's turn.")
                report = await self._run_suite(suite, select, deadline, request)
                names = [suite.language] if suite.language else [p.name for p in installed()]
                went_wrong = report.failures or not report.outcomes
                if went_wrong and any(runners.of(n).recover(report) for n in names):
                    report = await self._run_suite(suite, select, deadline, request)
                check_space(ctx, report)
            except CannotCheck as reason:
                report = SuiteReport(suite.language or "command", gaps=[Failure(str(reason))])
            reports.append((suite, report))
            if request.fail_fast and report.failures:
                break
        return reports

    async def _run_suite(
        self, suite: Suite, select: list[str], deadline: float, request: RunRequest
    ) -> SuiteReport:
        async with open_job(self._ctx, suite, select, deadline, request) as job:
            if suite.language:
                report = await self._ctx.service(Runners).of(suite.language).run(job)
            else:
                report = await run_command(job, suite.command or "")
            if job.watch:
                report.recording = await self._read_recording(job, report)
        report.written = job.written
        return report

    async def _read_recording(self, job: Job, report: SuiteReport) -> Recording:
        """That of the suite's pack, or for a command those of all that it may have started."""
        runners, toolchains = self._ctx.service(Runners), self._ctx.service(Toolchains)
        present = [pack.name for pack in installed() if toolchains.projects(pack.name)]
        joined = Recording()
        for name in [job.suite.language] if job.suite.language else present:
            if recording := await runners.of(name).read_recording(job, report):
                joined.add(recording)
        if not joined.languages:
            joined.footprints.append(Footprint(is_partial=True))
            joined.knows_reads = False
        files = list(dict.fromkeys(map(file_of, report.outcomes)))
        for footprint in joined.footprints:
            footprint.tests = footprint.tests or files
        return joined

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


def _joined(reports: list[tuple[Suite, SuiteReport]]) -> Recording:
    joined = Recording()
    for _, report in reports:
        joined.add(report.recording or Recording(knows_reads=False))
    return joined
