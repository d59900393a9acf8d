"""Writes that a full disk or a kill cannot leave half done."""

import os
import shutil
from pathlib import Path

from tarloop import CannotCheck

MIN_FREE_BYTES = 16 << 20


def replace(path: Path, data: bytes, durable: bool = False) -> None:
    new = path.with_name(f".{path.name}.new")
    try:
        with new.open("wb") as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.replace(new, path)
    finally:
        new.unlink(missing_ok=True)


def append(path: Path, line: bytes) -> None:
    """Add a line of its own, whole or not at all."""
    with path.open("a+b", buffering=0) as file:
        size = file.tell()
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            line = b"\n" + line
        try:
            while line:
                line = line[file.write(line) :]
        except OSError:
            file.truncate(size)
            raise


def require_room(folder: Path) -> None:
    """On a full disk tools and tests fail, and that must not count against a model."""
    if shutil.disk_usage(folder).free < MIN_FREE_BYTES:
        raise CannotCheck(f"The disk that holds {folder} is full. Free some, or set TMPDIR.")
