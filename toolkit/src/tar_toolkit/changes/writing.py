"""Makes and takes back a run's changes. Each raises `ToolError` without a recorder."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tarloop import Context
from tarloop.events import Event

from .recorder import recorder

if TYPE_CHECKING:
    from .values import Write


async def write_files(
    ctx: Context, writes: Sequence[Write], folders: Mapping[str, bool] | None = None
) -> None:
    """Make all of these changes or none, recorded first so that they can be undone.

    Args:
        folders: True for each folder to make, and False for each to remove if it is then empty.

    Raises:
        ToolError: A file is not as expected or cannot be written, or another writer is at work.
    """
    made = [path for path, exists in (folders or {}).items() if exists]
    removed = [path for path, exists in (folders or {}).items() if not exists]
    await recorder(ctx).write(ctx, writes, made, removed)


async def rewind(ctx: Context, point: int, earlier: Sequence[Event] = ()) -> list[str]:
    """Return a live run's files to how they were when `len(ctx.run.events)` was `point`.

    It is all or nothing, as undo is, and counts as a change of the run. Returns the paths.
    `earlier` holds the events of runs that this one goes on from. `point` then counts them too.

    Raises:
        ToolError: Somebody else's work would be lost.
    """
    return await recorder(ctx).rewind(ctx, point, earlier)


async def preview_rewind(ctx: Context, point: int, earlier: Sequence[Event] = ()) -> str:
    """The diff that `rewind` would apply. It raises what `rewind` does."""
    return await recorder(ctx).preview_rewind(ctx, point, earlier)
