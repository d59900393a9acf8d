"""Which workspace another agent means, when it works in a subfolder or a linked worktree."""

import os
from pathlib import Path

from tarloop import CannotCheck, ToolError

from .git import git
from .toolchains.toml import read_toml

__all__ = ["common_git_folder", "has_settings", "same_place", "workspace_around"]


def workspace_around(folder: Path) -> Path:
    """Return the nearest folder at or above this one that has settings, or else its worktree's top.

    Outside a repository, and in one that holds the whole home folder, it is the folder itself.
    """
    folder = folder.resolve()
    top = _top(folder)
    if top is None or Path.home().is_relative_to(top):
        return folder
    below = (step for step in (folder, *folder.parents) if step != top and step.is_relative_to(top))
    return next(filter(has_settings, below), top)


def has_settings(folder: Path) -> bool:
    """Return whether a folder has a `tarloop.toml`, or a `[tool.tarloop]` that can be read."""
    try:
        tools = read_toml(folder / "pyproject.toml").get("tool")
    except CannotCheck:
        tools = None
    return (folder / "tarloop.toml").exists() or (isinstance(tools, dict) and "tarloop" in tools)


def same_place(workspace: Path, folder: Path) -> Path | None:
    """Return the workspace's counterpart in the worktree that holds a folder.

    That is the workspace itself if they share a worktree. It is None if the folder lies in no
    worktree of the workspace's repository. A submodule counts as part of the tree around it.
    """
    if not (top := _top(workspace)):
        return None
    other = _top(folder.resolve())
    while other and other != top:
        if (common := common_git_folder(other)) and common == common_git_folder(top):
            return other / workspace.relative_to(top)
        other = _top(other.parent) if other != other.parent else None
    return workspace if other else None


def common_git_folder(folder: Path) -> Path | None:
    """Return the git folder that all worktrees of a folder's repository share, if it is in one."""
    try:
        found = git(folder, "rev-parse", "--git-common-dir")
    except ToolError:
        return None
    return (folder / os.fsdecode(found[:-1])).resolve()


def _top(folder: Path) -> Path | None:
    return next((step for step in (folder, *folder.parents) if os.path.exists(step / ".git")), None)
