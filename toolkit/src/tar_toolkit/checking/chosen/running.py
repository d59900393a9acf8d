"""Runs a check as the project does, and reads what it finds."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tarloop import CannotCheck, Context, in_thread

from ...diagnostics import Coverage, Diagnostic, Report
from ...sandbox import Finished, Sandbox
from ...toolchains import Toolchain, Toolchains, own_program
from ...workspace import Workspace
from ..checkers import Checkers
from ..commands import is_missing, placed, unplaced, with_an_error
from ..readers import ReportedProblem, read_lines, read_pattern
from ..running import MAX_REPORT_BYTES, checker_timeout, run_checker
from ..scope import OWN_COMMAND
from .caches import cache_for, cache_variables
from .known import ProjectCheck

_FILES_PER_RUN = 1_000
_RELEASE = re.compile(r"\d+\.\d+")


@dataclass(frozen=True)
class CheckerProgram:
    """The program that runs a check."""

    path: Path | None
    """None if there is none."""
    unlike: str = ""
    """Why it is not the project's own, so that what it finds is only advice."""


async def find_program(
    ctx: Context, check: ProjectCheck, files: Mapping[str, str]
) -> CheckerProgram:
    """Return the project's installed copy of a checker, or else one that can stand in for it.

    Args:
        files: The text of the workspace's files, in which a version may be pinned.
    """
    checkers: Checkers = check.pack.load("checkers")
    name, pin = check.checker.command.split()[0], check.version
    with suppress(CannotCheck):
        toolchain = await _toolchain(ctx, check)
        if path := checkers.installed_program(toolchain, name):
            if not pin or await _fits(ctx, toolchain, path, pin):
                return CheckerProgram(path)
            return CheckerProgram(path, f"not installed at {pin}")
        if check.checker.may_stand_in:
            path, pin = own_program(name), pin or checkers.pinned(name, files, check.folder)
            if pin and await _fits(ctx, toolchain, path, pin):
                return CheckerProgram(path)
            return CheckerProgram(path, "not installed")
    return CheckerProgram(None, "not installed")


async def _toolchain(ctx: Context, check: ProjectCheck) -> Toolchain:
    toolchains = ctx.service(Toolchains)
    if not check.pack.has("toolchain"):
        return toolchains.joined([])
    return await toolchains.find(toolchains.owner(check.folder, check.pack.name))


async def _fits(ctx: Context, toolchain: Toolchain, program: Path, pin: str) -> bool:
    """Whether its version starts with the pin's first two numbers, or with its only one."""
    argv = [str(program), "--version"]
    done = await run_checker(ctx, argv, env=toolchain.env, readable=toolchain.folders)
    wanted, found = re.findall(r"\d+", pin)[:2], _RELEASE.search(done.output)
    return found is not None and found[0].split(".")[: len(wanted)] == wanted


def files_for(check: ProjectCheck, paths: Iterable[str], root: Path) -> list[str]:
    """Return those of these files that a check may read, as far as its command tells."""
    paths = list(filter(check.may_read, paths))
    if not paths or not check.checker.per_file or check.files:
        return paths
    targets = check.split(lambda path: os.path.exists(root / path))[1] or ["."]
    return [p for p in paths if any(t in (".", p) or p.startswith(f"{t}/") for t in targets)]


async def run_project_check(
    ctx: Context, check: ProjectCheck, program: Path, only: Sequence[str] | None = None
) -> Report:
    """Run a check in the sandbox. What it writes is thrown away.

    Args:
        program: The path from `find_program`.
        only: For a checker of single files, those to give it in place of the project's. It may
            then report on a file that the project's own command passes over.

    Returns:
        A report as from `run_check_command`, whose findings are all errors. The state of its row
        is `absent` if a part of the checker is not installed.
    """
    row = Coverage(check.folder, OWN_COMMAND, check.checker.check, check.command)
    try:
        found = []
        for arguments in await _runs(ctx, check, only):
            done = await _run(ctx, check, program, arguments)
            if done.timed_out or done.cut or done.exceeded:
                raise CannotCheck(f"{check.name} {done.exceeded or 'timed out.'}")
            if done.returncode and is_missing(done):
                return Report([], [replace(row, state="absent", reason="not installed")])
            found += await in_thread(partial(_errors, ctx, check, done))
        return Report(found, [row])
    except CannotCheck as error:
        return Report([], [replace(row, state="failed", reason=str(error))])


