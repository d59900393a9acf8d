"""From a command's exit code and output to a report: a pack's command, or the project's own."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path

from tarloop import CannotCheck, Context, in_thread

from ..diagnostics import Check, Coverage, Diagnostic, Report, Severity, Source
from ..sandbox import Finished, Sandbox
from ..text import decode
from ..toolchains import Toolchains, which
from ..workspace import Workspace
from ..workspace.tree import read_regular
from .checkers import CheckCommand
from .readers import ReportedProblem, read_lines, read_sarif
from .running import (
    MAX_REPORT_BYTES,
    checker_failure,
    checker_timeout,
    run_checker,
    scratch_folder,
    workspace_source,
)
from .scope import OWN_COMMAND, UNPLACED, Target

_NOT_RUN = (126, 127)  # The shell's codes for a program that cannot be run or found.
# What a shell, env, make or a launcher of modules and subcommands says of a missing program.
_MISSING = re.compile(
    r"^(?:[^\s:]+: (?:(?:line )?\d+: )?[^\s:]+: command not found"
    r"|[^\s:]+: \d+: [^\s:]+: not found"
    r"|\S*env: \S+: No such file or directory"
    r"|\S*make(?:\[\d+\])?: \*\*\* .* Error 127"
    r"|/[^\s:]+: No module named \S+"
    r"|error: \S+ is not installed for the toolchain .*"
    r"|error: no such (?:sub)?command: \S+)$",
    re.M,
)
_SHOWN_OUTPUT = 900


async def run_check_command(ctx: Context, command: str) -> Report:
    """Run one of the project's own check commands, by the shell, in the workspace's root.

    It runs in the sandbox with the environments of the workspace's toolchains, and what it writes
    is thrown away. Findings are read from SARIF, on standard output or in the file that `{sarif}`
    in the command stands for, or else from lines of `path:line:column: message`.

    Returns:
        A report with one row in `checks`, whose checker is the command. Its state is `failed`,
        with the reason, if the command could not run. Otherwise there is a finding of severity
        `error` exactly if the exit code is not 0 or the SARIF holds an error. If the output names
        no place, that is a single finding for which `is_unplaced` holds.
    """
    row = Coverage(".", OWN_COMMAND, "lint", command)
    try:
        return Report(await _run_in_shell(ctx, command), [row])
    except CannotCheck as error:
        return Report([], [replace(row, state="failed", reason=str(error))])


async def _run_in_shell(ctx: Context, command: str) -> list[Diagnostic]:
    sandbox, name = ctx.service(Sandbox), f"`{command}`"
    if not command.strip():
        raise CannotCheck("A check command is empty.")
    toolchain = await ctx.service(Toolchains).for_shell()
    with scratch_folder(ctx) as folder:
        log = folder / "findings.sarif"
        async with sandbox.layer() as layer:
            done = await sandbox.run(
                ["sh", "-c", command.replace("{sarif}", shlex.quote(str(log)))],
                env=toolchain.env,
                readable=toolchain.folders,
                max_output=MAX_REPORT_BYTES,
                timeout_s=checker_timeout(ctx),
                layer=layer,
            )
        if done.exceeded:
            raise CannotCheck(f"{name}: {done.exceeded}")
        if done.timed_out or done.cut or done.returncode in _NOT_RUN:
            raise checker_failure(ctx, name, done)
        sarif = None
        if "{sarif}" in command:
            try:
                sarif = decode(read_regular(str(log), MAX_REPORT_BYTES))
            except OSError:
                if not done.returncode:
                    raise CannotCheck(f"{name} wrote no file at {{sarif}}.") from None
            if sarif and layer.copy_root:
                sarif = sarif.replace(str(layer.copy_root), str(ctx.workspace))
    found = await in_thread(lambda: _findings(ctx, name, done, ctx.workspace, "lint", sarif))
    if done.returncode and any(one.severity != "info" for one in found):
        return with_an_error(found)
    if missing := _MISSING.search(done.stderr):  # In a pipe or a `$()`, the exit code can be 0.
        raise CannotCheck(f"{name} needs a program that is missing: {missing[0]}")
    if not done.returncode:  # The project lets these pass.
        return [one if one.severity == "error" else replace(one, severity="info") for one in found]
    if grant := sandbox.blame(done.output):
        raise CannotCheck(f"{name} exited with {done.returncode}. {grant}")
    return [*found, unplaced(ctx, name, done)]


def is_missing(done: Finished) -> bool:
    """Whether a command failed for lack of a program."""
    return done.returncode in _NOT_RUN or bool(_MISSING.search(done.stderr))


def with_an_error(found: list[Diagnostic]) -> list[Diagnostic]:
    """If a command fails with warnings alone, then those are its errors."""
    if any(one.severity == "error" for one in found):
        return found
    return [replace(one, severity="error") if one.severity == "warning" else one for one in found]


def unplaced(ctx: Context, name: str, done: Finished) -> Diagnostic:
    """Its key leaves the output out, since times and the like differ from run to run."""
    summary = f"{name} exited with {done.returncode}"
    found = Source(ctx.workspace, ".", b"").diagnostic(1, 1, "error", "lint", UNPLACED, summary)
    output = done.output.strip()
    said = f"...{output[-_SHOWN_OUTPUT:]}" if len(output) > _SHOWN_OUTPUT else output
    return replace(found, message=f"{summary}: {said}" if said else f"{summary}.")


async def run_pack_command(target: Target, command: CheckCommand, check: Check) -> Report:
    """Run a pack's command for one project. Raises `CannotCheck` if it gives no usable report."""
    ctx, root = target.scope.ctx, target.project.root
    has_toolchain = target.pack.has("toolchain")
    toolchain = await ctx.service(Toolchains).find(target.project) if has_toolchain else None
    folders = toolchain.bins if toolchain else ctx.service(Sandbox).path
    program = command.program or command.argv[0]
    if command.install and not which(program, folders):
        return target.gap(check, command.name, f"Run: {command.install}", absent=True)
    files = [f"./{os.path.relpath(ctx.workspace / path, root)}" for path in target.files]
    argv = [part for word in command.argv for part in (files if word == "{files}" else [word])]
    env, readable = (toolchain.env, toolchain.folders) if toolchain else ({}, ())
    done = await run_checker(ctx, argv, cwd=root, env=env, readable=readable, read_only=False)
    if command.read:
        report = command.read(target, done, check)
    else:
        report = Report(await in_thread(lambda: _findings(ctx, command.name, done, root, check)))
    if done.returncode and all(one.severity == "info" for one in report.diagnostics):
        raise checker_failure(ctx, command.name, done)
    if check == "compile":  # A compiler's warnings are for `sa`.
        found = with_an_error(report.diagnostics) if done.returncode else report.diagnostics
        report.diagnostics = [one for one in found if one.severity == "error"]
    covered = len(set(target.files) - {file.path for file in report.uncovered})
    environment = toolchain.description if toolchain else ""
    report.checks.append(target.coverage(check, command.name, environment, covered))
    return report


