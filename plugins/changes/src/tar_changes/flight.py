"""What the files were before a call that is going on, kept so that a kill cannot hide its changes.

The file exists only during a call. Its time is renewed meanwhile, and so tells when we died.
"""

import asyncio
import fcntl
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tar_toolkit.changes import listed, present
from tar_toolkit.snapshots import Snapshots
from tar_toolkit.workspace import TICK_NS, Workspace
from tarloop import CannotCheck, ToolError

from .disk import changed_at
from .record import FORMAT, Record, Steps

_BEAT_S = 0.25
_GRACE_NS = 750_000_000
"""From the last beat until a command has surely died with us."""


class Left(NamedTuple):
    """What a killed call left."""

    steps: Steps
    made: list[str]
    """New folders."""
    remark: str = ""
    """What the user should know of the rest."""


class Flight:
    def __init__(self, state_dir: Path, run: str) -> None:
        self.path = state_dir / "calls" / Path(run).name
        self._handle: int | None = None
        self._beat: asyncio.TimerHandle | None = None

    def note(self, start: str, differences: Mapping[str, str | None], since: int) -> None:
        """At the time `since`, the files were those of the snapshot `start` but for these."""
        data = json.dumps([FORMAT, start, differences, since]).encode() + b"\n"
        try:
            if self._handle is None:
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._handle = os.open(self.path, os.O_RDWR | os.O_CREAT, 0o600)
                fcntl.flock(self._handle, fcntl.LOCK_EX)
            done = 0
            while done < len(data):
                done += os.pwrite(self._handle, data[done:], done)
        except OSError as error:
            raise CannotCheck(f"Cannot write {self.path}: {error.strerror}.") from None

    def beat(self) -> None:
        if self._handle is not None:
            with suppress(OSError):
                os.utime(self._handle)
            self._beat = asyncio.get_running_loop().call_later(_BEAT_S, self.beat)

    def end(self, is_recorded: bool) -> None:
        """Changes that could not be recorded are left to `recover`."""
        if self._beat:
            self._beat.cancel()
        handle, self._handle = self._handle, None
        if handle is not None:
            if is_recorded:
                with suppress(OSError):
                    self.path.unlink()
            fcntl.flock(handle, fcntl.LOCK_UN)  # A forked child may still have it open.
            os.close(handle)

    def recover(self, workspace: Workspace, snapshots: Snapshots, record: Record) -> Left:
        """It stores nothing, so it works on a full disk."""
        try:
            with self.path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                _, start, differences, since = json.loads(file.readline())
                end = os.fstat(file.fileno()).st_mtime_ns + _GRACE_NS
        except BlockingIOError:
            raise ToolError(f"Refused: run {self.path.name} is still going on.") from None
        except FileNotFoundError, ValueError:  # If it is cut short, the call never began.
            return Left({}, [])
        root, tree = workspace.root, workspace.scan()
        try:
            base, entries = snapshots.load(start).with_files(differences).files, tree.entries
        except CannotCheck as error:
            return Left({}, [], f"What the run's last command changed is not known. {error}")
        steps, later = {}, []
        for path in sorted({*base, *entries}):
            if path in entries and entries[path].ctime_ns < since - TICK_NS:
                continue
            now, history = present(root, path)[0], record.files.get(path)
            if now != base.get(path) and not (history and now in {*history.last, history.first}):
                if changed_at(f"{root}/{path}") <= end:
                    steps[path] = (base.get(path), now)
                else:
                    later.append(path)
        new = {str(folder) for path in steps if steps[path][1] for folder in Path(path).parents}
        made = [f for f in new - {"."} if not any(path.startswith(f"{f}/") for path in base)]
        spared = f"Changed after the run was killed, and left as they are: {listed(later)}."
        return Left(steps, made, spared * bool(later))
