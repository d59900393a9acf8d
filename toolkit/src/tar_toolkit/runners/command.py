"""Runs a project's own test command as it is, and reads whatever results it gives."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tarloop import CannotCheck, in_thread

from .. import languages
from ..toolchains import Toolchain, Toolchains, stamp
from ..workspace import Workspace
from .events import read_events
from .ids import file_of
from .jobs import Job, read_report
from .junit import read_junit
from .records import Exit, Failure, SuiteReport, shorten
from .runner import Runner, Runners
from .sources import read_source
from .tap import read_tap

_PLACEHOLDER = re.compile(r"(?<!\$)\{(labels|files|junit)\}")
_NO_JUNIT = "The command succeeded, but wrote nothing to {junit}."
_IS_JUNIT = re.compile(rb"\s*(<[?!][^>]*>\s*)*<testsuites?[\s>]")
_BY_COMMAND = "The test command"


async def run_command(
    job: Job,
    command: str,
    *,
    name: str = "test command",
    toolchain: Toolchain | None = None,
    tap_id: Callable[[list[str]], str | None] = lambda titles: None,
) -> SuiteReport:
    """Run a shell command in the suite's folder, and return its settled report.

    Results come from the reporters that packs put into it, from JUnit XML that it writes, or else
    from TAP in its output. Without any of these the command is one test, judged by its exit code.

    Args:
        command: It may hold `{files}`, `{labels}` and `{junit}`.
        name: That of the one test. It must not change from run to run.
        toolchain: By default, those of all the workspace's languages, after `Runner.observe`.
        tap_id: Gives the id of a TAP test from its titles, if it knows the test's file.

    Raises:
        CannotCheck: The command, or a program in it, could not start.
    """
    descriptions = {"": toolchain.description} if toolchain else {}
    if not toolchain:
        toolchain, descriptions = await _all_toolchains(job)
    earlier = await _written_xml(job)
    ending = await job.run(_for_shell(job, command), toolchain, keep_stdout=True)
    report = read_events(job.lines("events.jsonl"), SuiteReport("", toolchain.description))
    if os.path.lexists(job.folder / "junit.xml"):
        _add_junit(job, report, job.folder / "junit.xml")
    elif "{junit}" in command and ending.exit_code == 0:
        report.ended |= not report.runner
        report.gaps.append(Failure(_NO_JUNIT, output=ending.output))
    elif not report.runner and not await _add_written_junit(job, report, earlier):
        _add_tap(job, report, ending, tap_id)
    if missing := ending.missing_program:
        if not report.outcomes:
            raise CannotCheck(f"The test command could not start: {missing}")
        report.gaps.append(Failure(f"Part of the test command could not start: {missing}"))
        ending, report.ended = replace(ending, exit_code=0), True
    elif not (report.runner or report.outcomes or report.ended or report.problems):
        _add_exit_code(report, f"{_anchor(job)}::{name}", ending)
    if languages_seen := [descriptions[n] for n in report.reporters if n in descriptions]:
        report.environment = ", ".join(languages_seen)
    files = set(map(file_of, report.outcomes))
    report.files_unknown = not all(os.path.isfile(job.ctx.workspace / f) for f in files)
    report.files_unknown |= _anchor(job) in files
    report.runner = f"{report.runner} by the test command" if report.runner else _BY_COMMAND
    return report.settle(ending)


def _for_shell(job: Job, command: str) -> list[str]:
    """Selectors reach the shell only as its arguments, never as part of its script."""
    arguments: list[str] = []

    def refer(placeholder: re.Match[str]) -> str:
        first = len(arguments) + 1
        if placeholder[1] == "labels":
            arguments.extend(_labels(job))
        else:
            paths = job.paths if placeholder[1] == "files" else [job.folder / "junit.xml"]
            arguments.extend(map(str, paths))
        return " ".join(f'"${{{at}}}"' for at in range(first, len(arguments) + 1))

    return ["/bin/sh", "-c", _PLACEHOLDER.sub(refer, command), "sh", *arguments]


def _labels(job: Job) -> list[str]:
    """None at all if a path has none. Everything is loaded then, and the reporters select."""
    root, runners = os.path.normpath(job.suite.root / job.suite.label_root), _runners(job)
    paths = [os.path.relpath(path, root) for path in job.paths]
    labels = [next(filter(None, (r.label(path) for r in runners)), "") for path in paths]
    return labels if all(labels) else []


def _runners(job: Job) -> list[Runner]:
    toolchains, runners = job.ctx.service(Toolchains), job.ctx.service(Runners)
    return [runners.of(p.name) for p in languages.installed() if toolchains.projects(p.name)]


async def _all_toolchains(job: Job) -> tuple[Toolchain, dict[str, str]]:
    """The workspace's toolchains as one, and the description of each by its pack's name."""
    toolchains, found = job.ctx.service(Toolchains), {}
    for runner in _runners(job):
        name = runner.language.name
        with suppress(CannotCheck):  # The command may not need it.
            found[name] = await toolchains.find(toolchains.owner(job.suite.root, name))
        if name in found:
            found[name] = runner.observe(job, found[name])
    joined = toolchains.joined(found.values())
    return joined, {name: one.description for name, one in found.items()}


def _anchor(job: Job) -> str:
    """The path in the id of a test whose file is not known: the manifest, or else the folder."""
    pack = languages.named(job.suite.language or "")
    names = (name for name in (pack.manifests if pack else ()) if (job.suite.root / name).exists())
    return os.path.normpath(f"{job.suite.name}/{next(names, '')}")


def _locate(job: Job, path: str) -> str | None:
    full = os.path.normpath(job.suite.root / path)
    return os.path.relpath(full, job.ctx.workspace) if read_source(job.ctx, full) else None


def _add_junit(job: Job, report: SuiteReport, path: Path) -> None:
    """Beside a pack's reporter, it may repeat those tests or hold those of another runner."""
    junit = SuiteReport("")
    read_junit(read_report(path, in_blocks=True), junit, lambda path: _locate(job, path))
    known = {test.rpartition("::")[2] for test in report.outcomes}
    unexplained = {} if report.failures else junit.failures
    for test, outcome in junit.outcomes.items():
        if test in unexplained or re.sub(r" \[\d+\]$", "", test.rpartition("::")[2]) not in known:
            report.record(test, outcome, junit.failures.get(test) or junit.skips.get(test))
    report.problems += junit.problems
    report.gaps += [] if report.runner else junit.gaps
    report.ended = junit.ended and (report.ended or not report.runner)