def _findings(
    ctx: Context, name: str, done: Finished, folder: Path, check: Check, sarif: str | None = None
) -> list[Diagnostic]:
    """The findings of a command that ran in `folder`. Raises `CannotCheck` on broken SARIF."""
    if sarif is None and done.stdout.lstrip("\ufeff \r\n")[:1] == "{" and '"runs"' in done.stdout:
        sarif = done.stdout
    try:
        problems = read_lines(done.output) if sarif is None else read_sarif(sarif)
    except ValueError as error:
        raise CannotCheck(f"The SARIF of {name} cannot be used: {error}.") from None
    found = placed(ctx, problems, folder, check, "error" if done.returncode else "warning")
    if done.returncode or sarif is not None:
        return found
    return [replace(one, severity="warning") if one.severity == "error" else one for one in found]


def placed(
    ctx: Context,
    problems: Iterable[ReportedProblem],
    folder: Path,
    check: Check,
    severity: Severity = "error",
    real_only: bool = False,
) -> list[Diagnostic]:
    """What a command that ran in `folder` reports, as findings in the workspace's files.

    Args:
        severity: For a problem that states none.
        real_only: Leave out a problem whose file does not exist, even if it states a severity.
    """
    workspace = ctx.service(Workspace)
    locate = _Locator(workspace, folder)
    by_file: dict[str, list[ReportedProblem]] = defaultdict(list)
    for problem in dict.fromkeys(problems):
        # A line of a log can look like a finding, but seldom has a severity or names a real file.
        if path := locate(problem.path):
            by_file[path].append(problem)
        elif problem.severity and not real_only:
            by_file[problem.path or "."].append(problem)
    found = []
    for path, own in by_file.items():
        source = workspace_source(workspace, path)
        for one in own:
            what = one.severity or severity, check, one.code, one.message
            found.append(source.diagnostic(one.line, one.column, *what))
    return found


class _Locator:
    """Finds the file that a command names, even if it ran a checker in another folder."""

    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace = workspace
        above = (one for one in folder.parents if one.is_relative_to(workspace.root))
        self._folders = [folder, *above]
        self._by_name = cache(self._list_by_name)

    def __call__(self, path: str) -> str | None:
        for folder in self._folders:
            if os.path.isfile(full := os.path.normpath(folder / path)):
                return self._workspace.relative(full)
        ending = f"/{os.path.normpath(path)}"
        alike = self._by_name().get(os.path.basename(path), ())
        fitting = [file for file in alike if file.endswith(ending)]
        return fitting[0] if len(fitting) == 1 else None

    def _list_by_name(self) -> dict[str, list[str]]:
        files = defaultdict(list)
        for path in self._workspace.scan().files:
            files[os.path.basename(path)].append(path)
        return files
