"""One run of one suite, and the folder through which it talks to us."""

import json
import os
import re
import stat
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from tarloop import CannotCheck, Context

from ..sandbox import Layer, Sandbox
from ..toolchains import Toolchain
from .footprints import Watch
from .ids import file_of
from .records import Exit
from .requests import RunRequest
from .suites import Suite

VARIABLE = "TARLOOP_TR_JOB"
MAX_REPORT_BYTES = 1 << 29
MAX_LINE_BYTES = 1 << 23
MAX_STDOUT_BYTES = 1 << 26
MAX_PATTERN = 20_000
"""The length past which a filter of names is not worth passing to a runner."""
_MAX_OUTPUT = 32_000


def escape_pattern(text: str) -> str:
    """Text as a regular expression. Other engines refuse some of what `re.escape` writes."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


@dataclass
class _Shared:
    """What the steps of a job have in common."""

    cleanup: AsyncExitStack
    request: RunRequest
    recordings: Path
    layer: Layer | None = None


@dataclass(frozen=True)
class Job:
    """One run of one suite. Its commands share a private layer, so one can build for the next."""

    ctx: Context
    suite: Suite
    select: list[str]
    """Paths and ids, relative to the workspace. Empty for the whole suite."""
    deadline: float
    """A time of `time.monotonic`."""
    folder: Path
    """Outside the workspace. Its commands can write their reports here."""
    _shared: _Shared
    written: set[str] = field(default_factory=set)
    """The visible files that its commands have written to their layer."""

    @property
    def seconds_left(self) -> float:
        """Until the deadline, and always more than 0."""
        return max(self.deadline - time.monotonic(), 0.01)

    @property
    def watch(self) -> Watch | None:
        """What to record, or None for a run with no recorder in it."""
        return self._shared.request.watch

    @property
    def fail_fast(self) -> bool:
        """Whether the runner may end at its first failure."""
        return self._shared.request.fail_fast

    @property
    def is_verbose(self) -> bool:
        """Whether failures are to come with their `details`."""
        return self._shared.request.is_verbose

    @property
    def replaced(self) -> Mapping[str, bytes]:
        """The files that have other content on its layer than in the workspace."""
        return self._shared.request.files

    @property
    def recordings(self) -> Path:
        """A folder for what recorders write. Unlike `folder`, it is the same in every step."""
        return self._shared.recordings

    @property
    def paths(self) -> list[Path]:
        """The selected files and folders. They are absolute, so none can pass for an option."""
        return [self.ctx.workspace / path for path in dict.fromkeys(map(file_of, self.select))]

    async def layer(self) -> Layer:
        """The layer on which its commands run."""
        shared, sandbox = self._shared, self.ctx.service(Sandbox)
        if not shared.layer:
            shared.layer = await shared.cleanup.enter_async_context(sandbox.layer())
            for path, data in self.replaced.items():
                shared.layer.put(path, data)
        return shared.layer

    def step(self) -> Job:
        """The same job with an empty `folder`, for a command whose report is read by itself."""
        return replace(self, folder=_job_folder(self.ctx, self.select, self._shared))

    async def run(
        self,
        argv: Sequence[str | Path],
        toolchain: Toolchain,
        *,
        grace_s: float = 0,
        keep_stdout: bool = False,
    ) -> Exit:
        """Run a command in the suite's folder, with a toolchain's variables and folders.

        Args:
            grace_s: How long after the deadline it is ended.
            keep_stdout: Keep up to 64 MiB of its standard output, to be parsed.

        Raises:
            CannotCheck: It cannot start, or it went past a limit of the sandbox.
        """
        # Under the sandbox's own `dumb`, line editing is off and tests of prompts never end.
        terminal = {"TERM": os.environ.get("TERM", "")}
        finished = await self.ctx.service(Sandbox).run(
            argv,
            cwd=self.suite.root,
            env={**terminal, **toolchain.env, VARIABLE: f"{self.folder}\n{self.ctx.workspace}"},
            timeout_s=self.seconds_left + grace_s,
            readable=toolchain.folders,
            max_output=MAX_STDOUT_BYTES if keep_stdout else _MAX_OUTPUT,
            layer=await self.layer(),
        )
        self.written.update(set(finished.written) - self.replaced.keys())
        if finished.exceeded:
            raise CannotCheck(finished.exceeded)
        output, stdout = finished.output, finished.stdout if keep_stdout else ""
        if (extra := len(output) - 3 * _MAX_OUTPUT) > 0:
            output = f"{output[:_MAX_OUTPUT]}[{extra:,} characters cut]{output[-2 * _MAX_OUTPUT :]}"
        return Exit(finished.returncode, output, finished.timed_out, stdout, finished.cut)

    def lines(self, name: str) -> Iterator[bytes]:
        """The lines of a file that a command wrote to `folder`, or none if there is no such file.

        Raises:
            CannotCheck: It is no regular file, or it is past a limit.
        """
        return read_report(self.folder / name)


def read_report(path: Path, in_blocks: bool = False) -> Iterator[bytes]:
    """A file that a run wrote. The tests could have put anything in its place."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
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


@asynccontextmanager
async def open_job(
    ctx: Context,
    suite: Suite,
    select: list[str],
    deadline: float,
    request: RunRequest | None = None,
) -> AsyncIterator[Job]:
    """A job, whose folders and layer are removed when the block ends."""
    async with AsyncExitStack() as stack:
        shared = _Shared(stack, request or RunRequest(), _new_folder(ctx, stack))
        yield Job(ctx, suite, select, deadline, _job_folder(ctx, select, shared), shared)


def _job_folder(ctx: Context, select: list[str], shared: _Shared) -> Path:
    folder = _new_folder(ctx, shared.cleanup)
    (folder / "job.json").write_text(json.dumps(select))
    shared.request.job_folders.append(folder)
    return folder


def _new_folder(ctx: Context, cleanup: AsyncExitStack) -> Path:
    temp = ctx.service(Sandbox).temp
    made = tempfile.TemporaryDirectory(prefix="tr-", dir=temp, ignore_cleanup_errors=True)
    return Path(cleanup.enter_context(made))
