"""The service that keeps the record, and answers from it."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from tarloop import Context, TarloopError, in_thread

from ...files import workspace_key
from ...origin import Origin
from ...snapshots import Snapshot, Snapshots
from ...toolchains import stamp
from ...workspace import Changes, Workspace
from ..records import SuiteReport
from ..suites import Suite
from .reached import Everything, Reached
from .record import FORMAT, KnownSuite, Record
from .sources import Sources
from .surroundings import MAX_IGNORED, environment_of, ignored_stamps
from .updating import move, take_in


@dataclass(frozen=True)
class Affected:
    """The tests that some changes can reach."""

    select: list[str] = field(default_factory=list)
    """Selectors for `tr`. Empty if no test is reached, which is not how `tr` reads that."""
    likely: list[str] = field(default_factory=list)
    """The ids and files that last failed, changed, or themselves ran or read what changed: the
    likeliest to fail first, and among those the quickest."""
    left_out: int = 0
    """How many known tests `select` omits."""
    everything: str | None = None
    """Why all tests must run. `select` then means nothing."""
    seconds: Mapping[str, float] = field(default_factory=dict)
    """How long each known test took. It is 0 where the runner did not tell."""
    whole_seconds: float | None = None
    """How long the last whole run took."""


@dataclass(frozen=True)
class FinishedRun:
    """A call of `tr`, as `Dependencies.keep` takes it."""

    snapshot: Snapshot
    """The files, which did not change while it ran."""
    reports: Sequence[tuple[Suite, list[str], SuiteReport]]
    """Each suite that ran, with its selectors."""
    is_whole: bool
    """Whether every test of the workspace ran."""
    seconds: float
    watched: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Answer:
    """What the differences between a record and some files reach."""

    record: Record
    files: Mapping[str, str]
    ignored: dict[str, str] | None
    reached: Reached


class Dependencies:
    """A service: what each test was seen to depend on. A workspace and its views share it."""

    def __init__(self, ctx: Context) -> None:
        self._origin = ctx.service(Origin)
        key = workspace_key(ctx.service(Workspace).origin)
        self._path = ctx.settings.cache_dir / "tr" / f"{key}-v{FORMAT}"
        self._record: Record | None = None
        self._stamp: tuple[int, ...] = ()
        self._answer: _Answer | None = None
        self._turn = asyncio.Lock()

    async def affected(self, now: Snapshot, since: Snapshot | None = None) -> Affected:
        """The tests to run on `now`, so that all the others would do as they did when last run.

        Args:
            since: Other files, whose differences from `now` are to be tested too.
        """
        async with self._turn:
            if not (record := await in_thread(self._load)):
                return Affected(everything="no complete run of all tests is known")
            reached = (await self._reach(record, now, since)).reached
            gone = record.files.keys() - now.files.keys()
            select: list[str] = []
            left_out, everything = 0, reached.everything
            if not everything:
                try:
                    select, left_out = reached.selectors(gone)
                except Everything as reason:
                    everything = str(reason)
            likely, seconds = reached.likely(now.files), dict(record.seconds)
            return Affected(select, likely, left_out, everything, seconds, record.whole_seconds)

    def snapshot(self) -> Snapshot:
        """The files that a run would test now, in a view too. This blocks.

        Raises:
            CannotCheck: They cannot be stored.
        """
        return self._origin.snapshot or self._origin.context.service(Snapshots).take()

    async def keep(self, run: FinishedRun) -> None:
        """Have a whole run replace the record, or a narrow one bring it up to date.

        `tr` calls this. Nothing is raised: without a record, more tests run.
        """
        if self._origin.is_same_environment:
            async with self._turn:
                with suppress(TarloopError, OSError):
                    await (self._replace(run) if run.is_whole else self._update(run))

    def _load(self) -> Record | None:
        """Another process may have written it."""
        if (present := stamp(self._path)) != self._stamp:
            self._record, self._stamp = Record.load(self._path), present
        return self._record

    def _save(self, record: Record) -> None:
        self._record, self._stamp, self._answer = None, (), None
        record.save(self._path)

    async def _reach(self, record: Record, now: Snapshot, since: Snapshot | None) -> _Answer:
        from .reach import Reach

        outer = self._origin.context
        ignored = await in_thread(lambda: ignored_stamps(outer))
        is_same = record.environment == await environment_of(outer, record.suites)
        is_same &= self._origin.is_same_environment
        last = self._answer
        if (
            last
            and is_same
            and not since
            and last.record is record
            and (last.files, last.ignored) == (now.files, ignored)
        ):
            return last

        def look() -> Reached:
            reach = Reach(Sources(outer), record, now.files)
            reached = reach.reached
            if not any(suite.languages for suite in record.suites):
                reached.everything = "what the tests do was not recorded"
            elif not is_same:
                reached.everything = "the environment has changed"
            elif ignored is None or record.ignored is None:
                many = f"more than {MAX_IGNORED:,} files are ignored"
                reached.everything = f"{many}, and any may have changed"
            else:
                reach.ignored(Changes.between(record.ignored, ignored).paths)
            reach.since(record.files)
            if since and since.files != record.files:
                reach.since(since.files)
            reach.finish()
            return reached

        answer = _Answer(record, now.files, ignored, await in_thread(look))
        if is_same and (not since or since.files == record.files):
            self._answer = answer
        return answer

    async def _replace(self, run: FinishedRun) -> None:
        suites = [_known(suite, report) for suite, _, report in run.reports]
        if not any(suite.languages for suite in suites) and stamp(self._path):
            await self._update(run)  # A record that cost more to make is still good.
            return
        outer = self._origin.context
        environment = await environment_of(outer, suites)

        def make() -> None:
            record = Record(run.snapshot.files, environment, ignored_stamps(outer), suites)
            record.whole_seconds, sources = run.seconds, Sources(outer)
            for number, (_, _, report) in enumerate(run.reports):
                take_in(record, sources, number, report, [], run.watched)
            self._save(record)

        await in_thread(make)

    async def _update(self, run: FinishedRun) -> None:
        if not (record := await in_thread(self._load)):
            return
        numbers = {(suite.name, suite.language): n for n, suite in enumerate(record.suites)}
        reports = [
            (number, select, report)
            for suite, select, report in run.reports
            if (number := numbers.get((suite.name, suite.language))) is not None
        ]
        is_observed = all(
            (report.recording and report.recording.languages) or not record.suites[n].languages
            for n, _, report in reports
        )
        answer = await self._reach(record, run.snapshot, None) if is_observed else None

        def update() -> None:
            self._record, self._stamp = None, ()
            if answer and not answer.reached.everything and _leaves_some(answer.reached):
                sources = Sources(self._origin.context)
                move(record, answer.reached, sources, run.snapshot.files)
                record.ignored = answer.ignored
                for number, select, report in reports:
                    whole = [test for test, suite in record.tests.items() if suite == number]
                    covered = (select or whole) if report.complete else []
                    take_in(record, sources, number, report, covered, run.watched)
                    if report.recording and not report.recording.knows_reads:
                        record.suites[number] = record.suites[number]._replace(knows_reads=False)
            else:  # It stays a record of the earlier files, to which the user may return.
                for _, _, report in reports:
                    record.failing |= report.failures.keys() & record.tests.keys()
            self._save(record)

        await in_thread(update)


def _leaves_some(reached: Reached) -> bool:
    return len(reached.tests) < len(reached.record.tests)


def _known(suite: Suite, report: SuiteReport) -> KnownSuite:
    recording = report.recording
    return KnownSuite(
        suite.name,
        suite.language,
        sorted(recording.languages) if recording else [],
        bool(recording and recording.knows_reads),
        report.files_unknown,
    )
