"""Hands each language its share of a call, and tells new findings from old."""

from collections.abc import Sequence
from dataclasses import replace

from tar_toolkit.checking import (
    Check,
    CheckCommandSettings,
    Coverage,
    Report,
    Scope,
    Uncovered,
    Verdict,
    is_unplaced,
    new_diagnostics,
)
from tar_toolkit.languages import installed, language_of
from tar_toolkit.text import count, some
from tarloop import CannotCheck, Context, Result

from .collecting import collect

_ALL: tuple[Check, ...] = ("types", "security", "lint")


async def analyse(
    ctx: Context, paths: list[str] | None, asked: Sequence[Check] | None, new_only: bool
) -> Result:
    checks = [check for check in _ALL if not asked or check in asked]
    scope = await Scope.of(ctx, paths)
    commands = ctx.settings.section(CheckCommandSettings).checks if "lint" in checks else ()
    collected = await collect(scope, checks)
    report = collected.report
    report.uncovered += (
        Uncovered(path, check, why)
        for path, why in scope.strays()
        for check in checks
        if language_of(path) or path not in scope.named or not commands
    )
    verdict = Verdict(report, report.diagnostics, "finding", await scope.needed(report))
    verdict.required = _required(scope, report) if asked else set()
    verdict.more = "narrow with `paths` or `checks`"
    if not ctx.toolbox.one_shot:
        verdict = await _against_baseline(scope, checks, verdict, new_only)
    elif new_only:
        verdict.remark = "A single call has no earlier state to compare with, so all are shown."
    if "lint" in checks and not (report.checks or report.uncovered):
        verdict.remark += " For another language, list its check commands in [verify] checks."
    verdict.shown = collected.graded(verdict.shown)
    verdict.report = replace(report, diagnostics=collected.graded(report.diagnostics))
    if any(one.severity == "info" for one in verdict.shown) and collected.ours:
        verdict.remark += " Those marked info are advice: the project's own checkers decide."
    if collected.missing:
        verdict.remark += f" Not run: {some(sorted(set(collected.missing)))}."
    verdict.remark = verdict.remark.strip()
    verdict.first = scope.touched(verdict.shown)
    return verdict.result()


def _required(scope: Scope, report: Report) -> set[Coverage]:
    """A check that is asked for by name needs a checker somewhere, and wherever work was done."""
    ran = {row.check for row in report.checks if row.state == "ran"}
    absent = [row for row in report.checks if row.state == "absent"]
    targets = [one for pack in installed() for one in scope.targets(pack)] if absent else []
    touched = {(t.project.name, t.language) for t in targets if any(map(scope.is_touched, t.files))}
    return {row for row in absent if row.check not in ran or (row.project, row.language) in touched}


async def _against_baseline(
    scope: Scope, checks: Sequence[Check], verdict: Verdict, new_only: bool
) -> Verdict:
    from .baseline import Baseline

    baseline, report = scope.ctx.service(Baseline), verdict.report
    untouched = await baseline.is_current() and not any(map(scope.is_touched, scope.files.others))
    if untouched and scope.whole and all(row.state != "failed" for row in report.checks):
        baseline.keep(baseline.lacks(checks), report)
    if not new_only:
        return verdict if untouched else replace(verdict, more=f"{verdict.more}, or use `new_only`")
    now = old = report.diagnostics
    if now and not untouched:
        kinds = {found.check for found in now}
        try:
            old = await baseline.findings([check for check in checks if check in kinds], report)
        except CannotCheck as error:
            remark = f"All are shown, since the earlier state could not be checked: {error}"
            return replace(verdict, remark=remark)
        if not scope.whole:  # A finding that still stands elsewhere has not moved here.
            elsewhere = scope.files.stamps.keys() - {found.path for found in now}
            old = [found for found in old if scope.holds(found.path) or found.path not in elsewhere]
    new = [] if old is now else new_diagnostics(old, now)
    older = len(now) - len(new)
    remark = f"{count(older, 'older finding')} not shown." if older else ""
    if unplaced := [found for found in now if is_unplaced(found) and found not in new]:
        # It failed before too, but nothing tells whether for the same reason.
        remark += " A command that failed before still fails, and its output names no places."
        said = "".join(found.message for found in unplaced)
        rows = (row for row in report.checks if f"`{row.checker}`" in said)
        verdict = replace(verdict, required={*verdict.required, *rows})
    return replace(verdict, shown=new, noun="new finding", remark=remark)
