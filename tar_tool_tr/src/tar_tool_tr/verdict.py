"""Judges the reports of a call, and gives the result's data."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from tar_toolkit.runners import (
    Age,
    FailedTest,
    Failure,
    Outcome,
    ProjectRun,
    Scope,
    Suite,
    SuiteReport,
    TestReport,
    Uncovered,
    file_of,
    selectors,
    within,
)
from tarloop import Status


@dataclass
class Verdict:
    reports: list[tuple[Suite, SuiteReport]]
    select: list[str]
    only: str
    narrowed: bool
    blame: Callable[[Failure], str | None]
    line_at: Callable[[str, int], str]
    seconds: float = 0
    notes: list[str] = field(default_factory=list)
    ages: dict[str, Age | None] = field(default_factory=dict)
    uncovered: list[Uncovered] = field(default_factory=list)
    sandbox_skips: dict[str, str] = field(default_factory=dict)
    """The grant that each test lacks that only the sandbox made skip."""
    changed: list[str] | None = None
    """The files changed since the last green run."""
    left_out: int = 0
    """How many tests no change reaches."""

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        merged = SuiteReport("")
        for _, report in self.reports:
            for test, outcome in report.outcomes.items():
                merged.record(test, outcome)
        return merged.outcomes

    @cached_property
    def counts(self) -> Counter[Outcome]:
        return Counter(self.outcomes.values())

    @cached_property
    def failures(self) -> dict[str, Failure]:
        return {test: f for _, report in self.reports for test, f in report.failures.items()}

    @cached_property
    def problems(self) -> list[Failure]:
        return [problem for _, report in self.reports for problem in report.problems]

    @cached_property
    def unmatched(self) -> list[str]:
        if self.only != "all" or not self.select or not all(r.complete for _, r in self.reports):
            return []
        found = {selector for test in self.outcomes for selector in selectors(test)}
        for suite, report in self.reports:
            if report.files_unknown:
                found.update(s for s in self.select if "::" not in s and within(s, suite.name))
        # A file that could not be collected, or skipped itself, says nothing of the tests in it.
        return [s for s in self.select if s not in found and file_of(s) not in self.outcomes]

    @cached_property
    def grants(self) -> list[str | None]:
        """For each failure and problem, the grant that it lacks if the sandbox caused it."""
        return list(map(self.blame, (*self.problems, *self.failures.values())))

    @cached_property
    def idle(self) -> list[Suite]:
        """The suites that were run in full and have no passing test."""
        return [
            suite
            for suite, report in self.reports
            if not self.narrowed
            and report.complete
            and (suite.files or suite.command or report.outcomes)
            and not report.failures
            and {"passed", "flaky"}.isdisjoint(report.outcomes.values())
        ]

    @cached_property
    def complete(self) -> bool:
        return bool(self.reports) and all(report.complete for _, report in self.reports)

    @cached_property
    def status(self) -> Status:
        if self.grants:
            return "unknown" if all(self.grants) else "fail"
        passed = self.counts["passed"] or self.counts["flaky"]
        proven = passed and self.complete and not self.unmatched and not self.idle
        return "pass" if proven and not self.sandbox_skips else "unknown"

    def report(self) -> TestReport:
        reports = [report for _, report in self.reports]
        return TestReport(
            scope=Scope(self.select, self.only, self.narrowed),
            complete=self.complete,
            outcomes=self.outcomes,
            projects=[_project(suite, report) for suite, report in self.reports],
            failures=[self._failure(test, failure) for test, failure in self.failures.items()],
            exit_code_only=[test for report in reports for test in report.exit_code_only],
            uncovered=self.uncovered,
            written=sorted({path for report in reports for path in report.written}),
            left_out=self.left_out,
            unmatched=self.unmatched,
            changed_since_green=self.changed,
            grants=sorted({grant for grant in self.grants if grant}),
            sandbox_skips=self.sandbox_skips,
        )

    def _failure(self, test: str, failure: Failure) -> FailedTest:
        frames = failure.frames
        return FailedTest(
            id=test,
            message=failure.message,
            place="{}:{}".format(*frames[-1]) if frames else None,
            assertion=self.line_at(*frames[-1]) if frames else None,
            expected=failure.expected,
            actual=failure.actual,
            age=self.ages.get(test),
        )


def _project(suite: Suite, report: SuiteReport) -> ProjectRun:
    return ProjectRun(
        root=suite.name,
        language=suite.language,
        runner=report.runner,
        environment=report.environment,
        complete=report.complete,
        problems=[cause.message for cause in (*report.problems, *report.gaps)],
        exit_code=report.exit_code,
        timed_out=report.timed_out,
        running=list(report.running),
        deselected=len(report.deselected),
    )
