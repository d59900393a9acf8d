"""Our own small files, which other processes may read or lock at any moment."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from zlib import crc32


def replace_file(path: Path, data: bytes) -> None:
    """Write a file in one step, readable by the user alone. Raises `OSError` if that fails."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    fresh = path.with_name(f".{os.urandom(8).hex()}")
    try:
        with open(os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
        fresh.replace(path)
    except OSError:
        fresh.unlink(missing_ok=True)
        raise


def write_cache(path: Path, data: bytes) -> None:
    """Store bytes for `read_cache`. A failure is ignored, since a cache is never needed."""
    with suppress(OSError):
        replace_file(path, crc32(data).to_bytes(4) + data)


def read_cache(path: Path) -> bytes:
    """The bytes that `write_cache` stored, or none if the file is missing or damaged."""
    try:
        data = path.read_bytes()
    except OSError:
        return b""
    return data[4:] if data[:4] == crc32(data[4:]).to_bytes(4) else b""


def try_lock(handle: int) -> bool:
    """Lock an open file for this process alone. False if another holds it."""
    try:
        fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
