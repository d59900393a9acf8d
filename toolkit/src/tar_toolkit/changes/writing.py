"""How a tool changes the workspace, so that the change is recorded and can be undone."""

from collections.abc import Sequence

from tarloop import Context, ToolError
from tarloop.events import Event

from .disk import Write
from .record import Record
from .shielding import to_the_end
from .tracker import Tracker


async def write_files(ctx: Context, writes: Sequence[Write]) -> None:
    """Make all of these changes or none, recorded first so that they can be undone."""
    tracker = ctx.state(Tracker)
    async with tracker.track(ctx, "", "write", writes=True, exact=True):
        await tracker.write(ctx, writes)


async def rewind(ctx: Context, point: int, earlier: Sequence[Event] = ()) -> list[str]:
    """Return a live run's files to how they were when `len(ctx.run.events)` was `point`.

    It is all or nothing, as undo is, and counts as a change of the run. Returns the paths.
    `earlier` holds the events of runs that this one goes on from. `point` then counts them too.
    """
    assert ctx.run
    if ctx.run.started.settings.get("shared"):
        raise ToolError(
            "Nothing was put back: this server may have other clients, whose changes it cannot "
            "tell from yours. Edit the files back."
        )
    from .rescue import rescue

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
