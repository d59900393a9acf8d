"""One run of one suite, and the folder through which it talks to us."""

import json
import os
import re
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tar_toolkit.sandbox import Sandbox
from tarloop import CannotCheck, Context

from .inside.tarloop_tr.report import VARIABLE
from .records import Exit
from .suites import Suite

INSIDE = Path(__file__).parent / "inside"
MAX_REPORT_BYTES = 1 << 29
MAX_LINE_BYTES = 1 << 23
MAX_PATTERN = 20_000
NOT_FOUND = 127
"""The shell's exit code for a missing program."""


def escape(text: str) -> str:
    """For a pattern in JavaScript or Go, which refuse some of what `re.escape` writes."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


@dataclass(frozen=True)
class Job:
    ctx: Context
    suite: Suite
    select: list[str]
    """Relative to the workspace. Empty for the whole suite."""
    deadline: float
    folder: Path
    written: set[str] = field(default_factory=set)
    """The visible files that its commands have written to their layers."""

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.01)

    @property
    def place(self) -> str:
        return f"{self.folder}\n{self.ctx.workspace}"

    @property
    def paths(self) -> list[Path]:
        """The selected files and folders. They are absolute, so none can pass for an option."""
        relative = dict.fromkeys(selector.partition("::")[0] for selector in self.select)
        return [self.ctx.workspace / path for path in relative]

    async def run(
        self, argv: list[str], env: dict[str, str], readable: list[Path], grace_s: float = 0
    ) -> Exit:
        """Run a command in the suite's folder, and end it `grace_s` after the deadline."""
        sandbox = self.ctx.service(Sandbox)
        finished = await sandbox.run(
            argv,
            cwd=self.suite.root,
            env={**env, VARIABLE: self.place},
            timeout_s=self.seconds_left + grace_s,
            readable=[INSIDE, *readable],
            max_output=32_000,
        )
        self.written.update(finished.written)
        if finished.exceeded:
            raise CannotCheck(finished.exceeded)
        return Exit(finished.returncode, finished.output, finished.timed_out)

    def lines(self, name: str, in_blocks: bool = False) -> Iterator[bytes]:
        """A file that the run wrote. The tests could have put anything in its place."""
        try:
            descriptor = os.open(self.folder / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_REPORT_BYTES:
            os.close(descriptor)
            limit = f"{MAX_REPORT_BYTES >> 20} MiB"
            raise CannotCheck(f"The runner's report is larger than {limit}, or is not a file.")
        with open(descriptor, "rb") as file:
            while line := file.read(MAX_LINE_BYTES) if in_blocks else file.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES and not in_blocks:
                    limit = f"{MAX_LINE_BYTES >> 20} MiB"
                    raise CannotCheck(f"A line of the runner's report is longer than {limit}.")
                yield line


@contextmanager
def open_job(ctx: Context, suite: Suite, select: list[str], deadline: float) -> Iterator[Job]:
    temp = ctx.service(Sandbox).temp
    with tempfile.TemporaryDirectory(prefix="tr-", dir=temp, ignore_cleanup_errors=True) as name:
        Path(name, "job.json").write_text(json.dumps(select))
        yield Job(ctx, suite, select, deadline, Path(name))
