"""The visible files at one moment, and how to tell that one has changed."""

import errno
import os
import stat
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

from tarloop import CannotCheck

MAX_DEPTH = 200
TICK_NS = 30_000_000
COARSE_TICK_NS = 2_100_000_000
_MAX_CHECKED_BYTES = 8 << 20


class Stamp(NamedTuple):
    """Equal stamps of one path mean equal content, in any process."""

    size: int
    mtime_ns: int
    ctime_ns: int
    inode: int
    mode: int
    check: int = 0
    """A checksum, if a change might leave the times alone: the file was new, or being written."""

    @classmethod
    def of(cls, status: os.stat_result) -> Stamp:
        return cls(
            status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino, status.st_mode
        )


def is_recent(ctime_ns: int, now: int) -> bool:
    """Whether the file system's clock may not have moved on since. Some count whole seconds."""
    return now - ctime_ns < (TICK_NS if ctime_ns % 10_000_000 else COARSE_TICK_NS)


def raise_if_exhausted(error: OSError, path: str) -> None:
    """The machine's failure must not pass for an unreadable file or folder."""
    if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EIO):
        raise CannotCheck(f"Cannot read {path}: {error.strerror}.") from None


def read_regular(path: str | os.PathLike[str], limit: int) -> bytes:
    """A file's bytes. It follows no link, waits for no pipe, and raises OSError past the limit."""
    handle = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        status = os.fstat(handle)
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "not a regular file"
            raise OSError(0, f"it is {kind}")
        if status.st_size > limit:
            too_large = f"it has {status.st_size:,} bytes, and the limit is {limit:,}"
            raise OSError(errno.EFBIG, too_large)
        with open(handle, "rb", buffering=0, closefd=False) as file:
            return file.readall()
    finally:
        os.close(handle)


def stamp_of(
    path: str, status: os.stat_result, old: Stamp | None, now: int, has_writer: bool = False
) -> Stamp:
    """The stamp for a status that was read after `now`. It is `old` if nothing changed.

    `has_writer` says that a process has the file open for writing, perhaps as a memory map.
    """
    stamp = Stamp.of(status)
    recent = is_recent(stamp.ctime_ns, now)
    if not recent and not has_writer and not (old and old.check and old[:5] == stamp[:5]):
        return stamp
    try:
        link = stat.S_ISLNK(stamp.mode)
        data = os.readlink(os.fsencode(path)) if link else read_regular(path, _MAX_CHECKED_BYTES)
    except OSError:
        return stamp._replace(check=now) if recent else stamp
    return stamp._replace(check=crc32(data) + 1)


@dataclass(frozen=True)
class Changes:
    """The files that differ between two moments, as sorted relative paths. False if none does."""

    added: list[str]
    modified: list[str]
    removed: list[str]

    @classmethod
    def between(cls, old: Mapping[str, object], new: Mapping[str, object]) -> Changes:
        if old is new:
            return cls([], [], [])
        get = old.get
        differing = sorted(p for p, v in new.items() if (was := get(p)) is not v and was != v)
        added = [path for path in differing if path not in old]
        removed = sorted(old.keys() - new.keys()) if len(old) + len(added) != len(new) else []
        return cls(added, [path for path in differing if path in old], removed)

    @property
    def paths(self) -> list[str]:
        return sorted(self.added + self.modified + self.removed)

    def __bool__(self) -> bool:
        return bool(self.added or self.modified or self.removed)


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """The visible files at one moment. Paths are relative to the workspace, and in no order."""

    files: Mapping[str, Stamp]
    """Regular files."""
    links: Mapping[str, Stamp]
    """Symbolic links, which may lead anywhere: open one only through `Workspace.resolve`."""
    folders: frozenset[str]
    left_out: frozenset[str]
    """Folders that are ignored, or hold installed packages."""
    ignored: frozenset[str]
    """Those folders, and the ignored files outside them. No secret is among them."""
    unreadable: frozenset[str]
    """Folders that could not be listed."""
    secret: frozenset[str] = frozenset()
    """The secret files and folders outside the ignored folders."""

    @property
    def entries(self) -> Mapping[str, Stamp]:
        """Files and links."""
        return {**self.files, **self.links} if self.links else self.files

    def ignores(self, path: str) -> bool:
        """Whether the scan passed over this path, or over a folder above it."""
        while path and not (path in self.ignored or path in self.unreadable or path in self.secret):
            path = path.rpartition("/")[0]
        return bool(path)

    def changes_since(self, older: Tree | None) -> Changes:
        """The files and links that may differ. Since None, all are added."""
        if older is self:
            return Changes([], [], [])
        return Changes.between(older.entries if older else {}, self.entries)
