"""One run of the tests, as the judge needs it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tar_toolkit.conventions import Conventions
from tar_toolkit.languages import language_of
from tar_toolkit.runners import Recording, TestReport, Uncovered, file_of
from tarloop import Result

from . import names
from .packs import conventions_classes

SKIPPED = ("skipped", "xfailed")


@dataclass(frozen=True)
class Results:
    outcomes: dict[str, str] = field(default_factory=dict)
    causes: dict[str, str] = field(default_factory=dict)
    """Where and why each failing test failed."""
    problems: list[str] = field(default_factory=list)
    """Why the run proves less than it should."""
    crashed: bool = False
    """Whether the run failed as a whole, and not in one test."""
    blocked: bool = False
    """Whether the sandbox caused its failures."""
    sandbox_skips: dict[str, str] = field(default_factory=dict)
    """The tests that were skipped only because of the sandbox, each with the grant it lacks."""
    runners: list[str] = field(default_factory=list)
    has_commands: bool = False
    """Whether a suite ran by a command of the project's, and not by a pack's runner."""
    written: list[str] = field(default_factory=list)
    """The files that the tests made, changed or removed on their private layer."""
    uncovered: list[Uncovered] = field(default_factory=list)
    deselected: int = 0
    roots: list[str] = field(default_factory=list)
    """Of the projects that were run."""
    idle: list[str] = field(default_factory=list)
    """Those in which tests were found and all were skipped."""
    exit_code_only: list[str] = field(default_factory=list)
    """The tests that each stand for a whole command, which gave nothing but its exit code."""
    timed_out: bool = False
    running: list[str] = field(default_factory=list)
    """The tests or files that were running when the time ran out."""
    seconds: float = 0
    circumstances: str = ""
    """See `Bench.circumstances`."""
    is_whole: bool = False
    """Whether all the tests that the check is about were asked for."""
    recording: Recording | None = None
    watched: frozenset[str] = frozenset()
    """For a run of the model's own: the sources whose every executed line is in the recording."""

    @classmethod
    def of(cls, result: Result, root: Path) -> Results:
        """Read a result of `tr`. Its texts lose the folder in which it ran."""
        if not (report := TestReport.from_data(result.data)):
            return cls(problems=[result.text])

        def placeless(text: str) -> str:
            return text.replace(f"{root}/", "")

        projects = report.projects
        outcomes: dict[str, str] = {placeless(test): how for test, how in report.outcomes.items()}
        problems = [problem for project in projects for problem in project.problems]
        if projects and not report.complete and not problems:
            problems.append("Some tests did not run.")
        if crashed := result.status == "fail" and not report.failures:
            problems = [result.text.partition("\n")[2] or result.text]  # With the runner's output.
        roots = list(dict.fromkeys(project.root for project in projects))
        return cls(
            outcomes,
            {
                placeless(one.id): placeless(
                    ": ".join(filter(None, (one.place, one.message.strip()[:400])))
                )
                for one in report.failures
            },
            [*report.grants, *dict.fromkeys(map(placeless, problems))],
            crashed=crashed,
            blocked=result.status == "unknown" and bool(report.grants),
            sandbox_skips={placeless(test): grant for test, grant in report.sandbox_skips.items()},
            runners=sorted({project.runner for project in projects if project.runner}),
            has_commands=any(project.language is None for project in projects),
            uncovered=report.uncovered,
            deselected=sum(project.deselected for project in projects),
            written=report.written,
            roots=roots,
            idle=_idle(roots, outcomes),
            exit_code_only=report.exit_code_only,
            timed_out=any(project.timed_out for project in projects),
            running=[placeless(test) for project in projects for test in project.running],
        )

    def having(self, *outcomes: str) -> list[str]:
        return [test for test, outcome in self.outcomes.items() if outcome in outcomes]

    def explain(self, tests: Iterable[str]) -> list[str]:
        causes = ((test, self.causes.get(test, "failed")) for test in tests)
        return [
            why if why.startswith(f"{test}:") or test == "." else f"{test}: {why}"
            for test, why in causes
        ]

    def left_out(self, *kinds: str) -> list[str]:
        return list(dict.fromkeys(one.path for one in self.uncovered if one.kind in kinds))

    @property
    def ran(self) -> bool:
        """Whether it tells what the tests are, if only that there are none or that they crash."""
        return bool(self.outcomes) or self.crashed or bool(self.running) or not self.problems

    def outcome_for(self, test: str) -> str | None:
        """A test's outcome, or else that of its file or package, if that could not be loaded."""
        if test in self.outcomes:
            return self.outcomes[test]
        holders = (holder for holder in self._wholes if names.within(test, holder))
        return next((self.outcomes[holder] for holder in holders), None)

    @cached_property
    def _wholes(self) -> list[str]:
        return [test for test in self.outcomes if "::" not in test]

    @cached_property
    def by_file(self) -> dict[str, list[str]]:
        """The ids of each file's tests."""
        found: dict[str, list[str]] = {}
        for test in self.outcomes:
            found.setdefault(file_of(test), []).append(test)
        return found

    @cached_property
    def files(self) -> set[str]:
        return set(self.by_file)

    def plus(self, later: Results) -> Results:
        """Return these results together with those of other tests on the same files."""
        return replace(
            self,
            outcomes=self.outcomes | later.outcomes,
            causes=self.causes | later.causes,
            problems=list(dict.fromkeys((*self.problems, *later.problems))),
            crashed=self.crashed or later.crashed,
            blocked=self.blocked or later.blocked,
            sandbox_skips=self.sandbox_skips | later.sandbox_skips,
            written=[*self.written, *later.written],
            exit_code_only=[*self.exit_code_only, *later.exit_code_only],
            timed_out=self.timed_out or later.timed_out,
            running=[*self.running, *later.running],
            seconds=self.seconds + later.seconds,
        )

    def as_whole(self) -> Results:
        """Return the same results, as those of all the tests."""
        return replace(self, is_whole=True)

    def without_recording(self) -> Results:
        """Return the part that is worth storing."""
        return replace(self, recording=None)

    def summary(self) -> str:
        counts = Counter(self.outcomes.values())
        text = ", ".join(f"{n:,} {outcome.replace('_', ' ')}" for outcome, n in counts.items())
        return (text or "none ran") + (f" ({', '.join(self.runners)})" if self.runners else "")


def function_of(test: str) -> str:
    """A test's id without its case."""
    file, separator, name = test.partition("::")
    pack = language_of(file)
    mark = (conventions_classes()[pack] if pack else Conventions).case_mark
    return file + separator + (name.partition(mark)[0] if mark else name)


def _idle(roots: list[str], outcomes: dict[str, str]) -> list[str]:
    """The projects whose own tests were all skipped."""
    seen: dict[str, set[str]] = {}
    for file, outcome in {(file_of(test), outcome) for test, outcome in outcomes.items()}:
        holders = (name for name in roots if names.within(file, name))
        inmost = max(holders, key=lambda name: len(name) * (name != "."), default=".")
        seen.setdefault(inmost, set()).add(outcome)
    return sorted(root for root, found in seen.items() if found <= set(SKIPPED))
