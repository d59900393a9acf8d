"""Gets a check's report on a version of the files, and tells which of its errors count."""

import re
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from tar_toolkit.checking import is_unplaced
from tar_toolkit.diagnostics import Diagnostic, Report
from tar_toolkit.workspace import Workspace
from tarloop import Context

from ..baselines import Baselines
from ..bench import Bench
from ..change import Change, Version
from ..judgement import Finding

UNENFORCED = 3
"""A rule that the start breaks this often is not one that the project holds itself to."""
FIX = "Fix the cause."
RESTORE = "Make it pass as it was. If it had to change, say why in your answer."


@dataclass
class Outcome:
    """What checks add to a judgement."""

    failures: list[Finding] = field(default_factory=list)
    doubts: list[Finding] = field(default_factory=list)
    advisories: list[str] = field(default_factory=list)
    ran: list[str] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """Why a checker decides nothing, and its name."""

    def add(self, other: Outcome) -> None:
        for name, items in vars(other).items():
            getattr(self, name).extend(items)


async def report_on(
    bench: Bench, version: Version, run: Callable[[Context], Awaitable[Report]], *what: object
) -> Report:
    """The report that `run` gives. It is kept, under the files' content and `what`."""
    change, known = bench.change, bench.ctx.service(Baselines)

    def key() -> str:
        return bench.key(version, "checks", what, bench.circumstances)

    if version is change.final and change.is_in_place:
        report = await run(bench.ctx)
        # Errors that stay will have the next change ask for this report, as that of its start.
        workspace = bench.ctx.service(Workspace)
        if not errors_in(report) or (await workspace.current()).changes_since(change.tree):
            return report
    elif bench.sees_all and (kept := known.get(key(), Report)):
        return kept
    else:
        async with bench.open(version) as ctx:
            report = await run(ctx)
    if not why_not_run(report) and not any(map(is_unplaced, report.diagnostics)):
        known.put(key(), report)
    return report


def errors_in(report: Report) -> list[Diagnostic]:
    return [one for one in report.diagnostics if one.severity == "error"]


def why_not_run(report: Report) -> str:
    return next((row.reason for row in report.checks if row.state != "ran"), "")


def unenforced(old: Sequence[Diagnostic], new: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Those of the new errors whose rule the start already breaks all over."""
    broken = Counter(map(_rule, old))
    return [one for one in new if broken[_rule(one)] >= UNENFORCED]


def written(errors: Sequence[Diagnostic], change: Change) -> list[Diagnostic]:
    """Those on lines that the change wrote, which are new even if the start was not reached."""
    return [one for one in errors if one.source not in change.old(one.path)]


def _rule(error: Diagnostic) -> str:
    return error.code or " ".join(re.findall(r"\b[a-z]+\b", error.message)[:4])


def as_lines(errors: Sequence[Diagnostic]) -> list[str]:
    """Each error as a line of evidence."""
    return [
        d.message
        if is_unplaced(d)
        else f"{d.path}:{d.line}:{d.column}: {f'[{d.code}] ' if d.code else ''}{d.message}"
        for d in errors
    ]


def as_advice(errors: Sequence[Diagnostic], checker: str) -> list[str]:
    """Each error as one line of advice."""
    return [f"{line.splitlines()[0]} ({checker})" for line in as_lines(errors)]
