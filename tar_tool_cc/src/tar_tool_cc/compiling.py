"""Hands each language its share of a call, and joins the reports."""

from importlib import import_module
from types import ModuleType

from tar_toolkit.checking.scope import Scope, combined
from tar_toolkit.checking.verdict import Verdict
from tar_toolkit.diagnostics import Diagnostic, Uncovered
from tar_toolkit.toolchains import Language
from tarloop import Context, Result

_MODULES: dict[Language, str] = {"python": ".python", "node": ".typescript", "go": ".go"}
_LANGUAGES: dict[str, Language] = {
    "python": "python",
    "typescript": "node",
    "javascript": "node",
    "go": "go",
}


async def compile_paths(ctx: Context, paths: list[str] | None, language: str | None) -> Result:
    scope = await Scope.of(ctx, paths)
    wanted = [_LANGUAGES[language]] if language and not paths else _MODULES
    report = await combined(
        *(_module(name).compile_files(scope) for name in wanted if scope.has(name))
    )
    # No program has a line that starts so. A template does, and is source only once filled in.
    templates = {one.path for one in report.diagnostics if _is_template(one)}
    report.diagnostics = [one for one in report.diagnostics if one.path not in templates]
    report.uncovered += (Uncovered(path, "compile", "a template") for path in sorted(templates))
    report.uncovered += (Uncovered(path, "compile", reason) for path, reason in scope.strays())
    needed = await scope.needed(report)
    first = scope.touched(report.diagnostics)
    return Verdict(report, report.diagnostics, "error", needed, first=first).result()


def _module(language: Language) -> ModuleType:
    return import_module(_MODULES[language], __package__)


def _is_template(error: Diagnostic) -> bool:
    return error.code == "SyntaxError" and error.source.startswith(("{%", "<%"))


async def compile_snippet(ctx: Context, code: str, language: str) -> Result:
    report = await _module(_LANGUAGES[language]).compile_snippet(ctx, code, language)
    return Verdict(report, report.diagnostics, "error", more="fix these first").result()