async def _runs(ctx: Context, check: ProjectCheck, only: Sequence[str] | None) -> list[list[str]]:
    """The arguments of each run, without those that the checker is always given."""
    checker, root = check.checker, ctx.workspace
    if not (root / check.folder).is_dir():
        return []
    if only is None and not check.files:
        return [[one for word in check.arguments for one in _expanded(word, check, root)]]
    options = list(check.arguments)
    if not check.files:
        options = check.split(lambda path: os.path.exists(root / path))[0]
    if only is None:
        only = sorted(filter(check.may_read, (await ctx.service(Workspace).current()).files))
    options += (word for word in checker.with_files.split() if word not in options)
    names = [f"./{check.inside(path)}" for path in only]
    size = _FILES_PER_RUN if checker.per_file else len(names) or 1
    return [options + names[start : start + size] for start in range(0, len(names), size)]


def _expanded(word: str, check: ProjectCheck, root: Path) -> list[str]:
    if check.checker.expands_globs or word.startswith(("-", "/")) or ".." in word:
        return [word]
    return sorted(glob.glob(word, root_dir=root / check.folder)) or [word]


async def _run(ctx: Context, check: ProjectCheck, program: Path, arguments: list[str]) -> Finished:
    checker, sandbox = check.checker, ctx.service(Sandbox)
    checkers: Checkers = check.pack.load("checkers")
    found = await _toolchain(ctx, check)
    variables = dict(check.variables) | {"NO_COLOR": "1"}
    end = arguments.index("--") if "--" in arguments else len(arguments)
    async with sandbox.layer() as layer, cache_for(ctx, check, found, layer) as (folder, first):
        variables |= cache_variables(ctx, check, layer)
        trailing = [word.replace("{cache}", str(folder)) for word in shlex.split(checker.trailing)]
        words = [*checker.command.split()[1:], *checker.leading.split()]
        words += [*arguments[:end], *trailing, *arguments[end:]]
        async with checkers.command(ctx, found, layer, program, words) as (argv, toolchain):
            return await sandbox.run(
                [*first, *argv],
                cwd=ctx.workspace / check.folder,
                env=toolchain.env | variables,
                readable=(*toolchain.folders, program),
                max_output=MAX_REPORT_BYTES,
                timeout_s=checker_timeout(ctx),
                layer=layer,
            )


def _errors(ctx: Context, check: ProjectCheck, done: Finished) -> list[Diagnostic]:
    checker = check.checker
    if not done.returncode and not checker.lists:
        return []
    problems: list[ReportedProblem] = []
    if checker.read:
        with suppress(ValueError, LookupError, TypeError):
            problems = list(checker.read(done.stdout))
    else:
        problems = read_pattern(checker.line, done.output) if checker.line else []
        problems = problems or read_lines(done.output)
    if (origin := ctx.service(Workspace).origin) != ctx.workspace:  # A view is shown there too.
        start = re.compile(f"^{re.escape(str(origin))}/")
        problems = [
            replace(p, path=start.sub(lambda _: f"{ctx.workspace}/", p.path)) for p in problems
        ]
    found = placed(ctx, problems, ctx.workspace / check.folder, checker.check, real_only=True)
    if errors := [one for one in with_an_error(found) if one.severity == "error"]:
        if checker.formats:  # Its finding is about a whole file, whatever the first line holds.
            return list(
                {e.path: replace(e, source="", key=e.path, near="") for e in errors}.values()
            )
        return errors
    nameless = replace(unplaced(ctx, f"`{check.command}`", done), check=checker.check)
    return [nameless] if done.returncode else []
