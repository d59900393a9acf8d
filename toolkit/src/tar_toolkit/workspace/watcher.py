"""Which folders changed, from inotify. The kernel queues an event before the change returns."""

import os
import select
import sys
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .filesystems import LOCAL, file_systems

WORTH_WATCHING = 200
"""Listing fewer folders than this again costs less than starting a watcher."""


class Watcher:
    """Raises OSError where it cannot see every change."""

    _queue: Any
    _release: Callable[[], object]
    _poll: select.poll
    _folders: dict[int, str]
    _mask: int
    _lost: int
    _gone: int

    def __init__(self, root: Path, contents: bool = True) -> None:
        if sys.platform != "linux" or not file_systems(root) <= LOCAL:
            raise OSError("changes here may come without an event")
        from inotify_simple import INotify, flags  # type: ignore[import-untyped]

        self._queue = INotify(nonblocking=True, closefd=False)
        self._release = weakref.finalize(self, os.close, self._queue.fileno())
        self._poll = select.poll()
        self._poll.register(self._queue.fileno(), select.POLLIN)
        self._folders = {}
        self._lost, self._gone = int(flags.Q_OVERFLOW | flags.UNMOUNT), int(flags.IGNORED)
        changes = flags.ATTRIB | flags.CREATE | flags.DELETE
        changes |= flags.MODIFY | flags.CLOSE_WRITE if contents else 0
        moves = flags.MOVED_FROM | flags.MOVED_TO
        self._mask = int(changes | moves | flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)

    def watch(self, path: str, folder: str) -> bool:
        """Call this before listing the folder. False if the user's watches are used up.

        A moved folder keeps its watch, by its new name.
        """
        try:
            self._folders[self._queue.add_watch(path, self._mask)] = folder
        except FileNotFoundError, NotADirectoryError, PermissionError:
            raise
        except OSError:
            return False
        return True

    def is_quiet(self) -> bool:
        return not self._poll.poll(0)

    def drain(self) -> dict[str, set[str]] | None:
        """The names that changed in each folder, or None if events were lost."""
        changed: dict[str, set[str]] = {}
        lost = False
        for watch, mask, _, name in self._queue.read(timeout=0):
            lost = lost or bool(mask & self._lost)
            if (folder := self._folders.get(watch)) is not None:
                changed.setdefault(folder, set()).add(name)
                if mask & self._gone:
                    del self._folders[watch]
        return None if lost else changed

    def close(self) -> None:
        # The kernel takes some milliseconds over this, and nobody need wait for it.
        threading.Thread(target=self._release, daemon=True).start()
