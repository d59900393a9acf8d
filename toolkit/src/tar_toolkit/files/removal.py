"""Deleting what project code left. Unlike `shutil.rmtree`, past locked folders and at any depth."""

import os
import stat
from contextlib import suppress
from pathlib import Path

FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_OPEN = 50


def remove_tree(path: Path) -> None:
    """Delete a file or a folder, as far as that can be done. It never raises."""
    with suppress(OSError):
        remove(None, str(path))


def remove(parent: int | None, name: str, top: int | None = None, depth: int = 0) -> None:
    """Delete `name` in the open folder `parent`, or a path if that is None. Raises `OSError`."""
    mode = os.lstat(name, dir_fd=parent).st_mode
    if not stat.S_ISDIR(mode):
        os.unlink(name, dir_fd=parent)
        return
    if mode & 0o700 != 0o700:
        os.chmod(name, 0o700, dir_fd=parent, follow_symlinks=False)
    if depth == _MAX_OPEN:  # Its turn comes again at the top.
        os.rename(name, os.urandom(8).hex(), src_dir_fd=parent, dst_dir_fd=top)
        return
    folder = os.open(name, FOLDER, dir_fd=parent)
    try:
        while entries := os.listdir(folder):
            for entry in entries:
                remove(folder, entry, top if depth else folder, depth + 1)
    finally:
        os.close(folder)
    os.rmdir(name, dir_fd=parent)
