"""Notices a secret file that was saved while a command could read it.

A command sees the workspace live, and nothing can hide a name that does not exist yet. But it has
no network and its layer is thrown away. So if its output and scratch files are dropped too, nothing
that it read can get out.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from tarloop import CannotCheck, in_thread

from ..text import some
from ..workspace.tree import TICK_NS
from .guarded import Guard, Guarded


class LeakCheck:
    """Args:
    before: What was hidden from the command when it started.
    by_name: Its secrets are hidden by name, and so stay hidden if they are replaced.
    granted: The paths that the user has uncovered.
    scratch: The folders in which what the command writes outlives it.
    """

    def __init__(
        self,
        guard: Guard,
        before: Guarded,
        by_name: bool,
        granted: Sequence[Path],
        scratch: Sequence[Path],
    ) -> None:
        self._guard, self._before, self._by_name = guard, before, by_name
        self._granted, self._scratch = granted, scratch
        self._since_ns = time.time_ns()

    async def __call__(self) -> None:
        """If the command may have read a secret, delete what it wrote and raise `CannotCheck`."""
        now = await self._guard.current()
        hidden = dict(self._before.secrets | self._before.repositories)
        exposed = [
            os.path.relpath(path, self._guard.root)
            for path, inode in sorted(now.secrets | now.repositories)
            if Path(path) not in self._granted
            if path not in hidden or not (self._by_name or self._is_same(path, inode, hidden[path]))
        ]
        if exposed:
            await in_thread(self._delete_new_scratch_files)
            raise CannotCheck(
                f"{some(exposed, 3)} may hold secrets, and was saved while the command ran. "
                "So the command's output is withheld. Call again."
            )

    def _is_same(self, path: str, inode: int, old_inode: int) -> bool:
        """A file that is replaced twice may get its first inode back."""
        with suppress(OSError):
            changed = min(os.lstat(name).st_ctime_ns for name in (path, os.path.dirname(path)))
            return inode == old_inode and (changed < self._since_ns or os.path.isdir(path))
        return False

    def _delete_new_scratch_files(self) -> None:
        for top in self._scratch:
            for _, _, names, folder in os.fwalk(top):
                for name in names:
                    with suppress(OSError):
                        if os.lstat(name, dir_fd=folder).st_ctime_ns >= self._since_ns - TICK_NS:
                            os.unlink(name, dir_fd=folder)
