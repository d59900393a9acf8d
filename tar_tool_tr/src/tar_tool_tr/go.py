"""go test."""

import os
import re
from pathlib import PurePosixPath

from tar_toolkit.toolchains import Toolchains
from tarloop import CannotCheck

from .go_events import DOWNLOAD, NOT_DOWNLOADED, GoReader, Package
from .jobs import MAX_PATTERN, Job, escape
from .records import Exit, Failure, Report
from .sources import read_source

_MODULE = re.compile(r'^module\s+"?([^\s"]+)', re.M)
_TEST = re.compile(r"^[ \t]*func ((?:Test|Fuzz|Example)(?![a-z])\w*)\(", re.M)
# The report goes to a file, since it holds all that the tests print and may be of any size.
_TO_FILE = 'out=$1; shift; pwd -P > "$out.folder"; exec "$@" > "$out"'


async def run(job: Job) -> Report:
    go = await job.ctx.service(Toolchains).go(job.suite.project)
    if not (job.suite.root / "go.mod").exists():
        raise CannotCheck("The Go files are in no module. Run: go mod init NAME")
    module = _MODULE.search(read_source(job.ctx, job.suite.root / "go.mod"))
    # -count=1 turns off the cache of results, which knows nothing of programs that a test runs.
    argv = [str(go.executable), "test", "-json", "-count=1", "-timeout=0", *_targets(job)]
    wrapped = ["/bin/sh", "-c", _TO_FILE, "sh", str(job.folder / "go.jsonl"), *argv]
    ending = await job.run(wrapped, go.env, list(go.folders))

    ran_in = os.fsdecode(b"".join(job.lines("go.jsonl.folder"))).strip()  # It may be a copy.
    by_folder: dict[str, list[str]] = {}
    for file in job.suite.files:
        by_folder.setdefault(os.path.dirname(file) or ".", []).append(file)

    def package(path: str) -> Package:
        inside = path.removeprefix(module[1]).lstrip("/") if module else ""
        folder = str(PurePosixPath(job.suite.name, inside))
        files = by_folder.get(folder, [])
        return Package(folder, {name: file for file in files for name in _tests_in(job, file)})

    def locate(path: str) -> str | None:
        path = path.removeprefix(f"{ran_in}/").removeprefix(f"{job.ctx.workspace}/")
        for candidate in (PurePosixPath(job.suite.name, path), PurePosixPath(path)):
            if "vendor" not in candidate.parts and read_source(job.ctx, str(candidate)):
                return str(candidate)
        return None

    report = Report("go test", go.description)
    GoReader(report, package, locate).read(job.lines("go.jsonl"), ending)
    if not report.outcomes and NOT_DOWNLOADED.search(ending.output):
        raise CannotCheck(DOWNLOAD)
    if Failure(DOWNLOAD) in report.gaps and ending.exit_code == 1:
        ending = Exit(0)  # The gap accounts for the exit code.
    if "matched no packages" in ending.output and not report.outcomes:
        ending, report.ended = Exit(0), True
    return report.settle(report.keep(job.select, ending))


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
    pattern = "|".join("/".join(f"^{escape(part)}$" for part in path) for path in paths) or "^$"
    narrow = not whole and len(pattern) < MAX_PATTERN
    return [*([f"-run={pattern}"] if narrow else []), *sorted(packages)]
