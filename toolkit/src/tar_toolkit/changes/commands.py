"""What a sandboxed command means for the record of the tool call that runs it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from tarloop import Context, ToolError, in_thread

from . import CURRENT_CALL

if TYPE_CHECKING:
    from ..sandbox.layers import Layer
    from .disk import Write


@asynccontextmanager
async def around_command(workspace: Path, layer: "Layer | None") -> AsyncIterator[None]:
    """Wrap a command that runs in the sandbox of this workspace.

    The command cannot change the workspace, so whatever changes meanwhile is somebody else's work.
    If the current tool declares the effect `write`, what the command wrote to `layer` is then kept.
    """
    call = CURRENT_CALL.get()
    if call is None or call.ctx.workspace != workspace or not (call.is_watched or call.writes):
        yield
        return
    from .tracker import Tracker

    async with call.ctx.state(Tracker).unwatched(call.ctx):
        yield
    if layer and call.writes:
        await keep_layer(call.ctx, layer)


async def keep_layer(ctx: Context, layer: "Layer") -> list[str]:
    """Apply what commands wrote to a layer to the workspace, recorded so that it can be undone.

    It is all or nothing. Call it only from a tool that declares the effect `write`.

    Returns:
        The paths of the files that changed.

    Raises:
        ToolError: One of the files is too large, or has changed since the layer was opened.
    """
    from .tracker import Tracker

    changes = await in_thread(lambda: layer.changes(ignored=True))
    writes = await in_thread(lambda: _writes(ctx.workspace, changes.files, layer.opened_ns))
    if writes or changes.folders:
        made = [path for path, exists in changes.folders.items() if exists]
        removed = [path for path, exists in changes.folders.items() if not exists]
        tracker = ctx.state(Tracker)
        async with tracker.track(ctx, "", "write", writes=True, exact=True):
            await tracker.write(ctx, writes, made, removed)
    return [write.path for write in writes]


def _writes(root: Path, files: dict[str, Path | None], since_ns: int) -> "list[Write]":
    from ..snapshots.contents import examine, is_copied, mode_of
    from ..workspace import MAX_FILE_BYTES
    from .diffs import Version
    from .disk import Write, present

    writes = []
    for path, source in sorted(files.items()):
        old = present(root, path)[0]
        new, data = examine(source) if source else (None, None)
        if old == new:
            continue
        if not all(is_copied(content) for content in (old, new) if content):
            limit = f"{MAX_FILE_BYTES >> 20} MiB"
            raise ToolError(f"Nothing was changed: {path} is unreadable or over {limit}.")
        if old and os.lstat(root / path).st_ctime_ns >= since_ns:
            raise ToolError(f"Nothing was changed: {path} was saved while the command ran.")
        version = Version(mode_of(new), data) if new and data is not None else None
        writes.append(Write(path, old, version))
    return writes
