"""Makes a `Recording` from what a job's test programs left behind."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from tar_toolkit.runners import SOMEWHERE, Footprint, Recording, read_source

from .commands import GoCommand, GoCommands
from .coverage import Blocks, CodeLines, read_profile
from .listing import Target
from .recorder import Runs
from .startup import Startup

_MAIN = re.compile(r"^package main\b", re.M)
_RENUMBERED = re.compile(r"^//line |/\*line ", re.M)
_NAMES_GO = re.compile(r'"(go|make)"|\bgexec\.Build')


@dataclass
class _Log:
    """What Go's test log says of one test program."""

    is_whole: bool = False
    read: set[str] = field(default_factory=set)
    own_starts: int = 0
    """How often it started itself."""
    names_go: bool = False
    """Whether it looked for the go command, or started it."""


class RecordingReader:
    """Reads the recording of one job."""

    def __init__(self, commands: GoCommands, runs: Runs) -> None:
        self._job, self._go, self._runs = commands.job, commands.go, runs
        self._watched = self._job.watch.files if self._job.watch else frozenset()
        self._source = cache(self._read_source)
        self._code = cache(lambda file: CodeLines(self._source(file).encode(errors="replace")))
        self._startup = Startup(self._source)
        self._recording = Recording(languages={"go"})
        self._unseen: dict[str, str] = {}
        """Why each watched source may have run more than was counted."""

    def read(self) -> Recording:
        """The footprint of each package that has tests."""
        recording, targets = self._recording, self._runs.targets
        for target in targets:
            if target.test_files:
                recording.footprints.append(self._footprint(target))
        left_out = {file for t in targets for p in t.linked for file in p.left_out}
        for file, reason in self._unseen.items():
            ran = set().union(*(f.lines.get(file, ()) for f in recording.footprints))
            all_ran = file in recording.code_lines and recording.code_lines[file] <= ran
            if not all_ran and (file not in left_out or _MAIN.search(self._source(file))):
                recording.unmeasured[file] = reason
        return recording

    def _read_source(self, file: str) -> str:
        if file in self._job.replaced:
            return self._job.replaced[file].decode(errors="replace")
        return read_source(self._job.ctx, file)

    def _footprint(self, target: Target) -> Footprint:
        log, linked = self._log(target), target.linked
        starts = target.starts_programs or self._startup.starts_programs(linked)
        footprint = Footprint(target.test_files, read=log.read | self._build_inputs(target))
        footprint.lines = {file: {SOMEWHERE} for package in linked for file in package.sources}
        footprint.is_partial = (
            starts
            or not log.is_whole
            or any(package.has_c for package in linked)
            or self._startup.may_read(linked)
        )
        self._count_lines(target, log, footprint)
        if starts:
            texts = (self._source(file) for file in footprint.lines if "test" in file)
            builds = log.names_go or any(map(_NAMES_GO.search, texts))
            for file in self._watched:
                if file.endswith(".go") and (builds or _MAIN.search(self._source(file))):
                    reason = f"the tests of {target.import_path} may build and start a program"
                    self._unseen.setdefault(file, reason)
        return footprint

    def _build_inputs(self, target: Target) -> set[str]:
        inputs = {os.path.normpath(f"{self._job.suite.name}/vendor/modules.txt")}
        if self._go.work:
            work = str(self._go.work.relative_to(self._job.ctx.workspace))
            inputs |= {work, f"{work}.sum"}
        for package in target.linked:
            inputs |= package.inputs | (set(package.left_out) - self._watched)
        return inputs

    def _count_lines(self, target: Target, log: _Log, footprint: Footprint) -> None:
        profile, why_short = self._profile(target, log)
        for package in target.linked:
            for file in self._watched.intersection(package.sources):
                if file.endswith("_test.go"):
                    self._unseen[file] = "Go counts no lines in test files"
                elif _RENUMBERED.search(self._source(file)):
                    self._unseen[file] = "its //line comments renumber its lines"
                elif profile is None:
                    self._unseen[file] = why_short
                else:
                    blocks = profile.get(f"{package.import_path}/{os.path.basename(file)}", {})
                    lines = self._code(file).measure(blocks)
                    self._recording.code_lines.setdefault(file, set()).update(lines)
                    footprint.lines[file] = {n for n, ran in lines.items() if ran} or {SOMEWHERE}
                    if why_short:
                        self._unseen[file] = why_short

    def _profile(self, target: Target, log: _Log) -> tuple[dict[str, Blocks] | None, str]:
        """What was counted in a package's tests, and why that may not be all that ran."""
        counted, tests = self._runs.counted, f"the tests of {target.import_path}"
        if not counted or not target.folder:
            return None, self._runs.why_uncounted
        lines = list(counted.step.lines(counted.left_by(target.folder, "profile")))
        if not lines:
            return None, f"{tests} ended without a coverage profile"
        if target.import_path not in self._runs.passed:
            return read_profile(lines), f"{tests} did not pass while lines were counted"
        counters = 0
        with suppress(OSError):
            names = os.listdir(counted.step.folder / counted.left_by(target.folder, "counters"))
            counters = sum(name.startswith("covcounters.") for name in names)
        lost = log.own_starts and counters <= log.own_starts
        return read_profile(lines), f"{tests} start a process that left no counts" if lost else ""

    def _log(self, target: Target) -> _Log:
        runs = self._runs
        is_plain = not runs.counted or target.import_path in runs.again
        log = _Log()
        for command in runs.plain if is_plain else filter(None, [runs.counted]):
            self._read_log(command, target.folder or ".", log)
        return log

    def _read_log(self, command: GoCommand, folder: str, log: _Log) -> None:
        here = os.path.join(command.ran_in, os.path.relpath(folder, self._job.suite.name))
        opened: set[tuple[str, str]] = set()
        found: set[tuple[str, str]] = set()
        for number, line in enumerate(command.step.lines(command.left_by(folder, "log"))):
            log.is_whole = line.endswith(b"\n") and (log.is_whole or number == 0)
            action, _, name = os.fsdecode(line).removesuffix("\n").partition(" ")
            if action == "chdir":
                here = name
            elif action in ("open", "stat"):
                (opened if action == "open" else found).add((here, name))
                log.own_starts += action == "open" and name.endswith(".test")
        for entry in opened | found:
            log.names_go |= entry[1].endswith("/bin/go")
            if "\0" not in entry[1] and (path := command.relative(_joined(*entry))):
                log.read.update(self._names(path, is_opened=entry in opened))

    def _names(self, path: str, is_opened: bool) -> list[str]:
        """A path that was read, and the one to which links lead from it."""
        root = os.path.realpath(self._job.ctx.workspace)
        real = os.path.relpath(os.path.realpath(f"{root}/{path}"), root)
        slash = "/" if is_opened and os.path.isdir(f"{root}/{path}") else ""
        return [name + slash for name in (path, real) if name.partition("/")[0] != ".."]


def _joined(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))
