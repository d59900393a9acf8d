"""Deletes the least recently used entries of the cache folder.

An entry is a file or folder in one of the areas below, with those beside it that differ only in
their suffix. It is in use if a process has a `flock` on it or on a folder above it.
"""

import os
import re
import stat
import sys
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tar_toolkit.files import remove_tree, try_lock

from .workspaces import WORKSPACES

RECENT_S = 3600
"""An entry that was used this recently is likely to be needed again at once, and stays."""
UNUSED_S = 30 * 86_400
"""An entry that was not used for this long goes, even below the size limit."""

# `cache_dir` may name a folder that holds other things too, so only our own names are touched.
_AREAS = (
    *("cc", "copies-v*", "cs", "dep", "dep/*", "dr", "layers", "sandbox", "tr", "verify-v*"),
    *(WORKSPACES, "eval/downloads", "eval/environments", "eval/repositories", "eval-seeds"),
)
_DIGEST = re.compile(r"[0-9a-f]{12}")
_NAMES_WITHOUT_DIGEST = ("dep/uv", "dep/try-????????", "layers/????????")


class Evicted(NamedTuple):
    """The bytes that an eviction freed, and those that it left."""

    freed: int
    kept: int


@dataclass
class _Entry:
    paths: list[Path] = field(default_factory=list)
    size: int = 0
    last_used: float = 0

    def add(self, path: Path) -> None:
        """Take in a file or a folder. No link is followed, and what cannot be read is skipped."""
        self.paths.append(path)
        waiting = [str(path)]
        while waiting:
            with suppress(OSError):
                status = os.lstat(name := waiting.pop())
                self.size += status.st_blocks * 512
                self.last_used = max(self.last_used, _last_use(status))
                if stat.S_ISDIR(status.st_mode):
                    waiting += (f"{name}/{child}" for child in os.listdir(name))


def evict(cache_dir: Path, limit_mb: float) -> Evicted:
    """Delete the entries of deleted workspaces, old ones, and the oldest until the rest fit.

    An entry that is in use or cannot be deleted stays, even above the limit. Nothing is raised.
    """
    entries, gone = _entries(cache_dir), _deleted_workspaces(cache_dir)
    before = size = sum(entry.size for entry in entries)
    remaining = []
    for entry in entries:
        is_orphan = entry.paths[0].name.startswith(gone)
        if is_orphan and entry.paths[0].parent.name == WORKSPACES:
            continue  # The record goes last, since another of the entries may be in use.
        if is_orphan and _delete(entry, cache_dir):
            size -= entry.size
        else:
            remaining.append(entry)
    for key in gone:
        if not any(entry.paths[0].name.startswith(key) for entry in remaining):
            remove_tree(cache_dir / WORKSPACES / key)
    for entry in sorted(remaining, key=lambda entry: entry.last_used):
        idle = time.time() - entry.last_used
        is_due = idle > UNUSED_S or (idle > RECENT_S and size > limit_mb * 1e6)
        if is_due and _delete(entry, cache_dir):
            size -= entry.size
    return Evicted(freed=before - size, kept=size)


def _entries(cache_dir: Path) -> list[_Entry]:
    paths = [p for area in _AREAS for p in cache_dir.glob(f"{area}/*") if _DIGEST.search(p.name)]
    paths += [path for pattern in _NAMES_WITHOUT_DIGEST for path in cache_dir.glob(pattern)]
    entries: defaultdict[Path, _Entry] = defaultdict(_Entry)
    for path in paths:
        entries[path.with_suffix("")].add(path)
    return list(entries.values())


def _last_use(status: os.stat_result) -> float:
    """A folder's access time does not count, since measuring it sets that."""
    times = (
        [status.st_mtime, status.st_atime] if stat.S_ISREG(status.st_mode) else [status.st_mtime]
    )
    now = time.time()  # A file that is dated in the future must not keep its entry for ever.
    return max((moment for moment in times if moment <= now), default=0)


def _deleted_workspaces(cache_dir: Path) -> tuple[str, ...]:
    """The keys of the registered workspaces whose folders no longer exist."""
    keys = []
    for record in cache_dir.glob(f"{WORKSPACES}/*"):
        with suppress(OSError):
            if _DIGEST.fullmatch(record.name) and not os.path.isdir(record.read_bytes()):
                keys.append(record.name)
    return tuple(keys)


def _delete(entry: _Entry, cache_dir: Path) -> bool:
    """Whether it was deleted. It is renamed first, so that no process finds half of it."""
    areas = [folder for folder in entry.paths[0].parents if cache_dir in folder.parents]
    renamed = []
    with suppress(OSError), ExitStack() as locks:
        for path in (*areas, *entry.paths):
            handle = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
            locks.callback(os.close, handle)
            if not try_lock(handle):
                return False
        for path in entry.paths:
            # If this process is killed, the new name is an entry for the next eviction.
            renamed.append(path.rename(path.with_name(f"evicted-{os.urandom(8).hex()}")))
    for path in renamed:
        remove_tree(path)
    return len(renamed) == len(entry.paths)


if __name__ == "__main__":
    os.nice(19)
    evict(Path(sys.argv[1]), float(sys.argv[2]))
