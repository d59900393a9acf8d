"""Another agent's turn, so that what it commits on the way is still judged as its change."""

import time
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from tar_toolkit.git import commit_named, git
from tarloop import ToolError


class Turn(BaseModel):
    """When the agent was given a prompt, and the commit that was then checked out."""

    began: int
    head: str | None

    @classmethod
    def beginning(cls, workspace: Path) -> Self:
        """Return a turn that begins now. Raises `ToolError` outside a repository."""
        return cls(began=int(time.time()), head=commit_named(workspace, "HEAD"))

    def base(self, workspace: Path) -> str | None:
        """Return the commit beneath those that were made in this turn, or None if there are none.

        Older commits that the agent pulled, merged or checked out are not its work, and so count as
        part of the base. The workspace may be another worktree than that of the turn's beginning.
        """
        known = [f"^{self.head}"] if self.head and commit_named(workspace, self.head) else []
        try:
            listed = git(
                workspace, "rev-list", "--parents", f"--max-age={self.began}", "HEAD", *known, "--"
            )
        except ToolError:  # There is no commit yet.
            return None
        rows = [row.split() for row in listed.decode().splitlines()]
        own = {row[0] for row in rows}
        beneath = [parent for row in reversed(rows) for parent in row[1:] if parent not in own]
        if not beneath:
            return rows[-1][0] if rows else None
        newest = git(workspace, "merge-base", "--independent", *beneath).decode().split()
        return next(commit for commit in beneath if commit in newest)
