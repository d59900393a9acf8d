"""A judgement as a person reads it: the evidence first, and no line that says nothing new."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING

from tar_toolkit.text import count, some
from tarloop import clip

if TYPE_CHECKING:
    from .judgement import Finding, Judgement

SLOW_S = 10
"""A check that takes longer says where the time went."""
_EVIDENCE_LINES = 6
_MARKS = {"pinned": "pinned", "run": "run", "never_run": "never run", "unknown": "not observed"}


def receipt_of(found: Judgement, heard: Collection[str] = ()) -> str:
    """Return the lines that follow a judgement's reason, less the advisories in `heard`."""
    lines, reason = [], found.reason
    for finding in found.findings:
        # The reason has just said the first few, and their evidence follows it.
        if finding.text not in reason:
            lines.append(finding.text)
        lines += indented(finding.evidence)
    lines += _facts(found)
    if advisories := [line for line in found.advisories if line not in heard]:
        lines += ["advice, from checkers that the project did not choose:", *indented(advisories)]
    return "\n".join(lines)


def so_far(found: Judgement, heard: Collection[str]) -> str:
    """Return what a model is told between its changes: the findings, without the receipt."""
    lines = [f"So far {found.outcome}: {found.reason}"]
    for finding in found.blocking:
        lines += [finding.text] * (finding.text not in found.reason) + indented(finding.evidence)
    if advisories := [line for line in found.advisories if line not in heard]:
        lines += ["advice, from checkers that the project did not choose:", *indented(advisories)]
    # A change that is half done may well fail, so nobody is told to repair or undo it.
    return "\n".join([*lines, "" if found.failures else found.advice]).rstrip()


def errors_so_far(failures: Sequence[Finding]) -> str:
    """Return what a model is told of new errors while the tests still run, or nothing."""
    lines = [line for one in failures for line in (one.text, *indented(one.evidence))]
    return "\n".join(["So far, with the tests still running:", *lines]) if lines else ""


def indented(evidence: Sequence[str], most: int = _EVIDENCE_LINES) -> list[str]:
    """Return the first entries, set in so that none can pass for a line of the receipt."""
    lines = ["  " + re.sub(r"\n+", "\n    ", clip(one.strip(), 500)) for one in evidence[:most]]
    return lines + [f"  and {len(evidence) - most:,} more"] * (len(evidence) > most)


def _facts(found: Judgement) -> Iterator[str]:
    if found.doubts and not found.failures:
        yield f"doubts: {', '.join(sorted(found.kinds))}"
    if found.accepted:
        yield f"accepted by the user: {' '.join(found.accepted)}"
    if found.explanation:
        yield f"the model's reason: {clip(' '.join(found.explanation.split()), 400)}"
    yield from found.checks
    if marks := Counter[str](mark for one in found.lines.values() for mark in one.values()):
        line = ", ".join(f"{marks[mark]:,} {word}" for mark, word in _MARKS.items() if marks[mark])
        yield f"changed lines: {line}{_mutants(found.mutants)}"
    if found.fixed:
        yield f"from failing to passing: {some(found.fixed, 3)}"
    if others := some(found.changed_by_others, 10):
        yield f"changed by someone else during the run: {others}"
    if tests := some(found.not_credited, 3):
        yield f"passing now, but not credited to this run: {tests}"
    if found.review:
        yield f"changed tests and settings: {some(found.review, 10)}"
    if "," in found.base:  # It has a reservation.
        yield f"against {found.base}"


def _mutants(numbers: dict[str, int]) -> str:
    if not (numbers.get("tried") or numbers.get("left_out")):
        return ""
    left_out = f", {numbers['left_out']:,} left out" * bool(numbers["left_out"])
    return f"; {numbers['caught']:,} of {count(numbers['tried'], 'mutant')} caught{left_out}"


def time_line(found: Judgement) -> str:
    """Return what made a slow check slow, or nothing if it was quick."""
    total, tests = found.seconds.get("total", 0), found.seconds.get("tests", 0)
    if total < SLOW_S:
        return ""
    slow = [f"{test} ({s:.1f} s)" for test, s in found.slowest.items() if s >= total / 50]
    return f"time: {total:.0f} s, {tests:.0f} s of it in tests" + f"; slowest: {some(slow)}" * bool(
        slow
    )
