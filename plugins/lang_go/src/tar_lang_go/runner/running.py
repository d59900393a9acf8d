"""go test."""

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import PurePosixPath
from posixpath import basename

from tar_toolkit.runners import (
    Exit,
    Failure,
    Job,
    SuiteReport,
    Uncovered,
    file_of,
    read_source,
    within,
)
from tarloop import CannotCheck, in_thread

from ..sandbox import GO_DOWNLOAD, GO_MODULE_MISSING
from ..toolchain import find_go
from ..toolchain.cache import BuildCache
from .commands import GoCommands
from .events import GoReader, Package
from .recorder import run_tests
from .selection import tests_in as _tests_in

MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)
_MISNAMED = re.compile(r"^func ((?:test|Test[a-z])\w*)\(\w+ \*testing\.T\) \{", re.M)
_IGNORED = '{{range .IgnoredGoFiles}}{{printf "%s/%s\\n" $.ImportPath .}}{{end}}'


async def run(job: Job) -> SuiteReport:
    """Run a job's tests. The report has a `recording` if the job asks for one and can get it."""
    go = await find_go(job.ctx, job.suite.project)
    if not (job.suite.root / "go.mod").exists():
        raise CannotCheck("The Go files are in no module. Run: go mod init NAME")
    module = MODULE.search(read_source(job.ctx, job.suite.root / "go.mod"))
    await job.ctx.service(BuildCache).warm(go, job.seconds_left)
    commands = GoCommands(job, go)
    runs = await run_tests(commands)
    ending, last = runs.ending, runs.last

    by_folder: dict[str, list[str]] = {}
    for file in job.suite.files:
        by_folder.setdefault(os.path.dirname(file) or ".", []).append(file)
    tests_in = cache(partial(_tests_in, job))
    ignored: list[str] = []
    if unsure := _with_variants(job, by_folder, tests_in):
        argv = [str(go.executable), "list", "-e", "-f", _IGNORED, *unsure]
        ignored = (await job.run(argv, go)).output.splitlines()

    def package(path: str) -> Package:
        inside = path.removeprefix(module[1]).lstrip("/") if module else ""
        folder = str(PurePosixPath(job.suite.name, inside))
        built = (f for f in by_folder.get(folder, []) if f"{path}/{basename(f)}" not in ignored)
        return Package(folder, {name: file for file in built for name in tests_in(file)})

    def locate(path: str) -> str | None:
        inside = last.relative(path)
        places = [inside] if inside else [f"{job.suite.name}/{path}", path]
        for candidate in map(PurePosixPath, places):
            if "vendor" not in candidate.parts and read_source(job.ctx, str(candidate)):
                return str(candidate)
        return None

    report = SuiteReport("go test", go.description)
    reader = GoReader(report, package, locate)
    reader.read(runs.events(), ending)
    if has_stopped := job.fail_fast and bool(report.failures):
        report.running.clear()
        report.ended = True
        report.gaps.append(Failure("The run ended at its first failure."))
    if runs.targets:
        from .footprints import RecordingReader  # It loads a parser.

        report.recording = await in_thread(RecordingReader(commands, runs).read)
        report.recording.seconds = reader.seconds
    if not report.outcomes and GO_MODULE_MISSING.search(ending.output):
        raise CannotCheck(GO_DOWNLOAD)
    if Failure(GO_DOWNLOAD) in report.gaps and ending.exit_code == 1:
        ending = Exit(0)  # The gap accounts for the exit code.
    if "matched no packages" in ending.output and not report.outcomes:
        ending, report.ended = Exit(0), True
    if not (job.select or has_stopped):  # A TestMain may choose among them.
        for file in dict.fromkeys(map(file_of, report.outcomes)):
            tests = (f"{file}::{name}" for name in tests_in(file) if name.startswith("Test"))
            report.uncovered += (
                Uncovered("tests", file, t) for t in tests if t not in report.outcomes
            )
        for files in by_folder.values():
            report.uncovered += _misnamed(job, files)
    return report.settle(report.keep(job.select, ending))


def _misnamed(job: Job, files: list[str]) -> list[Uncovered]:
    """A package's functions such as `testTotal(t *testing.T)`, which nothing calls or runs."""
    sources = {file: read_source(job.ctx, file) for file in files}
    found = [(file, name) for file, text in sources.items() for name in _MISNAMED.findall(text)]
    uses = Counter(re.findall(r"\w+", "\n".join(sources.values())) if found else ())
    return [Uncovered("tests", file, f"{file}::{name}") for file, name in found if uses[name] == 1]


def _with_variants(
    job: Job, by_folder: dict[str, list[str]], tests_in: Callable[[str], list[str]]
) -> list[str]:
    """The packages that define a test twice, as for two systems. Go reports only its name."""
    paths = {file_of(selector) for selector in job.select}
    parents = {os.path.dirname(path) or "." for path in paths}
    found = []
    for folder, files in by_folder.items():
        if not paths or folder in parents or any(within(folder, path) for path in paths):
            names = [name for file in files for name in tests_in(file)]
            if len(set(names)) < len(names):
                found.append(f"./{os.path.relpath(folder, job.suite.name)}")
    return found
