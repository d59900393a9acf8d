"""One run of the tests, as the judge needs it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tarloop import Result

from . import names

FAILING = ("failed", "error")
PASSING = ("passed", "flaky")
SKIPPED = ("skipped", "xfailed")
_CASE = re.compile(r"(::[^\[/]*)[\[/].*", re.S)


@dataclass(frozen=True)
class LeftOut:
    """A file, a project or a step of the test script that a full run did not take in."""

    kind: str
    path: str
    detail: str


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
    languages: list[str | None] = field(default_factory=list)
    """Of the suites with a passing test. None is a command, which may test any."""
    written: list[str] = field(default_factory=list)
    """The files that the tests made, changed or removed on their private layer."""
    uncovered: list[LeftOut] = field(default_factory=list)
    deselected: int = 0
    roots: list[str] = field(default_factory=list)
    """Of the projects that were run."""
    idle: list[str] = field(default_factory=list)
    """Those in which tests were found and all were skipped."""
    timed_out: bool = False
    running: list[str] = field(default_factory=list)
    """The tests or files that were running when the time ran out."""
    seconds: float = 0
    circumstances: str = ""
    """See `Bench.circumstances`."""

    @classmethod
    def of(cls, result: Result, root: Path) -> "Results":
        data = result.data
        if not {"tests", "projects", "failures", "complete"} <= data.keys():
            return cls(problems=[result.text])

        def placeless(text: str) -> str:
            return text.replace(f"{root}/", "")

        outcomes = {placeless(test["id"]): test["outcome"] for test in data["tests"]}
        problems = [problem for project in data["projects"] for problem in project["problems"]]
        if data["projects"] and not data["complete"] and not problems:
            problems.append("Some tests did not run.")
        if crashed := result.status == "fail" and not data["failures"]:
            problems = [result.text.partition("\n")[2] or result.text]  # With the runner's output.
        passing = {names.language_of(file_of(t)) for t, o in outcomes.items() if o in PASSING}
        roots = list(dict.fromkeys(project["root"] for project in data["projects"]))
        seen: dict[str, set[str]] = {}
        for file, outcome in {(file_of(test), outcome) for test, outcome in outcomes.items()}:
            holders = (name for name in roots if names.within(file, name))
            inmost = max(holders, key=lambda name: len(name) * (name != "."), default=".")
            seen.setdefault(inmost, set()).add(outcome)
        return cls(
            outcomes,
            {
                placeless(one["id"]): placeless(
                    ": ".join(filter(None, (one["place"], one["message"].strip()[:400])))
                )
                for one in data["failures"]
            },
            [*data.get("grants", ()), *dict.fromkeys(map(placeless, problems))],
            crashed=crashed,
            blocked=result.status == "unknown" and bool(data.get("grants")),
            sandbox_skips={
                placeless(skip["test"]): skip["grant"] for skip in data.get("sandbox_skips", ())
            },
            runners=sorted({p["runner"] for p in data["projects"] if p["runner"]}),
            languages=[
                project["language"]
                for project in data["projects"]
                if project["language"] in {None, *passing} or None in passing
            ],
            uncovered=[
                LeftOut(one["kind"], one["path"], str(one["detail"]))
                for one in data.get("uncovered", ())
            ],
            deselected=sum(project.get("deselected", 0) for project in data["projects"]),
            written=data.get("written", []),
            roots=roots,
            idle=sorted(root for root, found in seen.items() if found <= set(SKIPPED)),
            timed_out=any(project.get("timed_out") for project in data["projects"]),
            running=[placeless(t) for one in data["projects"] for t in one.get("running", ())],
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
    def files(self) -> set[str]:
        return set(map(file_of, self.outcomes))

    def with_flaky(self, tests: list[str]) -> "Results":
        return replace(self, outcomes=self.outcomes | dict.fromkeys(tests, "flaky"))

    def summary(self) -> str:
        counts = Counter(self.outcomes.values())
        text = ", ".join(f"{n:,} {outcome.replace('_', ' ')}" for outcome, n in counts.items())
        return (text or "none ran") + (f" ({', '.join(self.runners)})" if self.runners else "")


def function_of(test: str) -> str:
    """A test's id without its case."""
    return _CASE.sub(r"\1", test)


def file_of(test: str) -> str:
    return test.partition("::")[0]
