"""What parsing a file gave, kept on disk so that no later process has to parse it again.

Each entry is one file: a checksum, then JSON. The checksum covers the JSON, the source that it
came from and the parser's version, so a stale, torn or damaged entry is simply not there. Entries
are put in place by a rename, and processes need no lock. Those of a workspace that has had no new
one for a month are dropped when another workspace gets its first.
"""

import json
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

_FORMAT = 1
_CHECKSUM = sha256().digest_size


class Index:
    def __init__(self, cache_dir: Path, workspace: Path) -> None:
        self._folder = cache_dir / "cs" / _name(str(workspace))

    def get(self, key: str, version: str, source: bytes, compute: Callable[[], Any]) -> Any:
        """The stored value or, failing that, the computed one. A failure is never stored."""
        entry = self._folder / _name(key)
        origin = sha256(f"{_FORMAT} {version} ".encode() + sha256(source).digest())

        def checksum(body: bytes) -> bytes:
            return sha256(origin.digest() + body).digest()

        with suppress(OSError):
            stored = entry.read_bytes()
            if stored[:_CHECKSUM] == checksum(body := stored[_CHECKSUM:]):
                return json.loads(body)
        value = compute()
        body = json.dumps(value, separators=(",", ":")).encode()
        draft = entry.with_suffix(f".{os.getpid()}-{threading.get_ident()}")
        with suppress(OSError):  # A full or read-only cache only costs time.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                draft.write_bytes(checksum(body) + body)
                draft.replace(entry)
            finally:
                draft.unlink(missing_ok=True)
        return value


def _name(key: str) -> str:
    return sha256(os.fsencode(key)).hexdigest()[:32]
