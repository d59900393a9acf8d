"""Keeps our bytecode cache true.

Python and pytest accept a .pyc if its source has the same size and was changed in the same second,
so a quick edit can go unseen. Tests therefore run under a `PYTHONPYCACHEPREFIX` of ours, which
hides the project's own `__pycache__` folders, and which is checked here by change times.
"""

from __future__ import annotations

import marshal
import os
import shutil
import stat
import sys
import time
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress

# Longer than it takes to read and compile a file, and than any file system's clock tick.
MARGIN_NS = 2_000_000_000
_SEAL_NS = 1_000_000
_HEADER_BYTES = 16


def drop_stale(folders: Iterable[str] = ("",), skip: Container[str] = ()) -> bool:
    """Remove each cached file that is not clearly younger than its source. True if any was."""
    prefix = sys.pycache_prefix
    return bool(prefix and [path for top in folders for path in _sweep(prefix, top, skip)])


def _sweep(prefix: str, folder: str, skip: Container[str]) -> Iterator[str]:
    try:
        entries = list(os.scandir(prefix + folder))
    except OSError:
        return
    try:
        status = os.stat(folder or "/")
    except OSError:  # It is gone, or is hidden from this run but in use by another.
        with suppress(OSError):
            if os.stat(prefix + folder).st_mtime < time.time() - 3600:
                shutil.rmtree(prefix + folder)
        return
    # A folder that is moved into place keeps its files' times, so note which folder this was.
    mark = f"{status.st_ino}.inode"
    known = any(entry.name == mark for entry in entries)
    tag = f".{sys.implementation.cache_tag}"
    for entry in entries:
        is_folder = entry.is_dir(follow_symlinks=False)
        source = f"{folder}/{entry.name if is_folder else entry.name.rpartition(tag)[0] + '.py'}"
        if source in skip or entry.name == mark:
            continue
        if is_folder:
            yield from _sweep(prefix, source, skip)
        elif not _fresh(entry, source, status.st_ctime_ns, known):
            with suppress(OSError):
                os.unlink(entry.path)
                yield source
    if not known:
        with suppress(OSError):
            os.close(os.open(f"{prefix}{folder}/{mark}", os.O_CREAT | os.O_WRONLY))


def changed_ns(status: os.stat_result) -> int:
    """uv links one file into many environments, and each new link moves its change time."""
    return status.st_mtime_ns if _is_shared(status) else status.st_ctime_ns


def _is_shared(status: os.stat_result) -> bool:
    return status.st_nlink > 1 and stat.S_ISREG(status.st_mode)


def _fresh(cached: os.DirEntry[str], source: str, folder_ns: int, known: bool) -> bool:
    try:
        status = os.stat(source)
        changed = max(changed_ns(status), 0 if known and not _is_shared(status) else folder_ns)
        return changed + MARGIN_NS < cached.stat().st_mtime_ns and _intact(cached)
    except OSError:
        return False


def _intact(cached: os.DirEntry[str]) -> bool:
    """Each file is read once. Its size then goes into the last digits of its time, as a seal."""
    status = cached.stat()
    if off := (status.st_mtime_ns - status.st_size) % _SEAL_NS:
        try:
            with open(cached, "rb") as file:
                marshal.loads(file.read()[_HEADER_BYTES:])
        except Exception:
            return False
        os.utime(cached, ns=(status.st_atime_ns, status.st_mtime_ns - off))
    return True
