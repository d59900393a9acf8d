"""A project's own test command."""

import os
import re
from pathlib import Path, PurePosixPath
from typing import get_args

from tar_toolkit.toolchains import Language, Toolchains
from tarloop import CannotCheck

from .bytecode import python_env
from .events import read_events
from .import_path import with_sources
from .jobs import INSIDE, NOT_FOUND, Job
from .junit import read_junit
from .records import Failure, Report
from .settings import Command
from .sources import read_source

_PLACEHOLDER = re.compile(r"\{(labels|files|junit)\}")
_NO_RESULTS = (
    "The command succeeded, but gave no result for any test. Have it write JUnit XML to {junit}."
)
_NO_JUNIT = "The command succeeded, but wrote nothing to {junit}."


async def run(job: Job, command: Command) -> Report:
    env, readable, names = await _environment(job)
    values = {
        "labels": _labels(job, command.label_root),
        "files": [str(path) for path in job.paths],
        "junit": [str(job.folder / "junit.xml")],
    }
    # Selectors reach the shell only as its arguments, never as part of its script.
    arguments: list[str] = []

    def refer(placeholder: re.Match[str]) -> str:
        first = len(arguments) + 1
        arguments.extend(values[placeholder[1]])
        return " ".join(f'"${{{at}}}"' for at in range(first, len(arguments) + 1))

    script = _PLACEHOLDER.sub(refer, command.command)
    ending = await job.run(["/bin/sh", "-c", script, "sh", *arguments], env, readable)
    report = read_events(job.lines("events.jsonl"), Report("", ", ".join(names)))
    if not report.runner and ending.exit_code == NOT_FOUND:
        raise CannotCheck(f"The test command could not start: {ending.output[-300:]}")
    if os.path.lexists(job.folder / "junit.xml"):
        _add_junit(job, report)
    elif ending.exit_code == 0 and (not report.runner or "{junit}" in command.command):
        report.ended |= not report.runner
        report.gaps.append(
            Failure(_NO_RESULTS if not report.runner else _NO_JUNIT, output=ending.output)
        )
    if report.runner and names:
        report.environment = names[0]
    report.runner = f"{report.runner} by the test command" if report.runner else "The test command"
    return report.settle(ending)


def _add_junit(job: Job, report: Report) -> None:
    """Beside pytest or unittest, it may repeat their tests or hold those of another runner."""
    junit = Report("")
    read_junit(job.lines("junit.xml", in_blocks=True), junit, lambda path: _locate(job, path))
    known = {test.rpartition("::")[2] for test in report.outcomes}
    unexplained = {} if report.failures else junit.failures
    for test, outcome in junit.outcomes.items():
        if test in unexplained or re.sub(r" \[\d+\]$", "", test.rpartition("::")[2]) not in known:
            report.record(test, outcome, junit.failures.get(test) or junit.skips.get(test))
    report.problems += junit.problems
    report.gaps += [] if report.runner else junit.gaps
    report.ended = junit.ended and (report.ended or not report.runner)


def _locate(job: Job, path: str) -> str | None:
    full = os.path.normpath(job.suite.root / path)
    return os.path.relpath(full, job.ctx.workspace) if read_source(job.ctx, full) else None


def _labels(job: Job, label_root: str) -> list[str]:
    """The selected modules and packages, as unittest and Django name them."""
    root, labels = os.path.normpath(job.suite.root / label_root), []
    for path in job.paths:
        relative = PurePosixPath(os.path.relpath(path, root))
        label = ".".join(relative.parts).removesuffix(".py").removesuffix(".__init__")
        if not re.match(r"\w", label):
            return []  # All are loaded then, and our hook leaves out those not selected.
        labels.append(label)
    return labels


async def _environment(job: Job) -> tuple[dict[str, str], list[Path], list[str]]:
    """The variables and folders of each toolchain that the project has, and their names."""
    toolchains = job.ctx.service(Toolchains)
    env: dict[str, str] = {}
    readable, names, paths = [], [], []
    for language in get_args(Language):
        if language != "python" and not toolchains.projects(language):
            continue
        try:
            found = await getattr(toolchains, language)(toolchains.owner(job.suite.root, language))
        except CannotCheck:
            continue
        if language == "python":
            found = with_sources(job, found)
        env |= python_env(job.ctx, found) if language == "python" else found.env
        paths.append(found.env.get("PATH", "").split(os.pathsep))
        readable += found.folders
        names.append(found.description)
    # Each toolchain puts its own folders before a common PATH.
    common = set.intersection(*map(set, paths)) if paths else set()
    folders = sorted(dict.fromkeys(f for path in paths for f in path if f), key=common.__contains__)
    env |= {"PATH": os.pathsep.join(folders)} if folders else {}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(INSIDE), env.get("PYTHONPATH")]))
    env["PYTEST_PLUGINS"] = "tarloop_tr.for_pytest"
    return env, readable, names
