"""Hands each language its share of a call, and joins the reports."""

from tar_toolkit.checking import (
    CheckCommandSettings,
    Checkers,
    Diagnostic,
    Scope,
    Uncovered,
    Verdict,
)
from tar_toolkit.languages import Language, language_of
from tarloop import Context, Result


async def compile_paths(ctx: Context, paths: list[str] | None, pack: Language | None) -> Result:
    """Compile these files and folders. Without any: everything, or everything of one pack."""
    scope = await Scope.of(ctx, paths)
    report = await scope.check(["compile"], [pack] if pack and not paths else [])
    # No program has a line that starts so. A template does, and is source only once filled in.
    templates = {one.path for one in report.diagnostics if _is_template(one)}
    report.diagnostics = [one for one in report.diagnostics if one.path not in templates]
    report.uncovered += (Uncovered(path, "compile", "a template") for path in sorted(templates))
    report.uncovered += (Uncovered(path, "compile", reason) for path, reason in scope.strays())
    needed = await scope.needed(report)
    first = scope.touched(report.diagnostics)
    verdict = Verdict(report, report.diagnostics, "error", needed, first=first)
    if not (report.checks or report.uncovered) or not all(map(language_of, scope.named)):
        verdict.remark = _for_other_languages(ctx)
    return verdict.result()


def _for_other_languages(ctx: Context) -> str:
    if ctx.settings.section(CheckCommandSettings).checks:
        return "Call sa, which runs the project's own check commands."
    return "For another language, list its check commands in [verify] checks, and call sa."


def _is_template(error: Diagnostic) -> bool:
    return error.code == "SyntaxError" and error.source.startswith(("{%", "<%"))


async def compile_snippet(ctx: Context, code: str, pack: Language, dialect: str) -> Result:
    """Compile code that is in no file. Raises `CannotCheck` if the pack cannot."""
    checkers: Checkers = pack.load("checkers")
    report = await checkers.compile_snippet(ctx, code, dialect)
    return Verdict(report, report.diagnostics, "error", more="fix these first").result()
