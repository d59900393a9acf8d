"""Runs a job's tests so that they leave a record, without letting that decide an outcome.

Counters can change what a test does: they cost allocations, a child process warns if it cannot
write them, and atomic ones hide races. So a package that fails with them, or that could pass
because of them, runs again without, and that run is the one that is reported.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tar_toolkit.runners import Exit, read_source

from .commands import GoCommand, GoCommands
from .listing import LIST, Target, read_listing

_PACKAGE = re.compile(rb'\{"Time":"[^"]*","Action":"(\w+)","Package":("[^"]+")(,"Test")?')
_ASKS_FOR_COVERAGE = re.compile(r"\btesting\.Cover|GOCOVERDIR")


@dataclass
class Runs:
    """The `go test` commands of a job."""

    plain: list[GoCommand] = field(default_factory=list)
    counted: GoCommand | None = None
    """The one with counters."""
    passed: set[str] = field(default_factory=set)
    """The packages that passed with counters."""
    again: set[str] = field(default_factory=set)
    """The packages whose outcomes with counters do not count."""
    targets: list[Target] = field(default_factory=list)
    """Empty if nothing is recorded."""
    why_uncounted: str = ""

    @property
    def last(self) -> GoCommand:
        return next(filter(None, (*reversed(self.plain), self.counted)))

    @property
    def ending(self) -> Exit:
        """How the commands that count ended, as one."""
        endings = [command.ending for command in self.plain or [self.last]]
        code = next((e.exit_code for e in reversed(endings) if e.exit_code != 0), 0)
        return replace(endings[-1], exit_code=code, output="".join(e.output for e in endings))

    def events(self) -> Iterator[bytes]:
        """The lines of their reports that count."""
        for line in self.counted.stdout() if self.counted else ():
            event = _PACKAGE.match(line)
            if not self.again or (event and _name(event) not in self.again):
                yield line
        for command in self.plain:
            yield from command.stdout()


async def run_tests(commands: GoCommands) -> Runs:
    """Run the job's tests, recording what its `watch` asks for."""
    job, patterns, runs = commands.job, commands.selection.patterns, Runs()
    covered: set[str] = set()
    if job.watch and commands.can_launch:
        listed = await commands.run([*LIST, *patterns])
        if listed.ending.exit_code == 0:
            text = b"".join(listed.stdout()).decode(errors="replace")
            runs.targets = read_listing(text, listed.relative)
        runs.why_uncounted = _why_uncounted(commands)
        watched = {file for file in job.watch.files if not file.endswith("_test.go")}
        linked = (package for target in runs.targets for package in target.linked)
        covered = {p.import_path for p in linked if not watched.isdisjoint(p.sources)}
    if covered and not runs.why_uncounted:
        await _run_counted(commands, runs, covered)
    else:
        runs.plain.append(await commands.test(patterns))
    return runs


def _why_uncounted(commands: GoCommands) -> str:
    if commands.job.watch and commands.job.watch.is_optional:
        return "its lines were not counted in this run"
    if commands.has_flag(r"cover\w*|overlay|toolexec"):
        return "GOFLAGS sets up coverage or a build of its own"
    if re.match(r"1\.1?\d(?!\d)", commands.go.version):
        return "counting lines needs Go 1.20"
    return ""


async def _run_counted(commands: GoCommands, runs: Runs, covered: set[str]) -> None:
    # For a covered package without tests, Go would first build a tool to print "0.0%".
    paths = [t.import_path for t in runs.targets if t.linked or t.import_path not in covered]
    counted = runs.counted = await commands.test(paths, sorted(covered))
    failed: set[str] = set()
    for event in filter(None, map(_PACKAGE.match, counted.stdout())):
        if not event[3] and event[1] in (b"pass", b"skip", b"fail"):
            (failed if event[1] == b"fail" else runs.passed).add(_name(event))
    if counted.ending.timed_out:
        return
    runs.again = {
        target.import_path
        for target in runs.targets
        if target.import_path not in runs.passed or _may_pass_wrongly(commands, target, covered)
    }
    first = runs.again & failed if commands.job.fail_fast else set()
    for packages in filter(None, (first, runs.again - first)):
        runs.plain.append(await commands.test(sorted(packages)))
        if runs.last.ending.exit_code != 0:
            break


def _may_pass_wrongly(commands: GoCommands, target: Target, covered: set[str]) -> bool:
    if commands.has_flag("race") and any(p.import_path in covered for p in target.linked):
        return True
    sources = (read_source(commands.job.ctx, file) for file in target.test_files)
    return any(map(_ASKS_FOR_COVERAGE.search, sources))


def _name(event: re.Match[bytes]) -> str:
    return event[2][1:-1].decode(errors="replace")
