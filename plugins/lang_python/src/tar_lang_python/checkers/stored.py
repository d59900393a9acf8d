"""What is known of each file, for as long as its stamp stays. It outlasts the process."""

import hashlib
import json
import os

from tar_toolkit.files import read_cache, workspace_key, write_cache
from tar_toolkit.workspace import Stamp, Workspace
from tarloop import Context

_FORMAT = 2
_WORTH_STORING = 20


class Notes:
    """A line of text about each file."""

    def __init__(self, ctx: Context, subject: str) -> None:
        workspace = ctx.service(Workspace)
        name = hashlib.sha256(os.fsencode(f"{_FORMAT} {workspace.root} {subject}")).hexdigest()
        self._file = (
            ctx.settings.cache_dir / "cc" / f"{workspace_key(workspace.origin)}-{name[:32]}"
        )
        self._lasts = workspace.root == workspace.origin  # A view is gone by the next process.
        self._notes: dict[str, tuple[int, str]] = json.loads(read_cache(self._file) or "{}")
        self._unsaved = 0

    def get(self, path: str, stamp: Stamp) -> str | None:
        known = self._notes.get(path)
        return known[1] if known and known[0] == hash(stamp) else None

    def set(self, path: str, stamp: Stamp, note: str) -> None:
        self._notes[path] = hash(stamp), note  # That of numbers is the same in every process.
        self._unsaved += 1

    def save(self) -> None:
        if self._lasts and self._unsaved >= _WORTH_STORING:
            self._unsaved = 0
            write_cache(self._file, json.dumps(dict(self._notes)).encode())


class Stored:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._notes: dict[str, Notes] = {}

    def about(self, subject: str) -> Notes:
        if subject not in self._notes:
            self._notes[subject] = Notes(self._ctx, subject)
        return self._notes[subject]
