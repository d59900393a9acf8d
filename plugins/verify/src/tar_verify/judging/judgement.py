"""The findings of a check, the outcome that follows from them, and how both read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from tar_toolkit.text import some
from tarloop import Result, Status, Verdict, clip

Kind = Literal["untested", "tests-changed", "still-failing", "flaky", "not-run"]
_STATUS: dict[str, Status] = {"verified": "pass", "failed": "fail", "unverified": "unknown"}
_EVIDENCE_LINES = 6


@dataclass(frozen=True)
class Finding:
    text: str
    evidence: Sequence[str] = ()
    advice: str = ""
    """What a model can do about it. Without any, it is not sent back."""
    kind: Kind = "not-run"
    """For a doubt. Whatever is among the failures is a `failure`."""


@dataclass
class Judgement:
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
    unchecked: set[str] = field(default_factory=set)
    """The kinds of check for which a language of the change has no checker."""
    select: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    failing: list[str] = field(default_factory=list)
    still_failing: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    review: list[str] = field(default_factory=list)
    """The changed files that belong to the tests."""
    seconds: dict[str, float] = field(default_factory=dict)
    changed_by_others: list[str] = field(default_factory=list)
    """The files that someone else changed while a run went on."""
    not_credited: list[str] = field(default_factory=list)
    """The tests that went from failing to passing, but not through the run's own changes."""
    standing: Verdict | None = None
    """The verdict that stands, once other plugins have given theirs."""

    @property
    def outcome(self) -> Literal["verified", "failed", "unverified"]:
        if self.standing:
            outcome = self.standing.outcome
            return outcome if outcome in ("verified", "failed") else "unverified"
        if self.failures:
            return "failed"
        return "verified" if self.proven == {"code", "tests"} and not self.doubts else "unverified"

    @property
    def findings(self) -> list[Finding]:
        return self.failures + self.doubts

    @property
    def reason(self) -> str:
        if self.standing:
            return self.standing.reason
        if self.outcome != "verified":
            found = self.failures or self.doubts
            return " ".join(one.text for one in found[:3]) or "The check did not finish."
        tests = "the selected tests" if self.select else "the tests"
        if self.unchecked >= {"compile", "types", "security"}:
            return f"The files pass {tests}."
        kinds = [k.removesuffix("s") for k in ("types", "security") if k not in self.unchecked]
        errors = f", add no {' or '.join(kinds)} error," if kinds else ""
        return f"The files compile{errors} and pass {tests}."

    @property
    def advice(self) -> str:
        found = self.failures or self.doubts
        return " ".join(dict.fromkeys(one.advice for one in found if one.advice))

    @property
    def topic(self) -> str:
        """What is told only once: a failure for each state of the files, a doubt for all."""
        return self.tree if self.failures else self.reason

    def call_flaky(self, tests: list[str]) -> None:
        self.flaky = tests
        self.doubts.append(Finding(f"Flaky, since they passed only on a rerun: {some(tests, 3)}."))

    def receipt(self) -> str:
        lines, reason = [], self.reason
        for finding in self.findings:
            # The reason has just said the first few, and their evidence follows it.
            if finding.text not in reason:
                lines.append(finding.text)
            shown = finding.evidence[:_EVIDENCE_LINES]
            lines += ("  " + re.sub(r"\n+", "\n    ", clip(line.strip(), 500)) for line in shown)
            if more := len(finding.evidence) - len(shown):
                lines.append(f"  and {more:,} more")
        lines += self.checks
        if others := some(self.changed_by_others, 10):
            lines.append(f"changed by someone else during the run: {others}")
        if tests := some(self.not_credited, 3):
            lines.append(f"passing now, but not credited to this run: {tests}")
        if self.fixed:
            lines.append(f"from failing to passing: {some(self.fixed, 3)}")
        elif self.changed and not (self.failures or (self.doubts and self.review)):
            lines.append(
                "No test shows this run's own change."
                if self.not_credited
                else "No test shows the change: none went from failing to passing."
            )
        if self.review:
            lines.append(f"review the changes to tests and their settings: {some(self.review, 10)}")
        if self.tree:
            lines.append(f"judged: tree {self.tree[:12]} against {self.base}")
        return "\n".join(lines)

    def text(self) -> str:
        return "\n".join(filter(None, (f"{self.outcome}: {self.reason}", self.receipt())))

    def data(self) -> dict[str, Any]:
        plain = (
            "changed",
            "base",
            "tree",
            "select",
            "checks",
            "review",
            "seconds",
            "changed_by_others",
        )
        tests = ("fixed", "failing", "still_failing", "flaky", "not_credited")
        return {
            "outcome": self.outcome,
            "reason": self.reason,
            **{name: getattr(self, name) for name in (*plain, *tests)},
            "findings": [{"text": f.text, "evidence": list(f.evidence)} for f in self.findings],
        }

    def verdict(self) -> Verdict:
        return Verdict(
            outcome=self.outcome, reason=self.reason, receipt=self.receipt(), data=self.data()
        )

    def result(self) -> Result:
        text = f"{self.text()}\n{self.advice}".rstrip()
        return Result(status=_STATUS[self.outcome], text=text, data=self.data())
