"""Running a checker in the sandbox."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tarloop import CannotCheck, Context, ToolError

from ..diagnostics import Report, Source
from ..sandbox import Finished, Sandbox
from ..workspace import Workspace

MAX_REPORT_BYTES = 512 << 20


def checker_timeout(ctx: Context) -> float:
    """The seconds that one checker gets: half of a call's, which can then say what is missing."""
    return min(ctx.service(Sandbox).settings.timeout_s, ctx.settings.tool_timeout_s / 2)


async def run_checker(
    ctx: Context,
    argv: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    readable: Iterable[Path] = (),
    stdin: str | None = None,
    read_only: bool = True,
) -> Finished:
    """Run a checker to its end, and return all of its output. The arguments are `Sandbox.run`'s.

    Raises:
        CannotCheck: It could not start, timed out, was ended by a signal or printed too much.
    """
    done = await ctx.service(Sandbox).run(
        argv,
        cwd=cwd,
        env=env,
        readable=readable,
        stdin=stdin,
        read_only=read_only,
        max_output=MAX_REPORT_BYTES,
        timeout_s=checker_timeout(ctx),
    )
    if done.timed_out or done.cut or done.returncode > 127:
        raise checker_failure(ctx, Path(argv[0]).name, done)
    return done


def checker_failure(ctx: Context, name: str, finished: Finished) -> CannotCheck:
    """The error to raise for the checker called `name`, which gave no usable report."""
    if finished.timed_out:
        return CannotCheck(f"{name} timed out.")
    said = finished.stderr.strip() or finished.stdout.strip()
    grant = ctx.service(Sandbox).blame(finished.output) or ""
    return CannotCheck(f"{name} exited with {finished.returncode}: {said[:500]} {grant}".strip())


def workspace_source(workspace: Workspace, path: str) -> Source:
    """The `Source` for findings in a file. Its lines are quoted only if a tool may read it."""
    try:
        content = workspace.read(path)
    except ToolError:
        content = b""
    return Source(workspace.root, path, content)


@contextmanager
def scratch_folder(ctx: Context) -> Iterator[Path]:
    """An empty folder that sandboxed commands can write to. It is removed when the block ends."""
    with TemporaryDirectory(dir=ctx.service(Sandbox).temp, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


async def combined(*work: Awaitable[Report]) -> Report:
    """One report from several, made at once. If one raises, the others are stopped."""
    tasks = [asyncio.ensure_future(item) for item in work]
    report = Report()
    try:
        for part in await asyncio.gather(*tasks):
            report.add(part)
    finally:
        for task in tasks:
            task.cancel()
    return report
