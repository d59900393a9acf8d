"""Carries out `tar_toolkit.changes`: this module is its `Recorder`.

Every sandboxed command loads it, so each function imports what it needs.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import TYPE_CHECKING

from tarloop import Context, ToolError, in_thread
from tarloop.events import Event

from .watching import IS_WATCHED

if TYPE_CHECKING:
    from tar_toolkit.changes import FileHistory, Write
    from tar_toolkit.snapshots import Snapshot


async def write(
    ctx: Context, writes: Sequence[Write], make: Sequence[str], remove: Sequence[str]
) -> None:
    """Record these changes, and then make all of them or none."""
    from .tracker import Tracker

    tracker = ctx.state(Tracker)
    async with tracker.track(ctx, "", "write", writes=True, exact=True):
        await tracker.write(ctx, writes, make, remove)


async def rewind(ctx: Context, point: int, earlier: Sequence[Event]) -> list[str]:
    """Take back the changes that were recorded after `point`, and return their paths."""
    from .record import Record
    from .rescue import rescue
    from .shielding import to_the_end
    from .tracker import Tracker

    assert ctx.run
    if ctx.run.started.settings.get("shared"):
        raise ToolError(
            "Nothing was put back: this server may have other clients, whose changes it cannot "
            "tell from yours. Edit the files back."
        )
    tracker, root, run = ctx.state(Tracker), ctx.workspace, ctx.run.id
    async with tracker.track(ctx, "", "rewind", writes=True, exact=True):
        since, find = Record.of([*earlier, *ctx.run.events][point:]), tracker.snapshots.find
        writes = await to_the_end(lambda: since.reversal(root, find))
        state_dir = ctx.settings.state_dir
        kept = await to_the_end(lambda: rescue(root, since, writes, find, state_dir, run))
        folders = since.folders_that_were(False), since.folders_that_were(True)
        await tracker.write(ctx, writes, *folders)
        if kept:
            await ctx.warn(kept)
    return [write.path for write in writes]


async def preview_rewind(ctx: Context, point: int, earlier: Sequence[Event]) -> str:
    """The diff that `rewind` would apply."""
    from tar_toolkit.changes import Version, describe
    from tar_toolkit.snapshots import Snapshots, mode_of

    from .record import Record

    assert ctx.run
    snapshots, since = ctx.service(Snapshots), Record.of([*earlier, *ctx.run.events][point:])

    def version(content: str | None) -> Version | None:
        return Version(mode_of(content), snapshots.read(content)) if content else None

    def diff() -> str:
        writes = since.reversal(ctx.workspace, snapshots.find)
        steps = {write.path: (write.expected, since.files[write.path].first) for write in writes}
        return "\n".join(change.diff for change in describe(steps, version))

    return await in_thread(diff)


def start_snapshot(ctx: Context) -> Snapshot | None:
    """The snapshot that was taken before the run first wrote or executed."""
    from .record import recorded_start

    return recorded_start(ctx)


def run_changes(ctx: Context) -> Mapping[str, FileHistory]:
    """Each changed file's history, from the run's events."""
    from .record import Record

    return Record.of(ctx.run.events if ctx.run else ()).files


def unwatched(ctx: Context) -> AbstractAsyncContextManager[object]:
    """Pause the recording of the current call, or of an outer one, if there is such."""
    if not IS_WATCHED.get():
        return nullcontext()
    from .tracker import Tracker

    return ctx.state(Tracker).unwatched(ctx)
