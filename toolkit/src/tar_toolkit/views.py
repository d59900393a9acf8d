"""Views: a snapshot plus chosen files, in the project's environment, away from the user's tree."""

import os
import stat
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tarloop import CannotCheck, Context, Result, Toolbox, ToolError

from .mirrors import Mirror, Plan
from .projects import Projects, is_python_environment
from .sandbox import Sandbox
from .snapshots import Snapshot, Snapshots
from .snapshots.contents import examine, is_copied, mode_of
from .workspace import Workspace


@dataclass(frozen=True)
class View:
    toolbox: Toolbox
    borrowed: tuple[str, ...]
    """The ignored files, such as generated ones, that it holds as they are now."""
    left_out: tuple[str, ...]
    """The ignored files and folders that were too large for that."""

    @property
    def root(self) -> Path:
        return self.toolbox.workspace

    async def call(self, name: str, arguments: dict[str, Any] | None = None) -> Result:
        """Call any installed tool that makes no changes."""
        ctx = Context(self.toolbox)
        try:
            return await ctx.call(name, arguments)
        finally:
            await ctx.shared.states.close()


@asynccontextmanager
async def open_view(
    ctx: Context,
    snapshot: Snapshot,
    files: Mapping[str, bytes | None] | None = None,
    *,
    python: str | Path | None = None,
    node_modules: Mapping[str, Path] | None = None,
    modcache: Path | None = None,
) -> AsyncIterator[View]:
    """Open a child Toolbox on a copy of the snapshot.

    Args:
        files: By relative path, bytes to use in place of the snapshot's. None removes a file.
        python: An interpreter to use in place of each project's own.
        node_modules: By a project's relative folder, one to use in place of its own.
        modcache: A Go module cache to use in place of the user's.
    """
    workspace, sandbox = ctx.service(Workspace), ctx.service(Sandbox)
    files, others = files or {}, dict(node_modules or {})
    for path in (*files, *(name for name in others if name not in ("", "."))):
        if {"", ".", "..", ".git"} & set(path.lower().split("/")) or "\0" in path:
            raise ToolError(f"{path!r} is not a plain relative path.")
    try:
        backend = await sandbox.choose()
    except CannotCheck:  # Tools that run nothing still work, and the others will say why not.
        backend = None
    mounts = bool(backend and backend.mounts)

    with closing(Mirror(ctx.settings.cache_dir, workspace.origin)) as mirror:
        plan = Plan(workspace, mirror.root)

        def fill() -> None:
            sandbox.note_secrets()
            snapshots = ctx.service(Snapshots)
            environments = ctx.service(Projects).environments()
            if backend and (git := sandbox.git_folder(mounts)):
                plan.add(".git", ("link", git))
            _add_snapshot(plan, workspace, snapshots, _with_files(snapshots, snapshot, files))
            plan.add_environments(environments, others, mounts)
            plan.borrow_ignored(workspace.scan(), set(files))
            plan.add_granted(sandbox.granted_paths, mounts)
            mirror.fill(plan.wanted, snapshots.read)
            mirror.link_beside(sandbox.granted_paths)

        try:
            await mirror.in_thread(fill)
        except OSError as error:
            raise CannotCheck(f"Cannot copy the workspace to {mirror.root}: {error}.") from error
        chosen = {k: v for k, v in {"python": python, "modcache": modcache}.items() if v}
        box = Toolbox(
            mirror.root, tools=[], settings=ctx.settings, one_shot=True, toolchains=chosen
        )
        box.secrets = ctx.toolbox.secrets
        box.context.service(Workspace).origin = workspace.origin
        inner = box.context.service(Sandbox)
        inner.backend, inner.shown = backend, [*sandbox.shown, *others.values()]
        async with box:
            yield View(box, tuple(sorted(plan.borrowed)), tuple(sorted(plan.left_out)))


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
    for path, content in contents.items():
        mode = mode_of(content)
        if not is_copied(content):
            if examine(workspace.root / path)[0] != content:
                raise CannotCheck(f"{path} has changed, and no copy of its old content was kept.")
            plan.add_file(path)
        elif not stat.S_ISLNK(mode):
            plan.add(path, ("stored", mode, content))
        elif not path.endswith("node_modules") and not is_python_environment(
            workspace.origin / path
        ):
            plan.add_link(path, os.fsdecode(snapshots.read(content)))
