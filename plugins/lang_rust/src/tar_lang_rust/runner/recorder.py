"""Prepares watched sources for a recorded run, and reads what their probes logged."""

import os
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import NamedTuple

from tar_toolkit.runners import Job
from tar_toolkit.workspace import Workspace, read_regular
from tarloop import ToolError

from .probes import Probe, add_probes

_MAX_LOG_BYTES = 1 << 29


class Thread(NamedTuple):
    """Where a probe was reached."""

    program: str = ""
    parent: str = ""
    """The program that started it."""
    package: str = ""
    """The folder of the package that Cargo was testing."""
    name: str = ""


@dataclass
class Recorder:
    """The probes of one run."""

    log: Path
    sources: dict[str, bytes] = field(default_factory=dict)
    """The content to build in place of each source that has probes."""
    probes: dict[str, list[Probe]] = field(default_factory=dict)
    unmeasured: dict[str, str] = field(default_factory=dict)

    @classmethod
    def prepare(cls, job: Job, paths: Collection[str]) -> Recorder:
        """Put probes into these sources. It blocks.

        They hold the path of the job's own log. So they are always built anew, and a build script
        or a macro that has probes always runs.
        """
        recorder = cls(job.step().folder / "probes.log")
        recorder.log.touch()
        template = Template(Path(__file__).with_name("recorder.rs").read_text())
        log = "".join(f"\\u{{{ord(letter):x}}}" for letter in str(recorder.log))
        for path in sorted(paths):
            try:
                source = job.replaced.get(path) or job.ctx.service(Workspace).read(path)
            except ToolError as error:
                recorder.unmeasured[path] = str(error)
                continue
            number = len(recorder.probes)
            module = f"tarloop_probes_{number}"
            if not (added := add_probes(source, module)):
                recorder.unmeasured[path] = "Its syntax could not be read."
                continue
            source, recorder.probes[path] = added
            if count := len(recorder.probes[path]):
                ending = template.substitute(
                    module=module, count=count, file=number, log=f'"{log}"'
                )
                recorder.sources[path] = source + ending.encode()
        return recorder

    def remove(self, paths: Collection[str], reason: str) -> None:
        """Have these sources built as they are."""
        for path in paths:
            del self.sources[path]
            self.unmeasured[path] = reason

    def give_up(self, reason: str) -> None:
        """Say of every source with probes that it may have run unseen."""
        self.unmeasured |= dict.fromkeys(self.sources, reason)

    def read(self) -> dict[Thread, dict[str, set[int]]]:
        """For each thread, the numbers of the probes that it reached in each source. It blocks."""
        reached: dict[Thread, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        threads, paths = dict[bytes, Thread](), list(self.probes)
        try:
            for line in read_regular(self.log, _MAX_LOG_BYTES).split(b"\n")[:-1]:
                key, *fields = line.split(b"\t")
                if len(fields) == len(Thread._fields):
                    threads[key] = Thread(*map(os.fsdecode, fields))
                    continue
                file, probe = map(int, fields)
                if not 0 <= probe < len(self.probes[paths[file]]):
                    raise ValueError(probe)
                reached[threads.get(key, Thread())][paths[file]].add(probe)
        except OSError, ValueError, IndexError:
            self.give_up("The record of the run is damaged, or too large.")
        return reached
