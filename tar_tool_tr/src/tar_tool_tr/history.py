"""What earlier runs in this workspace showed. It outlives the Toolbox, but not a view."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from tar_toolkit.files import replace_file
from tar_toolkit.runners import FAILING, Age, Outcome, file_of, selectors

from .moments import Moment, Present

MAX_GREENS = 4


@dataclass
class Green:
    select: list[str]
    snapshot: str


@dataclass
class Baseline:
    """The last complete run of everything."""

    moment: Moment | None = None


@dataclass
class Memory:
    version: Literal[1] = 1
    tests: dict[str, Literal["fine", "broke", "never", "not_run"]] = field(default_factory=dict)
    """A failing test either `broke` or has `never` been seen to pass."""
    passed_at: dict[str, Moment] = field(default_factory=dict)
    """When each test that is `fine` last ran."""
    greens: list[Green] = field(default_factory=list)
    baseline: Baseline | None = None
    broken: bool = False
    """Whether a run failed as a whole, so that any test may be failing."""


_MEMORY = TypeAdapter(Memory)


class History:
    def __init__(self, folder: Path | None, workspace: Path) -> None:
        self._folder = folder and folder / hashlib.sha256(bytes(workspace)).hexdigest()[:16]
        self._saved = b""
        self.memory = Memory()

    def load(self) -> Memory:
        """Read it again, since another process may have run the tests."""
        if self._folder:
            with suppress(OSError, ValueError):
                if (saved := (self._folder / "history.json").read_bytes()) != self._saved:
                    self.memory, self._saved = _MEMORY.validate_python(json.loads(saved)), saved
        return self.memory

    def save(self) -> None:
        saved = json.dumps(self.memory, default=vars).encode()
        if self._folder and saved != self._saved:
            with suppress(OSError):  # Without a history, the next run says less and runs more.
                replace_file(self._folder / "history.json", saved)
                self._saved = saved

    def failing(self) -> list[str]:
        return [test for test, state in self.memory.tests.items() if state != "fine"]

    def age(self, test: str, present: Present) -> Age | None:
        """Whether a failure is new, was already there, or has been there from the start.

        It is new only if the test was fine, or absent, at a moment since which nobody else can
        have changed the files. None if that is not known.
        """
        state, baseline = self.memory.tests.get(test), self.memory.baseline
        if state == "never":
            return "old"
        if state == "broke":
            return "still"
        if state == "fine":
            fine_at = self.memory.passed_at.get(test)
        elif baseline and not self.memory.broken:
            fine_at = baseline.moment
        else:
            return None
        if present.follows(fine_at):
            return "new"
        return "old" if present.unchanged else None

    def green_for(self, tests: list[str]) -> Green | None:
        """The newest green run that covered one of these tests."""
        covering = {selector for test in tests for selector in selectors(test)}
        fitting = (
            g for g in reversed(self.memory.greens) if not g.select or covering & {*g.select}
        )
        return next(fitting, None)

    def note_green(self, select: list[str], snapshot: str) -> None:
        others = [green for green in self.memory.greens if select and green.select != select]
        full = [green for green in others if not green.select]
        narrow = [green for green in others if green.select][-MAX_GREENS:]
        self.memory.greens = [*full, *narrow, Green(select, snapshot)]

    def note(
        self, outcomes: dict[str, Outcome], covered: list[str] | None, present: Present
    ) -> None:
        """Take in a run. `covered` is what it saw in full, where tests that it lacks are gone."""
        tests = self.memory.tests
        failing = (test for test, outcome in outcomes.items() if outcome in FAILING)
        ages = {test: self.age(test, present) for test in failing}
        if covered is not None and not any(
            o == "error" and "::" not in t for t, o in outcomes.items()
        ):
            scope, paths = set(covered), tuple({file_of(selector) for selector in covered})
            for test in tests.keys() - outcomes.keys():
                if not scope or (test.startswith(paths) and not scope.isdisjoint(selectors(test))):
                    del tests[test]
        for test, outcome in outcomes.items():
            if test in ages:
                passed_once = ages[test] is None and tests.get(test) == "fine"
                tests[test] = "broke" if passed_once or ages[test] in ("new", "still") else "never"
            elif outcome != "not_run":
                tests[test] = "fine"
                self.memory.passed_at[test] = present.now
            elif tests.get(test, "fine") == "fine":
                tests[test] = "not_run"
        passed_at = self.memory.passed_at.items()
        self.memory.passed_at = {test: at for test, at in passed_at if tests.get(test) == "fine"}
