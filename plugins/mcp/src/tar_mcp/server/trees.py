"""The worktrees that a server's calls go to, each with its own Toolbox and runs."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tar_toolkit.worktrees import common_git_folder, same_place
from tarloop import Toolbox, ToolError

from ..settings import McpSettings
from .journal import Journal

MAX_OPEN = 4
"""How many other worktrees keep their tools warm."""


@dataclass
class Tree:
    box: Toolbox
    journal: Journal
    calls: int = 0
    opening: asyncio.Task[Toolbox] = field(init=False)

    def __post_init__(self) -> None:
        # Hosts allow the handshake only seconds, and the first opening of a large workspace takes
        # longer. So only the calls wait for it.
        self.opening = asyncio.create_task(self.box.__aenter__())

    async def aclose(self) -> None:
        await self.journal.aclose()
        self.opening.cancel()
        await asyncio.wait([self.opening])
        if not self.opening.cancelled() and not self.opening.exception():
            await self.box.__aexit__()


class Trees:
    """The server's own workspace, and its counterparts in the repository's other worktrees."""

    def __init__(self, workspace: Path, make_box: Callable[[Path], Toolbox], shared: bool) -> None:
        self._make_box, self._shared = make_box, shared
        self._git_folder = common_git_folder(workspace)
        self.home = self._open(workspace)
        self._others: dict[tuple[Path, int], Tree] = {}
        """The least recently used first. One made again under the same path has another number."""

    @property
    def in_repository(self) -> bool:
        return self._git_folder is not None

    @property
    def are_several(self) -> bool:
        """Whether the repository has linked worktrees just now."""
        return self._git_folder is not None and (self._git_folder / "worktrees").is_dir()

    def named(self, folder: object) -> Path:
        """Return the workspace in the worktree that a call names. Raises `ToolError` if none."""
        home = self.home.box.workspace
        is_folder = isinstance(folder, str) and os.path.isdir(home / folder)
        if is_folder and (found := same_place(home, home / str(folder))):
            return found
        raise ToolError(f"{folder!r:.200} is no folder in a git worktree of {home}.")

    def among(self, roots: Sequence[Path]) -> Path:
        """Return the workspace for the first of a host's folders that is in our repository."""
        home = self.home.box.workspace
        return next(filter(None, (same_place(home, root) for root in roots)), home)

    @asynccontextmanager
    async def use(self, workspace: Path) -> AsyncIterator[Tree]:
        """Keep a workspace's tools open for a call. Raises `TarloopError` if it has none."""
        if workspace == self.home.box.workspace:
            yield self.home
            return
        if not workspace.is_dir():
            raise ToolError(f"That worktree has no {workspace}.")
        key = workspace, workspace.stat().st_ino
        tree = self._others.pop(key) if key in self._others else self._open(workspace)
        self._others[key] = tree
        tree.calls += 1
        try:
            idle = [key for key, one in list(self._others.items())[:-MAX_OPEN] if not one.calls]
            for old in [self._others.pop(key) for key in idle]:
                await asyncio.shield(old.aclose())
            yield tree
        finally:
            tree.calls -= 1

    async def aclose(self) -> None:
        for tree in (*self._others.values(), self.home):
            await tree.aclose()

    def _open(self, workspace: Path) -> Tree:
        box = self._make_box(workspace)
        return Tree(box, Journal(box, box.settings.section(McpSettings), self._shared))