async def _written_xml(job: Job) -> dict[Path, tuple[int, ...]]:
    """The XML files that the job's commands have written so far, each with its stamp."""
    layer = await job.layer()
    files = (await in_thread(lambda: layer.changes(ignored=True))).files
    return {path: stamp(path) for name, path in files.items() if path and name.endswith(".xml")}


async def _add_written_junit(
    job: Job, report: SuiteReport, earlier: dict[Path, tuple[int, ...]]
) -> bool:
    """Read the reports that the command wrote to its layer, which no earlier run can have left."""
    written = sorted(path for path, _ in (await _written_xml(job)).items() - earlier.items())
    if not (reports := [path for path in written if _IS_JUNIT.match(_start_of(path))]):
        return False
    # A build may copy a project's test data, which can be such reports.
    names = {path.name for path in reports}
    visible = (await job.ctx.service(Workspace).current(names_only=True)).files
    data = (f for f in visible if os.path.basename(f) in names and f not in job.written)
    copied = {_start_of(job.ctx.workspace / file) for file in data}
    reports = [path for path in reports if _start_of(path) not in copied]
    for path in reports:
        read_junit(read_report(path, in_blocks=True), report, lambda path: _locate(job, path))
    return bool(reports)


def _start_of(path: Path) -> bytes:
    if path.is_symlink() or not path.is_file():
        return b""
    with suppress(OSError), path.open("rb") as file:
        return file.read(1 << 16).removeprefix(b"\xef\xbb\xbf")
    return b""


def _add_tap(
    job: Job, report: SuiteReport, ending: Exit, tap_id: Callable[[list[str]], str | None]
) -> None:
    anchor = _anchor(job)

    def test_id(titles: list[str]) -> str:
        if len(titles) > 1 and (file := _locate(job, titles[0])):
            return f"{file}::{' > '.join(titles[1:])}"
        return tap_id(titles) or f"{anchor}::{' > '.join(titles)}"

    is_tap = read_tap(ending.stdout.split("\n"), report, test_id, lambda path: _locate(job, path))
    if is_tap and ending.cut:
        report.problems.clear()
        report.ended = True
        report.gaps.append(Failure("The command printed more TAP than tr reads. Use {junit}."))


def _add_exit_code(report: SuiteReport, test: str, ending: Exit) -> None:
    report.exit_code_only.append(test)
    if ending.timed_out:
        report.record(test, "not_run")
        report.running[test] = None
        return
    report.ended = True
    failure = Failure(f"It ended with exit code {ending.exit_code}.", output=shorten(ending.output))
    report.record(test, "failed" if ending.exit_code else "passed", failure)
