"""Content ids: a file's mode in octal, a colon, and the SHA-256 of its bytes or a link's target.

In place of the digest, a file that was not copied has `~` and its size, time and inode.
"""

import json
import os
import stat
import zlib
from collections.abc import Mapping
from pathlib import Path

from ..workspace import MAX_FILE_BYTES, Stamp
from ..workspace.tree import raise_if_exhausted, read_regular
from .store import digest_of


def content_id(mode: int, data: bytes) -> str:
    """The id by which snapshots know a file with this mode and these bytes."""
    return named_id(mode, digest_of(data))


def named_id(mode: int, digest: str) -> str:
    return f"{mode:o}:{digest}"


def uncopied_id(stamp: Stamp) -> str:
    """The content id of a file that is known only by its stamp."""
    return f"{stamp.mode:o}:~{stamp.size}-{stamp.mtime_ns}-{stamp.inode}-{stamp.ctime_ns}"


def mode_of(content: str) -> int:
    """The file mode in a content id."""
    return int(content.partition(":")[0], 8)


def digest_in(content: str) -> str:
    """The part of a content id that stands for the bytes, whatever the mode."""
    return content.partition(":")[2]


def is_copied(content: str) -> bool:
    """Whether a content id has its bytes in the store. That of a huge file does not."""
    return "~" not in content


def examine(path: str | Path, stamp: Stamp | None = None) -> tuple[str | None, bytes | None]:
    """The id and bytes of what is at a path. No file or link has no id; a huge file, no bytes."""
    try:
        stamp = stamp or Stamp.of(os.lstat(path))
        if stat.S_ISDIR(stamp.mode):
            return None, None
        link = stat.S_ISLNK(stamp.mode)
        data = os.readlink(os.fsencode(path)) if link else read_regular(path, MAX_FILE_BYTES)
    except FileNotFoundError, NotADirectoryError:
        return None, None
    except OSError as error:
        if stamp is None:
            raise
        raise_if_exhausted(error, str(path))
        return uncopied_id(stamp), None
    return content_id(stamp.mode, data), data


def read_as_stamped(path: str, stamp: Stamp) -> bytes | None:
    """A file's bytes or a link's target, if they can be had and are still those of the stamp."""
    try:
        if stat.S_ISLNK(stamp.mode):
            data, status = os.readlink(os.fsencode(path)), os.lstat(path)
        elif stamp.size > MAX_FILE_BYTES:
            return None
        else:
            handle = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                data, status = os.read(handle, stamp.size + 1), os.fstat(handle)
            finally:
                os.close(handle)
    except OSError as error:
        raise_if_exhausted(error, path)
        return None
    same = (len(data), status.st_ctime_ns, status.st_ino) == (stamp.size, *stamp[2:4])
    is_checksum = 0 < stamp.check <= 1 << 32
    return data if same and not (is_checksum and stamp.check != zlib.crc32(data) + 1) else None


def stamp_text(stamp: Stamp) -> str:
    return repr(stamp[:])


def fits(path: bytes, text: str) -> bool:
    """Whether a file may still have the stamp with this text."""
    try:
        return text.startswith("({}, {}, {}, ".format(*Stamp.of(os.lstat(path))))
    except OSError:
        return False


def make_listing(files: Mapping[str, str]) -> bytes:
    return zlib.compress(json.dumps(files, sort_keys=True).encode(), 1)


def parse_listing(listing: bytes) -> dict[str, str]:
    try:
        return dict(json.loads(zlib.decompress(listing)))
    except zlib.error as error:
        raise ValueError(f"a snapshot's list of files is damaged: {error}") from None


def create(path: str | Path, mode: int, data: bytes, durable: bool = False) -> None:
    """Make a file or link where there is none."""
    if stat.S_ISLNK(mode):
        os.symlink(data, os.fsencode(path))
        return
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(data)
        file.flush()
        os.fchmod(file.fileno(), stat.S_IMODE(mode))
        if durable:
            os.fsync(file.fileno())
