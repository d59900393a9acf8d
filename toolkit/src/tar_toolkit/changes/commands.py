"""What a sandboxed command means for the record of the tool call that runs it."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from tarloop import Context, ToolError, in_thread, running_call

from .marks import is_exact
from .recorder import InstalledRecorder, recorder
from .writing import write_files

if TYPE_CHECKING:
    from ..sandbox.layers import Layer
    from .values import Write


@asynccontextmanager
async def around_command(workspace: Path, layer: Layer | None) -> AsyncIterator[None]:
    """Wrap a command that runs in the sandbox of this workspace.

    The command cannot change the workspace, so whatever changes meanwhile is somebody else's work.
    If the current tool declares the effect `write`, what the command wrote to `layer` is then kept.
    """
    call = running_call()
    if call is None or call.ctx.workspace != workspace:
        yield
        return
    ctx = call.ctx
    is_approved = "write" in call.tool.effects and not call.tool.asks
    kept = layer if is_approved and not is_exact(call.tool) else None
    found = recorder(ctx) if kept else ctx.service(InstalledRecorder).found
    async with found.unwatched(ctx) if found else nullcontext():
        yield
    if kept:
        await keep_layer(ctx, kept)


async def keep_layer(ctx: Context, layer: Layer) -> list[str]:
    """Apply what commands wrote to a layer to the workspace, recorded so that it can be undone.

    It is all or nothing. Call it only from a tool that declares the effect `write`.

    Returns:
        The paths of the files that changed.

    Raises:
        ToolError: One of the files is too large, or has changed since the layer was opened.
    """
    changes = await in_thread(lambda: layer.changes(ignored=True))
    writes = await in_thread(lambda: layer_writes(ctx.workspace, changes.files, layer.opened_ns))
    if writes or changes.folders:
        await write_files(ctx, writes, changes.folders)
    return [write.path for write in writes]


def layer_writes(root: Path, files: dict[str, Path | None], since_ns: int) -> list[Write]:
    """The writes that would apply a layer's `files` to the workspace at `root`. It blocks.

    Raises:
        ToolError: A file is too large, or was saved since the layer's `opened_ns`.
    """
    from ..snapshots.contents import examine, is_copied, mode_of
    from ..workspace import MAX_FILE_BYTES
    from .values import Version, Write, present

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
