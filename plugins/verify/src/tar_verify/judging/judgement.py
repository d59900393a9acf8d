"""The findings of a check, and the outcome that follows from them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tar_toolkit.text import some
from tarloop import Result, Status, Verdict

from ..settings import Kind
from .receipt import receipt_of

Mark = Literal["pinned", "run", "never_run", "unknown"]
"""What the tests show of a changed line: they notice when it is broken, they only run it, they
never do, or it cannot be seen whether they do."""
_STATUS: dict[str, Status] = {"verified": "pass", "failed": "fail", "unverified": "unknown"}
_IN_DATA = (
    *("changed", "base", "tree", "select", "left_out", "checks", "advisories", "seconds"),
    *("slowest", "fixed", "failing", "still_failing", "flaky", "changed_by_others"),
    *("not_credited", "survivors", "mutants", "review", "expectations", "accepted"),
    "explanation",
)


@dataclass(frozen=True)
class Finding:
    """A failure or a doubt."""

    text: str
    evidence: Sequence[str] = ()
    advice: str = ""
    """What a model can do about it. Without any, it is not sent back."""
    kind: Kind = "not-run"
    """For a doubt. Whatever is among the failures is a `failure`."""
    is_firm: bool = False
    """Whether no `--allow` lets it through, as it is not the check's own or there was no check."""


