"""Runs the steps of a test script that start no runner that we know, as they are written."""

import re
from functools import partial
from pathlib import PurePosixPath
from posixpath import normpath

from tar_toolkit.runners import (
    Failure,
    Job,
    SuiteReport,
    Uncovered,
    file_of,
    read_source,
    run_command,
    shorten,
)
from tarloop import CannotCheck

from ..toolchain import Node
from .focus import find_focused
from .observing import with_hook
from .scripts import Other

# As `npm audit` says, or `npx` for a program that is not installed.
_NEEDS_REGISTRY = re.compile(
    r"^(npm (error|ERR!|warn)|error|.?ERR_PNPM).*"
    r"(audit (endpoint|request)|EAI_AGAIN|ENOTFOUND|ENETUNREACH|ECONNREFUSED)",
    re.M,
)
_AVA = re.compile(r"(^| )ava( |$)")
_AVA_WITHOUT_FILES = re.compile(r"(^| )ava( --\S+)*$")


def manifest(job: Job) -> str:
    """The path that stands for the test script in a report."""
    return normpath(f"{job.suite.name}/package.json")


async def run_tests(job: Job, node: Node, step: Other) -> SuiteReport:
    """Run a step that may run tests. Raises CannotCheck if it cannot start."""
    is_ava, line = bool(_AVA.search(step.line)), step.line
    selected = list(dict.fromkeys(map(file_of, job.select)))
    files = selected if selected and set(selected) <= set(job.suite.files) else []
    if files and _AVA_WITHOUT_FILES.search(line):
        line += " {files}"
    else:
        files = job.suite.files
    files = [f for f in files if is_ava and re.search("""["']ava["']""", read_source(job.ctx, f))]
    report = await run_command(
        job,
        Other(line, "test", step.setup).command,
        name=" ".join(step.line.split())[:100],
        toolchain=with_hook(job, node),
        tap_id=partial(_ava_id, {file: _ava_prefix(file) for file in files}),
    )
    by_hook, _, _ = report.runner.rpartition(" by the test command")
    report.runner = by_hook or ("ava" if is_ava else "The test script")
    if not by_hook.startswith("mocha"):
        find_focused(job, report, silent=is_ava)
    return report


async def run_other(job: Job, node: Node, step: Other, is_needed: bool) -> SuiteReport:
    """Run a build or a check. Its failure is an error of package.json, and it counts as no test.

    One that cannot start is named as left out or, if the tests need it, raises CannotCheck.
    """
    report = SuiteReport("", ended=True)
    ending = None if step.kind == "online" else await job.run(["/bin/sh", "-c", step.command], node)
    if ending and is_needed and (missing := ending.missing_program):
        raise CannotCheck(f"The build before the tests could not start: {missing}")
    if (
        not ending
        or ending.missing_program
        or (ending.exit_code and not is_needed and _NEEDS_REGISTRY.search(ending.output))
    ):
        report.uncovered.append(Uncovered("step", job.suite.name, step.line))
        return report
    if ending.exit_code and not ending.timed_out:
        message = f"`{step.line[:100]}` ended with exit code {ending.exit_code}."
        failure = Failure(message, output=shorten(ending.output), phase="the test script")
        report.record(manifest(job), "error", failure)
    return report.settle(ending)


def _ava_prefix(file: str) -> list[str]:
    """The parts of a path as ava puts them before a title, if it left out no common folder."""
    *folders, name = PurePosixPath(file).parts
    stem = re.sub(r"^test-|(\.spec|\.test)?\.\w+$", "", name)
    return [*(folder for folder in folders if folder != "__tests__"), stem]


def _ava_id(prefixes: dict[str, list[str]], titles: list[str]) -> str | None:
    """ava names a test's file in short, and not at all if it runs only one."""
    if len(prefixes) == 1:
        return f"{next(iter(prefixes))}::{titles[-1]}"
    parts = titles[-1].split(" \u203a ")
    for count in range(len(parts) - 1, 0, -1):
        if files := [file for file, p in prefixes.items() if p[-count:] == parts[:count]]:
            return f"{min(files, key=len)}::{' > '.join(parts[count:])}"
    return None
