"""What is known of each file, for as long as its stamp stays. It outlasts the process."""

import hashlib
import json
import os
from contextlib import suppress
from tempfile import NamedTemporaryFile
from zlib import crc32

from tar_toolkit.workspace import Stamp, Workspace
from tarloop import Context

_FORMAT = 2
_WORTH_STORING = 20


class Notes:
    """A line of text about each file."""

    def __init__(self, ctx: Context, subject: str) -> None:
        workspace = ctx.service(Workspace)
        name = hashlib.sha256(os.fsencode(f"{_FORMAT} {workspace.root} {subject}")).hexdigest()
        self._file = ctx.settings.cache_dir / "cc" / name[:32]
        self._lasts = workspace.root == workspace.origin  # A view is gone by the next process.
        self._notes: dict[str, tuple[int, str]] = {}
        self._unsaved = 0
        with suppress(OSError, ValueError):
            checksum, _, content = self._file.read_bytes().partition(b"\n")
            if int(checksum) == crc32(content):
                self._notes = json.loads(content)

    def get(self, path: str, stamp: Stamp) -> str | None:
        known = self._notes.get(path)
        return known[1] if known and known[0] == hash(stamp) else None

    def set(self, path: str, stamp: Stamp, note: str) -> None:
        self._notes[path] = hash(stamp), note  # That of numbers is the same in every process.
        self._unsaved += 1

    def save(self) -> None:
        if self._lasts and self._unsaved >= _WORTH_STORING:
            self._unsaved, content = 0, json.dumps(dict(self._notes)).encode()
            with suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with NamedTemporaryFile(dir=self._file.parent) as file:
                    file.write(b"%d\n%b" % (crc32(content), content))
                    file.flush()
                    os.replace(file.name, self._file)


class Stored:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._notes: dict[str, Notes] = {}

    def about(self, subject: str) -> Notes:
        if subject not in self._notes:
            self._notes[subject] = Notes(self._ctx, subject)
        return self._notes[subject]
