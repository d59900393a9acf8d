"""go test."""

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from pathlib import PurePosixPath
from posixpath import basename

from tar_toolkit.runners import (
    MAX_PATTERN,
    Exit,
    Failure,
    Job,
    SuiteReport,
    Uncovered,
    escape_pattern,
    file_of,
    read_source,
    within,
)
from tarloop import CannotCheck

from ..sandbox import GO_DOWNLOAD, GO_MODULE_MISSING
from ..toolchain import find_go
from .events import GoReader, Package

NO_CACHE = "-count=1"
"""Turns off the cache of results, which knows nothing of the programs that a test runs."""
MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)
_TEST = re.compile(r"^[ \t]*func ((?:Test|Fuzz|Example)(?![a-z])\w*)\(", re.M)
_MISNAMED = re.compile(r"^func ((?:test|Test[a-z])\w*)\(\w+ \*testing\.T\) \{", re.M)
# The report goes to a file, since it holds all that the tests print and may be of any size.
_TO_FILE = 'out=$1; shift; pwd -P > "$out.folder"; exec "$@" > "$out"'
_IGNORED = '{{range .IgnoredGoFiles}}{{printf "%s/%s\\n" $.ImportPath .}}{{end}}'


async def run(job: Job) -> SuiteReport:
    go = await find_go(job.ctx, job.suite.project)
    if not (job.suite.root / "go.mod").exists():
        raise CannotCheck("The Go files are in no module. Run: go mod init NAME")
    module = MODULE.search(read_source(job.ctx, job.suite.root / "go.mod"))
    argv = [str(go.executable), "test", "-json", NO_CACHE, "-timeout=0", *_targets(job)]
    wrapped = ["/bin/sh", "-c", _TO_FILE, "sh", str(job.folder / "go.jsonl"), *argv]
    ending = await job.run(wrapped, go)

    ran_in = os.fsdecode(b"".join(job.lines("go.jsonl.folder"))).strip()  # It may be a copy.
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
        path = path.removeprefix(f"{ran_in}/").removeprefix(f"{job.ctx.workspace}/")
        for candidate in (PurePosixPath(job.suite.name, path), PurePosixPath(path)):
            if "vendor" not in candidate.parts and read_source(job.ctx, str(candidate)):
                return str(candidate)
        return None

    report = SuiteReport("go test", go.description)
    GoReader(report, package, locate).read(job.lines("go.jsonl"), ending)
    if not report.outcomes and GO_MODULE_MISSING.search(ending.output):
        raise CannotCheck(GO_DOWNLOAD)
    if Failure(GO_DOWNLOAD) in report.gaps and ending.exit_code == 1:
        ending = Exit(0)  # The gap accounts for the exit code.
    if "matched no packages" in ending.output and not report.outcomes:
        ending, report.ended = Exit(0), True
    if not job.select:  # A TestMain may choose among them.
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


def _tests_in(job: Job, file: str) -> list[str]:
    return [name for name in _TEST.findall(read_source(job.ctx, file)) if name != "TestMain"]


def _targets(job: Job) -> list[str]:
    """The packages, and the tests if only some are wanted."""
    packages, names, whole = set(), set(), False
    for selector in job.select or [job.suite.name]:
        file, _, name = selector.partition("::")
        path = job.ctx.workspace / file
        if path.is_dir():
            packages.add(f"./{path.relative_to(job.suite.root) / '...'}")
            whole = True
        else:
            packages.add(f"./{path.parent.relative_to(job.suite.root)}")
            names.update([name] if name else _tests_in(job, file))
    paths = (name.split("/") for name in sorted(names) if name.isprintable())
    pattern = (
        "|".join("/".join(f"^{escape_pattern(part)}$" for part in path) for path in paths) or "^$"
    )
    narrow = not whole and len(pattern) < MAX_PATTERN
    return [*([f"-run={pattern}"] if narrow else []), *sorted(packages)]
