"""What git says about the repository that is being set up."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tar_toolkit.git import run_git
from tarloop import ToolError, UsageError


@dataclass(frozen=True)
class Repository:
    workspace: Path
    top: Path
    git_folder: Path
    """The one that all its worktrees share."""
    hooks: Path

    @classmethod
    def around(cls, workspace: Path) -> Self:
        """Return a workspace's repository. Raises `UsageError` if it is in none."""
        asked = (["--show-toplevel"], ["--git-common-dir"], ["--git-path", "hooks"])
        try:
            paths = [(workspace / _git(workspace, "rev-parse", *one)).resolve() for one in asked]
        except ToolError as error:
            raise UsageError(f"{error}\nThe gates need a git repository.") from None
        return cls(workspace, *paths)

    @property
    def folder(self) -> str:
        """The workspace from the top. It is `.` unless the project is one of several."""
        return self.workspace.relative_to(self.top).as_posix()

    def holds(self, path: Path) -> bool:
        """Whether a path, with its links followed, is the repository's own."""
        return any(map(path.resolve().is_relative_to, (self.top, self.git_folder)))

    def ignores(self, path: Path) -> bool:
        """Whether git would leave this file out of a commit."""
        try:
            return bool(_git(self.top, "check-ignore", "--no-index", str(path)))
        except ToolError:
            return False

    def may_be_on_github(self) -> bool:
        """False if it has remotes, and neither they nor its files point to GitHub."""
        remotes = _git(self.top, "remote", "-v")
        return not remotes or "github" in remotes or (self.top / ".github").is_dir()


def _git(folder: Path, *words: str) -> str:
    """The toolkit's `git` would hide the user's `core.hooksPath`."""
    said = run_git(folder, *words, env=os.environ, config=("core.fsmonitor=false",))
    return os.fsdecode(said).removesuffix("\n")
