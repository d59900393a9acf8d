"""How the users of the cache folder tell eviction what they use, and for which workspace."""

import fcntl
import os
import weakref
from contextlib import suppress
from hashlib import sha256
from pathlib import Path


def workspace_key(workspace: Path) -> str:
    """The start of the name of every cache entry that belongs to this workspace alone."""
    return sha256(os.fsencode(workspace)).hexdigest()[:12]


class InUse:
    """Keeps a folder of the cache, and all in it, from eviction until `close` or the process's end.

    The folder is made if it is missing. If that fails, nothing is held and nothing is raised. Any
    number of processes may hold the same folder. A file that is read whole needs no such guard.
    """

    def __init__(self, folder: Path) -> None:
        self._release: weakref.finalize[[int], InUse] | None = None
        with suppress(OSError):
            while not self._lock(folder):
                self.close()

    def _lock(self, folder: Path) -> bool:
        """False if the folder was evicted before the lock was granted."""
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            handle = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            self._release = weakref.finalize(self, _release, handle)
            fcntl.flock(handle, fcntl.LOCK_SH)
            return os.path.samestat(os.fstat(handle), folder.stat())
        except FileNotFoundError:
            return False

    def close(self) -> None:
        """Release the folder, and mark it as used just now."""
        if self._release:
            self._release()


def _release(handle: int) -> None:
    with suppress(OSError):
        os.utime(handle)
    os.close(handle)
