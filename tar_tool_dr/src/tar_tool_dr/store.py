"""Indexes on disk. Without them, answers are only slower, so no failure here is an error."""

import hashlib
import inspect
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from tar_toolkit.docs import DocsReader

from .index import Index


class Store:
    def __init__(self, cache_dir: Path) -> None:
        self._folder = cache_dir / "dr"

    def _path(self, key: object) -> Path:
        name = hashlib.sha256(ascii((_own_version(), key)).encode()).hexdigest()[:32]
        return self._folder / f"{name}.index"

    def has(self, key: object) -> bool:
        return os.path.isfile(self._path(key))

    def load(self, key: object) -> Index | None:
        """None if it is missing or damaged."""
        with suppress(OSError):
            os.utime(self._path(key))
        with suppress(OSError, ValueError):
            return Index.loads(self._path(key).read_bytes()) if self.has(key) else None
        return None

    def save(self, key: object, data: bytes) -> None:
        """All at once, so that another process sees the old file or the new one."""
        part = self._folder / f"{os.urandom(8).hex()}.part"
        with suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            try:
                part.write_bytes(data)
                part.replace(self._path(key))
            finally:
                part.unlink(missing_ok=True)


@cache
def code_version(kind: type) -> str:
    """Changes with the code in the folder of a class's module."""
    files = sorted(Path(inspect.getfile(kind)).parent.glob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


@cache
def _own_version() -> object:
    """Changes with the code that makes an index in any language."""
    vocabulary = hashlib.sha256(Path(__file__).with_name("vocabulary.txt").read_bytes())
    return sys.version, code_version(Index), code_version(DocsReader), vocabulary.hexdigest()
