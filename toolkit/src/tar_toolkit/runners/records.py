"""What a run of one project's tests found, whatever the runner."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from .footprints import Recording
from .ids import selectors

Outcome = Literal["error", "failed", "flaky", "passed", "xfailed", "skipped", "not_run"]
FAILING = ("error", "failed")
PASSING = ("passed", "flaky")
MAX_MESSAGE = 4000
_CANNOT_START = (126, 127)
"""The shell's exit codes for a program that is missing or cannot be executed."""
# How the shell, `env` and make say so. A wrapper often puts its own exit code in their place.
_NO_PROGRAM = re.compile(
    r"^(\S+: (line )?\d+: (exec: )?\S+: (command )?not found|\S*env: \S+: No such file or directory"
    r"|g?make\S*: (\S+: No such file or directory|\*\*\* \[.*\] Error 12[67]"
    r"|\*\*\* No rule to make target \S+\.  Stop\.|\*\*\* No targets.*))$",
    re.M,
)
# A test may be reported several times, by phase or subtest. The report that comes first here holds.
_RANK = {"failed": 0, "error": 0, "flaky": 1, "passed": 2, "xfailed": 3, "skipped": 4, "not_run": 5}


@dataclass(frozen=True)
class Failure:
    """Why a test failed or was skipped, or what is wrong with a run."""

    message: str = ""
    frames: tuple[tuple[str, int], ...] = ()
    """Paths and lines in the project's code, the deepest last."""
    expected: str | None = None
    actual: str | None = None
    output: str = ""
    phase: str = ""
    """Where it happened if not in the test itself, such as collection or teardown."""
    details: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """What only a verbose call shows, such as local values: headings, each with its items."""


@dataclass(frozen=True)
class Uncovered:
    """Something that a full run left out."""

    kind: Literal["file", "tests", "project", "step", "deselected"]
    path: str
    detail: str = ""


@dataclass(frozen=True)
class Exit:
    """How a runner's process ended."""

    exit_code: int | None
    output: str = ""
    timed_out: bool = False
    stdout: str = ""
    """Only if `Job.run` was asked to keep it."""
    cut: bool = False
    """Whether the middle of the output is missing."""

    @property
    def missing_program(self) -> str | None:
        """If the command failed for want of a program: the words in which it said so."""
        if not self.exit_code or self.timed_out:
            return None
        if found := _NO_PROGRAM.search(self.output[-2000:]):
            return found[0][:300]
        if self.exit_code in _CANNOT_START:
            return self.output.strip()[-300:] or f"exit code {self.exit_code}"
        return None


@dataclass
class SuiteReport:
    """What one run of a suite found. A runner fills it in, and ends with `settle`."""

    runner: str
    environment: str = ""
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    skips: dict[str, Failure] = field(default_factory=dict)
    """The reason and the place of each skip, as far as the runner gives them."""
    problems: list[Failure] = field(default_factory=list)
    """Failures of the run as a whole."""
    gaps: list[Failure] = field(default_factory=list)
    """Why the run proves less than it should."""
    running: dict[str, None] = field(default_factory=dict)
    stuck: Failure | None = None
    ended: bool = False
    """Whether the runner itself said that it had finished."""
    deselected: set[str] = field(default_factory=set)
    uncovered: list[Uncovered] = field(default_factory=list)
    written: set[str] = field(default_factory=set)
    """The visible files that the run made, changed or removed. None of that was kept."""
    exit_code_only: list[str] = field(default_factory=list)
    """The ids that stand for a whole command, of which only the exit code is known."""
    files_unknown: bool = False
    """Whether some ids name no test file, so that a selected path cannot be matched with them."""
    reporters: dict[str, None] = field(default_factory=dict)
    """The names of the packs whose reporters wrote events."""
    exit_code: int | None = None
    timed_out: bool = False
    recording: Recording | None = None
    """What `Runner.read_recording` gave. `tr` fills this in."""

    @property
    def complete(self) -> bool:
        """Whether the runner finished, and ran all that it collected."""
        return self.ended and not (
            self.problems or self.gaps or "not_run" in self.outcomes.values()
        )

    def record(self, test: str, outcome: Outcome, failure: Failure | None = None) -> None:
        """Note a test's outcome, with the cause of a failure or skip. The worst one holds."""
        self.running.pop(test, None)
        if (
            _RANK[outcome] <= _RANK[self.outcomes.get(test, "not_run")]
            and test not in self.failures
        ):
            self.outcomes[test] = outcome
            if outcome in FAILING:
                self.failures[test] = failure or Failure("It failed, with no message.")
            elif outcome == "skipped" and failure:
                self.skips[test] = failure

    def skip_of(self, test: str) -> Failure:
        """What is known of why a test was skipped."""
        return self.skips.get(test, Failure())

    def add(self, later: SuiteReport) -> None:
        """Take in the settled report of another runner in the same project."""
        runners = dict.fromkeys([*self.runner.split(" and "), later.runner])
        self.runner = " and ".join(filter(None, runners))
        for test, outcome in later.outcomes.items():
            self.record(test, outcome, later.failures.get(test) or later.skips.get(test))
        self.problems += later.problems
        self.gaps += later.gaps
        self.uncovered += later.uncovered
        self.exit_code_only += later.exit_code_only
        self.files_unknown |= later.files_unknown
        self.deselected = (self.deselected | later.deselected) - self.outcomes.keys()
        self.ended &= later.ended
        self.timed_out |= later.timed_out
        self.running |= later.running
        self.exit_code = self.exit_code or later.exit_code

    def keep(self, select: list[str], ending: Exit) -> Exit:
        """Forget the tests that were not selected, for runners that cannot select exactly."""
        if not select:
            return ending
        wanted, failing = set(select), len(self.failures)
        holders = {holder for selector in select for holder in selectors(selector)}
        for test in list(self.outcomes):
            holds = test in self.failures and (test in holders or "::" not in test)
            if not holds and wanted.isdisjoint(selectors(test)):
                del self.outcomes[test]
                self.failures.pop(test, None)
        excused = len(self.failures) < failing and ending.exit_code == 1
        return replace(ending, exit_code=0) if excused else ending

    def settle(self, ending: Exit) -> SuiteReport:
        """Hold the report against the way in which the process ended."""
        code = self.exit_code = ending.exit_code
        how = f"signal {-code}" if code and code < 0 else f"exit code {code}"
        if ending.timed_out:
            self.timed_out = True
            during = f" in {', '.join(list(self.running)[:3])}" if self.running else ""
            stuck = self.stuck or Failure()
            message = f"Timed out{during}. Raise timeout_s, or select fewer tests."
            self.gaps.append(replace(stuck, message=message, output=stuck.output or ending.output))
        elif self.running:
            died = Failure(
                f"{self.runner} ended in the middle of this, with {how}.", output=ending.output
            )
            for test in list(self.running):
                self.record(test, "error", died)
        elif not self.ended and not self.problems:
            message = f"{self.runner} ended before its report was complete, with {how}."
            self.problems.append(Failure(message, output=ending.output))
        elif code != 0 and not (self.failures or self.problems):
            message = f"{self.runner} ended with {how}, although it reported no failing test."
            self.problems.append(Failure(message, output=ending.output))
        return self


def shorten(text: str) -> str:
    """Both ends of a text that is longer than `MAX_MESSAGE`, with a mark between them."""
    if len(text) <= MAX_MESSAGE:
        return text
    half = MAX_MESSAGE // 2
    return f"{text[:half]}[{len(text) - MAX_MESSAGE:,} characters cut]{text[-half:]}"
