"""Lets one writer at a time change a workspace, across processes. It ends with its process."""

import fcntl
import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from tar_toolkit.files import try_lock
from tarloop import ToolError

_BRIEF = "a call of "
_PATIENCE_S = 2


class WorkspaceLock:
    """Its file names the holder, and is empty when there is none."""

    def __init__(self, state_dir: Path, workspace: Path) -> None:
        self._workspace = workspace
        name = hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24]
        self._path = f"{state_dir}/locks/{name}"
        self._handle: int | None = None

    @property
    def is_held(self) -> bool:
        return self._handle is not None

    def acquire(self, holder: str, *, wait: bool = True) -> None:
        """Raises a `ToolError` that names the holder. It waits a moment for a single call."""
        if self.is_held:
            return
        try:
            self._acquire(holder, time.monotonic() + (_PATIENCE_S if wait else 0))
        except OSError as error:
            raise ToolError(
                f"Nothing was changed. Cannot make the lock {self._path}: {error.strerror}. "
                "TARLOOP_STATE_DIR names another folder."
            ) from None

    def _acquire(self, holder: str, deadline: float) -> None:
        os.makedirs(os.path.dirname(self._path), 0o700, exist_ok=True)
        handle = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            while not try_lock(handle):
                other = os.pread(handle, 500, 0).decode(errors="replace")
                if (other and not other.startswith(_BRIEF)) or time.monotonic() > deadline:
                    raise ToolError(
                        f"Refused: {other or 'another writer'} is changing {self._workspace}. "
                        "Try again when it has ended."
                    )
                time.sleep(0.005)
            os.ftruncate(handle, 0)
            os.write(handle, f"{holder} (process {os.getpid()})".encode())
        except BaseException:
            os.close(handle)
            raise
        self._handle = handle

    def mark(self) -> int:
        """A value that changes whenever anyone takes or releases the lock."""
        try:
            return os.stat(self._path).st_ctime_ns
        except OSError:
            return 0

    def was_taken_since(self, mark: int) -> bool:
        """Whether another writer has held it at any time since `mark` was read."""
        if self.is_held or not (now := self.mark()):
            return False
        with suppress(OSError), open(self._path, "rb") as file:
            return now != mark or not try_lock(file.fileno())
        return True

    def release(self) -> None:
        handle, self._handle = self._handle, None
        if handle is not None:
            with suppress(OSError):
                os.ftruncate(handle, 0)
            fcntl.flock(handle, fcntl.LOCK_UN)  # A forked child may still have it open.
            os.close(handle)

    close = release


def single_call(tool: str) -> str:
    """The name of a holder that is worth waiting for."""
    return _BRIEF + tool
