"""What earlier runs in this workspace showed. It outlives the Toolbox, but not a view."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from tar_toolkit.storing import replace_file

from .inside.tarloop_tr.report import selectors
from .records import FAILING, Outcome, file_of

MAX_GREENS = 4
Age = Literal["new", "still", "old"]


@dataclass
class Green:
    select: list[str]
    snapshot: str


@dataclass
class Baseline:
    """The last complete run of everything."""

    snapshot: str
    environments: str


@dataclass
class Memory:
    version: Literal[1] = 1
    tests: dict[str, Literal["fine", "broke", "never", "not_run"]] = field(default_factory=dict)
    """A failing test either `broke` or has `never` been seen to pass."""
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

    def age(self, test: str) -> Age | None:
        """Whether a failure is new, was already there, or has been there from the first run."""
        match self.memory.tests.get(test):
            case "broke":
                return "still"
            case "never":
                return "old"
            case "fine":
                return "new"
        passed_before = self.memory.baseline and not self.memory.broken
        return "new" if passed_before else None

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

    def note(self, outcomes: dict[str, Outcome], covered: list[str] | None) -> None:
        """Take in a run. `covered` is what it saw in full, where tests that it lacks are gone."""
        tests = self.memory.tests
        ages = {test: self.age(test) for test, outcome in outcomes.items() if outcome in FAILING}
        if covered is not None and not any(
            o == "error" and "::" not in t for t, o in outcomes.items()
        ):
            scope, paths = set(covered), tuple({file_of(selector) for selector in covered})
            for test in tests.keys() - outcomes.keys():
                if not scope or (test.startswith(paths) and not scope.isdisjoint(selectors(test))):
                    del tests[test]
        for test, outcome in outcomes.items():
            if test in ages:
                tests[test] = "broke" if ages[test] in ("new", "still") else "never"
            elif outcome != "not_run":
                tests[test] = "fine"
            elif tests.get(test, "fine") == "fine":
                tests[test] = "not_run"
