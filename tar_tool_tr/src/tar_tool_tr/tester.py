"""One call of `tr`: choose the tests, run each suite, judge, and remember."""

import asyncio
import math
import time
from collections.abc import Awaitable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache

from tar_toolkit.languages import installed
from tar_toolkit.runners import (
    Affected,
    Dependencies,
    Failure,
    FinishedRun,
    Footprint,
    Job,
    Recording,
    Runners,
    RunRequest,
    Suite,
    SuiteReport,
    Watch,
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
from .narrowing import Choice, affected_tests, failed_tests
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
        self, ctx: Context, select: list[str], only: str, timeout_s: float | None, verbose: bool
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
            verdict = await self._test(ctx, select, only, limit, request, verbose)
        verdict.seconds = time.monotonic() - started
        text, truncated = render(verdict, verbose)
        data = verdict.report().to_data()
        return Result(status=verdict.status, text=text, data=data, truncated=truncated)

    async def _test(
        self,
        ctx: Context,
        select: list[str],
        only: str,
        limit: float,
        request: RunRequest,
        verbose: bool,
    ) -> Verdict:
        history, is_remembered = self._history, not (self._in_view or request.is_aside)
        select = normalise(self._workspace, select, history.load().tests)
        tree = await self._workspace.current()
        suites = await find_suites(ctx, self._settings, tree.files)
        is_kept = not (request.is_aside or request.files)
        # Both while the tests run, if they can be.
        taking = asyncio.ensure_future(self._snapshot(tree, is_kept or only == "affected"))
        commit = asyncio.ensure_future(in_thread(lambda: head_commit(ctx) if is_remembered else ""))
        choice = Choice(select)
        if only == "affected":
            choice = affected_tests(await self._affected(taking), select)
        elif only == "failed":
            choice = failed_tests(ctx, history, suites, tree, select)
        chosen, notes = choice.select, list(choice.notes)
        work = [] if choice.is_nothing else plan(ctx, suites, chosen)
        if not suites:
            notes.append(
                "Found no tests. For another runner, set `command` under [tr] in tarloop.toml."
            )
        watch = request.watch or (Watch(is_optional=only != "affected") if is_kept else None)
        asked = replace(request, watch=watch, is_verbose=verbose)
        running = self._run(ctx, work, time.monotonic() + limit, asked)
        started = time.monotonic()
        if is_kept and chosen and only != "affected":  # To keep the run, this has to be known.
            reports, _ = await asyncio.gather(running, self._affected(taking))
        else:
            reports = await running
        seconds, snapshot = time.monotonic() - started, await taking
        if request.watch:
            request.recording = _joined(reports)
        lines = cache(lambda path: read_source(ctx, path).split("\n"))
        verdict = Verdict(
            reports,
            select,
            only if choice.is_narrowed else "all",
            narrowed=bool(chosen) or choice.is_nothing,
            blame=Blame(ctx, lines),
            line_at=lambda path, line: "".join(lines(path)[line - 1 : line]).strip(),
            notes=notes,
            left_out=choice.left_out,
        )
        if choice.is_nothing:
            await commit
            return verdict
        if verdict.counts["skipped"]:
            from .skips import sandbox_skips

            ran = [report for _, report in reports]
            verdict.sandbox_skips = await in_thread(lambda: sandbox_skips(ctx, ran, tree.files))
        if not chosen:
            verdict.uncovered = uncovered(ctx, suites, reports, tree.files)
        if is_remembered:
            self._remember(verdict, chosen, snapshot, present(ctx, snapshot, await commit))
        if is_kept and snapshot and not (await self._workspace.current()).changes_since(tree):
            is_cut = len(reports) < len(work) or (request.fail_fast and bool(verdict.failures))
            is_whole = verdict.complete and not (chosen or is_cut)
            done = [(s, its, report) for (s, its), (_, report) in zip(work, reports, strict=False)]
            watched = watch.files if watch else frozenset()
            run = FinishedRun(snapshot, done, is_whole, seconds, watched)
            await self._ctx.service(Dependencies).keep(run)
        return verdict

    async def _snapshot(self, tree: Tree, is_wanted: bool) -> Snapshot | None:
        if is_wanted:
            with suppress(TarloopError, OSError):  # The tests can run without one.
                snapshot = await in_thread(self._ctx.service(Dependencies).snapshot)
                return snapshot if self._in_view or not tree.changes_since(snapshot.tree) else None
        return None

    async def _affected(self, taking: Awaitable[Snapshot | None]) -> Affected:
        if snapshot := await taking:
            return await self._ctx.service(Dependencies).affected(snapshot)
        return Affected(everything="it is not known which files have changed")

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

    def _remember(
        self, verdict: Verdict, chosen: list[str], snapshot: Snapshot | None, here: Present
    ) -> None:
        history = self._history
        memory = history.load()
        verdict.ages = {test: history.age(test, here) for test in verdict.failures}
        green = history.green_for([*verdict.failures]) if verdict.status == "fail" else None
        if snapshot and green:
            with suppress(TarloopError, OSError):
                older = self._ctx.service(Snapshots).load(green.snapshot)
                verdict.changed = snapshot.changes_since(older).paths
        history.note(verdict.outcomes, chosen if verdict.complete else None, here)
        if verdict.problems or not chosen:
            memory.broken = not all(r.ended and not r.problems for _, r in verdict.reports)
        if snapshot and verdict.status == "pass":
            history.note_green(chosen, snapshot.id)
        if snapshot and verdict.complete and not chosen:
            memory.baseline = Baseline(here.now)
        history.save()


def _joined(reports: list[tuple[Suite, SuiteReport]]) -> Recording:
    joined = Recording()
    for _, report in reports:
        joined.add(report.recording or Recording(knows_reads=False))
    return joined
