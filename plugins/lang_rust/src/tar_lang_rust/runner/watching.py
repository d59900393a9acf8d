"""A run with a `Watch`. Probes never decide an outcome: what fails with them is run without."""

from dataclasses import replace

from tar_toolkit.runners import (
    PASSING,
    Job,
    Recording,
    RunRequest,
    SuiteReport,
    Watch,
    open_job,
)
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.workspace import Workspace
from tarloop import in_thread

from ..toolchain import Rust
from .attempts import Attempt, attempt
from .footprints import recording_of
from .layout import Layouts
from .recorder import Recorder
from .selection import commands_for


class WatchedRun:
    """Runs a job's tests and records them."""

    def __init__(self, job: Job, watch: Watch, rust: Rust, layouts: Layouts) -> None:
        self._job, self._watch, self._rust, self._layouts = job, watch, rust, layouts
        self._deadline = job.deadline

    async def run(self) -> tuple[SuiteReport, Recording]:
        """The settled report, and what was seen. Raises `CannotCheck` as `attempt` does."""
        job, recorder = self._job, await self._recorder()
        done = await self._build_and_run(recorder)
        report = done.report
        if recorder.sources and done.has_built and (report.failures or report.problems):
            report = await self._confirm(report, recorder)
        if not done.has_built or report.timed_out or (job.fail_fast and report.failures):
            recorder.give_up("The tests did not run to their end.")
        has_several = len({one.manifest for one, _ in done.built}) > 1
        late = replace(job, deadline=self._deadline)
        layout = await self._layouts.of(late, self._rust) if has_several else None
        return report, await in_thread(lambda: recording_of(job, done, layout, recorder))

    async def _build_and_run(self, recorder: Recorder) -> Attempt:
        """Take the probes out of each source that does not build, and in the end out of all."""
        while True:
            done = await self._attempt(self._job.select, recorder.sources)
            errors = done.report.failures
            if done.has_built or not errors or not recorder.sources:
                return done
            message = next(iter(errors.values())).message.partition("\n")[0]
            at_fault = errors.keys() & recorder.sources.keys() or set(recorder.sources)
            recorder.remove(at_fault, f"It does not build with probes in it: {message}")

    async def _recorder(self) -> Recorder:
        job = self._job
        workspace = job.ctx.service(Workspace)
        paths = [path for path in self._watch.files if path.endswith(".rs")]
        # Without overlays, what is put on a view's layer stays in the view.
        can_put = workspace.root == workspace.origin or await job.ctx.service(Sandbox).can_overlay()
        if can_put and not self._watch.is_optional:
            return await in_thread(lambda: Recorder.prepare(job, paths))
        recorder = Recorder.prepare(job, ())
        recorder.unmeasured = dict.fromkeys(paths, "Its lines were not recorded in this run.")
        return recorder

    async def _confirm(self, probed: SuiteReport, recorder: Recorder) -> SuiteReport:
        """A test can notice probes: it may read a source, or count columns or allocations."""
        job, failing = self._job, list(probed.failures)
        is_partly = not (probed.problems or job.fail_fast) and all("::" in t for t in failing)
        plain = (await self._attempt(failing if is_partly else job.select, {})).report
        if plain.timed_out and is_partly:
            probed.gaps += plain.gaps
            probed.timed_out = True
        cured = [test for test in failing if plain.outcomes.get(test) in PASSING]
        report = probed if is_partly else plain
        for test in failing if is_partly else ():
            if test in plain.failures:
                report.failures[test] = plain.failures[test]
            elif test in cured:
                del report.failures[test]
                report.outcomes[test] = "passed"
        if is_partly and not report.failures:
            report.exit_code = plain.exit_code
        again = (await self._attempt(cured, recorder.sources)).report.outcomes if cured else {}
        flaky = [test for test in cured if again.get(test) in PASSING]
        report.outcomes |= dict.fromkeys(flaky, "flaky")
        if set(failing) - plain.failures.keys() - set(flaky) or probed.problems != plain.problems:
            recorder.give_up("The tests behave differently with probes in it.")
        return report

    async def _attempt(self, select: list[str], probed: dict[str, bytes]) -> Attempt:
        """Each has a layer of its own, on which no earlier one has left anything."""
        outer = self._job
        request = RunRequest(self._watch, {**outer.replaced, **probed}, outer.fail_fast)
        async with open_job(outer.ctx, outer.suite, select, self._deadline, request) as job:
            commands = await commands_for(job, self._rust, self._layouts)
            done = await attempt(job, self._rust, commands, forgives_lints=bool(outer.replaced))
        outer.written.update(job.written)
        self._deadline += done.waited_s
        return done
