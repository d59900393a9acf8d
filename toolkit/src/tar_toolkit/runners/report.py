"""The typed form of the data that `tr` returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from .ids import file_of
from .records import Outcome, Uncovered

Age = Literal["new", "still", "old"]


@dataclass(frozen=True)
class Scope:
    """What a call asked for."""

    select: list[str] = field(default_factory=list)
    only: str = "all"
    narrowed: bool = False
    """Whether fewer than all tests were chosen."""


@dataclass(frozen=True)
class FailedTest:
    """Why a test failed."""

    id: str
    message: str = ""
    place: str | None = None
    """`path:line` of the deepest frame in the project's code."""
    assertion: str | None = None
    """The source at that place."""
    expected: str | None = None
    actual: str | None = None
    age: Age | None = None


@dataclass(frozen=True)
class ProjectRun:
    """How the run of one project's tests went."""

    root: str
    language: str | None = None
    """The pack's name. None for a command, which may test any language."""
    runner: str = ""
    environment: str = ""
    complete: bool = False
    problems: list[str] = field(default_factory=list)
    """Why it failed as a whole, or proves less than it should."""
    exit_code: int | None = None
    timed_out: bool = False
    running: list[str] = field(default_factory=list)
    """The tests or files that were running when the time ran out."""
    deselected: int = 0


@dataclass(frozen=True)
class TestReport:
    """All that one call of `tr` found."""

    __test__ = False  # A test runner must not take it for a test by its name.

    scope: Scope = field(default_factory=Scope)
    complete: bool = False
    """Whether every runner finished, and ran all that it collected."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    """By each test's id."""
    projects: list[ProjectRun] = field(default_factory=list)
    failures: list[FailedTest] = field(default_factory=list)
    exit_code_only: list[str] = field(default_factory=list)
    """The ids that stand for a whole command, of which only the exit code is known."""
    uncovered: list[Uncovered] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    """The files that the run made, changed or removed on its private layer."""
    unmatched: list[str] = field(default_factory=list)
    """The selectors without a test."""
    changed_since_green: list[str] | None = None
    grants: list[str] = field(default_factory=list)
    """A sentence for each thing that failing tests lack in the sandbox."""
    sandbox_skips: dict[str, str] = field(default_factory=dict)
    """The tests that only the sandbox made skip, each with the grant that it lacks."""
    left_out: int = 0
    """How many tests `only: affected` did not run, since no change reaches them."""

    @property
    def counts(self) -> Counter[Outcome]:
        """The number of tests with each outcome."""
        return Counter(self.outcomes.values())

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> TestReport | None:
        """Read the `data` of a result of `tr`. None if it holds no report, as after an error."""
        if not {"tests", "projects", "failures", "complete"} <= data.keys():
            return None
        try:
            outcomes = {test["id"]: test["outcome"] for test in data["tests"]}
            skips = {skip["test"]: skip["grant"] for skip in data.get("sandbox_skips", ())}
            return _adapter().validate_python(
                {**data, "outcomes": outcomes, "sandbox_skips": skips}
            )
        except KeyError, TypeError, ValueError:  # Another plugin may answer for `tr`.
            return None

    def to_data(self) -> dict[str, Any]:
        """The report as JSON values, under the keys that the page on `tr` lists."""
        return {
            "scope": asdict(self.scope),
            "complete": self.complete,
            "counts": self.counts,
            "tests": [
                {"id": test, "file": file_of(test), "outcome": outcome}
                for test, outcome in self.outcomes.items()
            ],
            "projects": [asdict(project) for project in self.projects],
            "failures": [asdict(failure) for failure in self.failures],
            "exit_code_only": self.exit_code_only,
            "uncovered": [asdict(left) for left in self.uncovered],
            "written": self.written,
            "left_out": self.left_out,
            "unmatched": self.unmatched,
            "changed_since_green": self.changed_since_green,
            "grants": self.grants,
            "sandbox_skips": [{"test": t, "grant": g} for t, g in self.sandbox_skips.items()],
        }


@cache
def _adapter() -> TypeAdapter[TestReport]:
    return TypeAdapter(TestReport)
