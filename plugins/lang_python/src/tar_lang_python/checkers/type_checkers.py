"""Python's type checkers: ty, kept warm, or the project's own mypy or pyright."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, Literal

from tar_toolkit.checking import (
    CheckSettings,
    Diagnostic,
    Report,
    Servers,
    Severity,
    Target,
    Uncovered,
)
from tar_toolkit.languages import named
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Toolchains, setting
from tarloop import CannotCheck

from ..toolchain import Python, find_python
from .ty import Ty, ty_launch, ty_settings

_FEW_FILES = 20
_TY_EXCLUDES = [
    ".bzr",
    ".direnv",
    ".eggs",
    ".git-rewrite",
    ".pants.d",
    ".pytype",
    ".venv",
    "__pypackages__",
    "_build",
    "buck-out",
    "dist",
    "venv",
]
_SEVERITIES: dict[str, Severity] = {"error": "error", "warning": "warning"}


class PythonCheckSettings(CheckSettings):
    """This pack's keys in the table `[checks]`."""

    pack = "python"

    python_types: Literal["ty", "mypy", "pyright"] = "ty"


async def check_types(target: Target) -> Report:
    """The type errors in a project's share of a call, by the checker that the settings name."""
    checker = target.scope.ctx.settings.section(PythonCheckSettings).python_types
    return await target.attempt("types", checker, _CHECKERS[checker])


async def _ty(target: Target) -> Report:
    ctx = target.scope.ctx
    python = await find_python(ctx, target.project)
    covered = _seen_by_ty(target)

    async def check(ty: Ty) -> dict[str, list[Diagnostic]]:
        few = not target.scope.whole and len(covered) <= _FEW_FILES
        return await (ty.check_files(covered) if few else ty.check_all())

    launch = await ty_launch(ctx, target.project)
    found = await ctx.service(Servers).ask(Ty, launch, target.scope.files, check)
    diagnostics = [one for path in covered for one in found.get(path, ())]
    report = _report(target, "ty", python, covered, diagnostics)
    for name in ("pyproject.toml", "ty.toml"):  # Such as a rule that does not exist.
        if target.scope.holds(path := target.scope.workspace.relative(target.project.root / name)):
            report.diagnostics += found.get(path, ())
    return report


def _seen_by_ty(target: Target) -> list[str]:
    """ty says nothing of a file that its settings leave out, which would look like a pass."""
    workspace = target.scope.workspace
    root, settings = ty_settings(target.project, workspace.root)
    start = len(str(root)) - len(str(workspace.root))
    include, exclude = (setting(settings, list, "src", key) for key in ("include", "exclude"))
    suspect = re.compile("|".join(map(re.escape, _TY_EXCLUDES))).search
    included = cache(lambda: _anchored(include or ()))
    excluded = cache(lambda: _anchored([*(f"**/{n}/" for n in _TY_EXCLUDES), *(exclude or ())]))
    visible = target.scope.files.tree.files
    ignored = tuple(f"{folder}/" for folder in target.scope.files.tree.left_out)
    return [
        path
        for path in target.files
        if (path.isascii() or path.isprintable())  # It skips a name that is not UTF-8.
        and (path in visible or not path.startswith(ignored))
        and (include is None or included()(path[start:]))
        and not ((exclude or suspect(path)) and excluded()(path[start:]))
    ]


def _anchored(globs: Iterable[object]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    lines = (re.sub(r"^(!?)(?:\./|/|\.$)?", r"\1/", str(glob)) for glob in globs)
    try:
        return GitIgnoreSpec.from_lines("/**" if one == "/" else one for one in lines).match_file
    except ValueError as error:
        raise CannotCheck(f"In ty's settings: {error}") from None


async def _mypy(target: Target) -> Report:
    ctx, workspace = target.scope.ctx, target.scope.workspace
    python = await find_python(ctx, target.project)
    folder = ctx.service(Sandbox).cache / "mypy" / target.project.name
    argv = [str(python.program("mypy")), "--verbose", "--output=json", f"--cache-dir={folder}"]
    # Its cache trusts a file's size and whole-second time, which a quick edit leaves as they were.
    argv += ["--no-incremental"]
    done = await target.run(python, argv)
    if "Missing target module" in done.stderr:  # Its settings name no files.
        done = await target.run(python, [*argv, "."])
    items = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    errors = [item for item in items if item["severity"] == "error"]
    said = "\n".join(re.findall(r"^(?!LOG:|TRACE:)\S.*", done.output, re.M))
    stopped = done.returncode > 1 and not any(item["code"] == "syntax" for item in errors)
    if stopped or (done.returncode and not errors):
        raise CannotCheck(f"mypy exited with {done.returncode}: {said[-500:]}")
    listed = re.findall(r"BuildSource\(path='(.*?)', module", done.stderr)
    sources = {workspace.relative(target.project.root / name) for name in listed}
    diagnostics = [
        target.source(item["file"]).diagnostic(
            item["line"], item["column"] + 1, "error", "types", item["code"] or "", item["message"]
        )
        for item in errors
    ]
    report = _report(target, "mypy", python, [p for p in target.files if p in sources], diagnostics)
    if done.returncode > 1:
        report.add(
            target.gap("types", "mypy", f"A syntax error in {errors[0]['file']} stops mypy.")
        )
    return report


async def _find_pyright(target: Target, python: Python) -> tuple[Path, tuple[Path, ...]]:
    """The program, which may also come from npm, and the other folders that it needs."""
    toolchains, program = target.scope.ctx.service(Toolchains), python.find("pyright")
    if named("node"):
        node = await toolchains.find(toolchains.owner(target.project.root, "node"))
        return program or node.find("pyright") or python.program("pyright"), node.folders
    return python.program("pyright"), ()


async def _pyright(target: Target) -> Report:
    workspace = target.scope.workspace
    python = await find_python(target.scope.ctx, target.project)
    program, folders = await _find_pyright(target, python)
    argv = [str(program), "--pythonpath", str(python.executable)]
    report: dict[str, Any] = await target.read_json(python, [*argv, "--outputjson"], folders)
    listing = await target.run(python, [*argv, "--dependencies"], folders)
    listed = re.findall(r"^(\S.*\.pyi?)$", listing.stdout, re.M)
    sources = {workspace.relative(target.project.root / name) for name in listed}
    diagnostics = [
        target.source(item["file"]).diagnostic(
            item.get("range", {}).get("start", {}).get("line", 0) + 1,
            item.get("range", {}).get("start", {}).get("character", 0) + 1,
            _SEVERITIES.get(item["severity"], "info"),
            "types",
            item.get("rule", ""),
            item["message"],
            unit="utf-16-le",
        )
        for item in report["generalDiagnostics"]
    ]
    covered = [path for path in target.files if path in sources]
    return _report(target, "pyright", python, covered, diagnostics)


def _report(
    target: Target, checker: str, python: Python, covered: list[str], found: list[Diagnostic]
) -> Report:
    own = set(target.files)
    left_out = sorted(own.difference(covered))
    return Report(
        [one for one in found if one.path in own],
        [target.coverage("types", checker, python.description, len(covered))],
        [Uncovered(path, "types", f"excluded by {checker}'s settings") for path in left_out],
    )


_CHECKERS: dict[str, Callable[[Target], Awaitable[Report]]] = {
    "ty": _ty,
    "mypy": _mypy,
    "pyright": _pyright,
}
