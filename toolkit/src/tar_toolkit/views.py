"""Views: a snapshot plus chosen files, in the project's environment, away from the user's tree."""

import os
import stat
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tarloop import CannotCheck, Context, Result, Toolbox, ToolError

from .languages.folders import folder_names
from .mirrors import Plan
from .origin import Origin
from .sandbox import Sandbox
from .sandbox.layers import ViewFiles
from .snapshots import Snapshot, Snapshots
from .snapshots.contents import examine, is_copied, mode_of
from .workspace import Tree, Workspace

__all__ = ["View", "open_view"]


@dataclass(frozen=True)
class View:
    """A copy of the workspace at some moment, with a Toolbox of its own."""

    toolbox: Toolbox

    @property
    def root(self) -> Path:
        return self.toolbox.workspace

    async def call(self, name: str, arguments: dict[str, Any] | None = None) -> Result:
        """Call any installed tool that makes no changes."""
        return await self.toolbox.call_nested(name, arguments)


@asynccontextmanager
async def open_view(
    ctx: Context,
    snapshot: Snapshot,
    files: Mapping[str, bytes | None] | None = None,
    **environment: str | Path | Mapping[str, Path] | None,
) -> AsyncIterator[View]:
    """Open a child Toolbox on a copy of the snapshot.

    Args:
        files: By relative path, bytes to use in place of the snapshot's. None removes a file.
        environment: A throw-away one to run in. A key of the `[toolchains]` settings takes a path.
            The name of a pack's folder of packages takes a mapping from a project's relative
            folder to the one that stands in for its own.

    Raises:
        ToolError: A path is not a plain relative one.
        CannotCheck: The files cannot be copied.
    """
    workspace, sandbox = ctx.service(Workspace), ctx.service(Sandbox)
    files, chosen = files or {}, {}
    others: dict[str, Path] = {}
    for key, value in environment.items():
        if isinstance(value, Mapping):
            others |= {os.path.normpath(os.path.join(at, key)): path for at, path in value.items()}
        elif value:
            chosen[key] = value
    for path in (*files, *others):
        if {"", ".", "..", ".git"} & set(path.lower().split("/")) or "\0" in path:
            raise ToolError(f"{path!r} is not a plain relative path.")
    try:
        backend = await sandbox.choose()
    except CannotCheck:  # Tools that run nothing still work, and the others will say why not.
        backend = None
    layers = sandbox.layers
    overlay = bool(backend and await layers.can_overlay(backend))

    with closing(layers.new_mirror()) as mirror:
        plan = Plan(workspace, mirror.root)

        contents: dict[str, str] = {}

        def fill() -> None:
            sandbox.note_secrets()
            snapshots = ctx.service(Snapshots)
            contents.update(_with_files(snapshots, snapshot, files))
            _add_snapshot(plan, workspace, snapshots, contents)
            layers.complete(plan, mirror, backend, overlay, set(files), others)
            mirror.fill(plan.wanted, snapshots.read)

        try:
            await mirror.in_thread(fill)
        except OSError as error:
            raise CannotCheck(f"Cannot copy the workspace to {mirror.root}: {error}.") from error
        box = Toolbox.child(ctx, mirror.root, toolchains=chosen)
        box.context.service(Workspace).origin = workspace.origin
        outer, origin = ctx.service(Origin), box.context.service(Origin)
        origin.context = outer.context
        origin.snapshot = snapshot.with_files({path: contents.get(path) for path in files})
        origin.is_same_environment = outer.is_same_environment and not (chosen or others)
        inner = box.context.service(Sandbox)
        inner.backend, inner.shown = backend, [*sandbox.shown, *others.values()]
        removed = tuple(path for path, data in files.items() if data is None)
        inner.layers.view = ViewFiles(mirror, overlay, tuple(plan.uncopied), removed, layers.guard)
        async with box:
            yield View(box)


def _with_files(
    snapshots: Snapshots, snapshot: Snapshot, files: Mapping[str, bytes | None]
) -> dict[str, str]:
    """The chosen files come first, so that they win over any of the snapshot's in their way."""
    chosen = {}
    for path, data in files.items():
        if data is not None:
            mode = mode_of(snapshot.files.get(path, "0"))
            chosen[path] = snapshots.keep(mode if stat.S_ISREG(mode) else 0o100644, data)
    return chosen | {path: name for path, name in snapshot.files.items() if path not in files}


def _add_snapshot(
    plan: Plan, workspace: Workspace, snapshots: Snapshots, contents: dict[str, str]
) -> None:
    tree = workspace.scan()
    # Ignored builds come from the files as they are now, so a file that differs from those is
    # written afresh, and looks newer than they do.
    present, fresh = snapshots.take().files if tree.ignored else contents, time.time_ns()
    for path, content in contents.items():
        mode = mode_of(content)
        if not is_copied(content):
            if examine(workspace.root / path)[0] != content:
                raise CannotCheck(f"{path} has changed, and no copy of its old content was kept.")
            plan.add_file(path)
        elif not stat.S_ISLNK(mode):
            plan.add(path, ("stored", mode, content, present.get(path) != content and fresh))
        elif not plan.is_environment_link(path):
            plan.add_link(path, os.fsdecode(snapshots.read(content)))
    for folder in _empty_folders(tree):  # No snapshot holds them, and tests may write there.
        plan.folder(folder)


def _empty_folders(tree: Tree) -> frozenset[str]:
    """The folders with no visible file below them, and no bytecode left of one."""
    filled = level = {os.path.dirname(path) for path in tree.entries}
    while level := {os.path.dirname(folder) for folder in level} - filled:
        filled = filled | level
    bytecode = (p for p in tree.left_out if os.path.basename(p) in folder_names().bytecode)
    return tree.folders - filled - set(map(os.path.dirname, bytecode))