@dataclass
class Judgement:
    """All that one check found. docs/verify.md describes the fields that `data` holds."""

    base: str
    tree: str = ""
    changed: list[str] = field(default_factory=list)
    failures: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    """Where proof is missing."""
    advisories: list[str] = field(default_factory=list)
    """New findings of checkers that the project did not choose. They decide nothing."""
    checks: list[str] = field(default_factory=list)
    """What ran, with its scope."""
    proven: set[str] = field(default_factory=set)
    """The stages that ran to their end. `verified` needs all of them."""
    allow: tuple[Kind, ...] = ()
    select: list[str] = field(default_factory=list)
    left_out: int | None = None
    """How many tests did not run, if only the affected ones did."""
    has_tests: bool = False
    is_whole: bool = True
    """False if the tests were stopped at the first failures."""
    needs_tests: bool = False
    """Whether any part of the change is more than inert."""
    fixed: list[str] = field(default_factory=list)
    failing: list[str] = field(default_factory=list)
    still_failing: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    lines: dict[str, dict[int, Mark]] = field(default_factory=dict)
    survivors: list[dict[str, Any]] = field(default_factory=list)
    mutants: dict[str, int] = field(default_factory=dict)
    review: list[str] = field(default_factory=list)
    """The files of the tests that did more than gain tests."""
    expectations: list[dict[str, Any]] = field(default_factory=list)
    accepted: list[str] = field(default_factory=list)
    """The doubts about changed tests that a person has removed."""
    explanation: str = ""
    """What the model said of its changes to tests."""
    seconds: dict[str, float] = field(default_factory=dict)
    slowest: dict[str, float] = field(default_factory=dict)
    changed_by_others: list[str] = field(default_factory=list)
    """The files that someone else changed while a run went on."""
    not_credited: list[str] = field(default_factory=list)
    """The tests that went from failing to passing, but not through the run's own changes."""
    standing: Verdict | None = None
    """The verdict that stands, once other plugins have given theirs."""

    @classmethod
    def of_no_check(cls, why: str) -> Judgement:
        """Return the judgement of a check that did not take place, or that counts for nothing."""
        return cls("", doubts=[Finding(why, is_firm=True)])

    @property
    def outcome(self) -> Literal["verified", "failed", "unverified"]:
        if self.standing:
            outcome = self.standing.outcome
            return outcome if outcome in ("verified", "failed") else "unverified"
        if self.failures:
            return "failed"
        return "verified" if self._is_finished and not self.doubts else "unverified"

    @property
    def findings(self) -> list[Finding]:
        return self.failures + self.doubts

    @property
    def kinds(self) -> set[Kind]:
        """The kinds of its doubts."""
        return {doubt.kind for doubt in self.doubts}

    @property
    def is_allowed(self) -> bool:
        """Whether it is `unverified` only for doubts that the user lets through."""
        return self.outcome == "unverified" and self._is_finished and not self.blocking

    @property
    def blocking(self) -> list[Finding]:
        """The failures or, without any, the doubts that are not allowed."""
        return self.failures or [d for d in self.doubts if d.is_firm or d.kind not in self.allow]

    @property
    def reason(self) -> str:
        if self.standing:
            return self.standing.reason
        if self.outcome != "verified":
            found = self.failures or self.doubts
            return " ".join(one.text for one in found[:3]) or "The check did not finish."
        which = "selected " if self.select else "" if self.left_out is None else "affected "
        passed = f"The {which}tests pass" if self.has_tests else "Nothing got worse"
        if self.needs_tests:
            return f"{passed}, and they exercise the change."
        return f"{passed}, and the change needs no new test." if self.changed else f"{passed}."

    @property
    def advice(self) -> str:
        return " ".join(dict.fromkeys(one.advice for one in self.blocking if one.advice))

    @property
    def topics(self) -> set[str]:
        """What a model can act on. It is sent back for each only once: for a failure once in each
        state of the files, and for a doubt once in all."""
        found = {one.text for one in self.blocking if one.advice}
        return {self.tree} if found and self.failures else found

    @property
    def changes_to_tests(self) -> list[Finding]:
        """The doubts that a person can remove, if they stand in the way and nothing fails."""
        doubts = [] if self.failures else self.blocking
        return [one for one in doubts if one.kind == "tests-changed" and not one.is_firm]

    def with_tests_accepted(self) -> Judgement:
        """Return the judgement that holds once a person has accepted the changes to tests."""
        gone = self.changes_to_tests
        doubts = [doubt for doubt in self.doubts if doubt not in gone]
        return replace(self, doubts=doubts, accepted=[doubt.text for doubt in gone])

    def with_explanation(self, answer: str) -> Judgement:
        """Return the judgement with a model's last words, if it changed what tests expect."""
        is_asked = self.accepted or "tests-changed" in self.kinds
        return replace(self, explanation=answer.strip()) if is_asked else self

    def call_flaky(self, tests: list[str]) -> None:
        self.flaky = tests
        text = f"Flaky, since they passed only on a rerun: {some(tests, 3)}."
        self.doubts.append(Finding(text, kind="flaky"))

    def text(self, heard: Collection[str] = ()) -> str:
        """Return the outcome with its receipt, less the advisories in `heard`."""
        receipt = receipt_of(self, heard)
        return "\n".join(filter(None, (f"{self.outcome}: {self.reason}", receipt)))

    def data(self) -> dict[str, Any]:
        kinds = ["failure"] * len(self.failures) + [doubt.kind for doubt in self.doubts]
        return {
            "outcome": self.outcome,
            "reason": self.reason,
            "allowed": self.is_allowed,
            "findings": [
                {"kind": kind, "text": one.text, "evidence": list(one.evidence)}
                for kind, one in zip(kinds, self.findings, strict=True)
            ],
            "lines": {
                path: {str(line): marks[line] for line in sorted(marks)}
                for path, marks in self.lines.items()
            },
            **{name: getattr(self, name) for name in _IN_DATA},
        }

    def verdict(self) -> Verdict:
        return Verdict(
            outcome=self.outcome, reason=self.reason, receipt=receipt_of(self), data=self.data()
        )

    def result(self, heard: Collection[str] = ()) -> Result:
        """Return what a model is told, less the advisories in `heard`."""
        text = f"{self.text(heard)}\n{self.advice}".rstrip()
        return Result(status=_STATUS[self.outcome], text=text, data=self.data())

    @property
    def _is_finished(self) -> bool:
        return self.proven == {"code", "tests"}
