"""A folder that is kept between uses, so that filling it again costs only the difference."""

import asyncio
import itertools
import marshal
import os
import re
import shutil
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tarloop import in_thread

from ..files.caches import workspace_key
from ..files.removal import FOLDER, remove
from ..files.storing import read_cache, try_lock, write_cache

Source = tuple[Any, ...]
"""One of ("link", text), ("text", mode, bytes), ("file", mode, path, stamp) and ("stored", mode,
content id, marker). An entry is written again whenever its source differs from the last one."""
Wanted = dict[str, "Source | Wanted"]
Written = dict[str, tuple[Source, int, int]]

_FORMAT = 1
_NEEDS_ESCAPE = re.compile(r"[^\w.-]", re.ASCII)
_TICK_S = 0.011


class Mirror:
    """Held by one user at a time, across processes.

    Project code has had its way with the folder and may still be running in it. So nothing there is
    trusted but by inode and change time, and no path through it is ever followed.
    """

    def __init__(self, cache_dir: Path, origin: Path, pool: str = "") -> None:
        """A folder is used again only within its `pool`."""
        home = cache_dir / f"copies-v{_FORMAT}"
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        key = workspace_key(origin)
        for number in itertools.count():
            self._slot = home / f"{key}-{pool}{number}"
            self._slot.mkdir(exist_ok=True)
            if (lock := _lock(self._slot)) is not None:
                break
        self._lock: int | None = lock
        self._origin = origin
        self._turn = asyncio.Lock()
        self.opened_ns = time.time_ns()
        self._wanted: Wanted = {}
        os.utime(self._slot)
        self.root = self._slot / "in" / (_NEEDS_ESCAPE.sub("_", origin.name) or "root")
        self.root.mkdir(parents=True, exist_ok=True)
        self._written: Written = {}
        self._mtime = 0.0
        if record := read_cache(self._slot / "files"):
            self._mtime, self._written = marshal.loads(record)

    async def in_thread(self, work: Callable[[], None]) -> None:
        """Even if cancelled, wait for the work: the folder must not change hands during it."""
        async with self._turn:
            running = in_thread(work)
            try:
                await asyncio.shield(running)
            finally:
                await asyncio.wait([running])

    def fill(self, wanted: Wanted, read: Callable[[str], bytes]) -> None:
        """Make the folder hold this and nothing else. `read` gives a content id's bytes."""
        # Stored files must look newer than any build of them. And some caches tell files apart by
        # size and second alone, so no two fills use the same second.
        mtime, self._mtime = self._mtime, max(self._mtime + 1, time.time())
        self._read, self._before, self._written = read, self._written, {}
        self._wanted = wanted
        self._wrote = False
        self.root.chmod(0o755)
        self._fill(None, str(self.root), "", wanted)
        if self._wrote:
            write_cache(self._slot / "files", marshal.dumps((self._mtime, self._written)))
            time.sleep(_TICK_S)  # A change within the clock's tick could leave no trace.
        else:
            self._mtime = mtime

    def changes_since_fill(
        self, wanted: Callable[[str, bool], bool]
    ) -> tuple[dict[str, bool], dict[str, bool]]:
        """Find the files, and then the folders, that differ from what `fill` left.

        Args:
            wanted: Takes a relative path and whether it is a folder, and says whether to look.

        Returns:
            Two mappings from a relative path to whether it exists now.
        """
        files: dict[str, bool] = {}
        folders: dict[str, bool] = {}

        def note_removed(path: str, old: Source | Wanted) -> None:
            if isinstance(old, dict) and wanted(path, True):
                folders[path] = False
                for name, inner in old.items():
                    note_removed(f"{path}/{name}", inner)
            elif path in self._written and wanted(path, False):
                files[path] = False

        def visit(prefix: str, before: Wanted) -> None:
            folder = f"{self.root}/{prefix}"
            if not os.access(folder, os.R_OK | os.X_OK):
                os.chmod(folder, 0o700)
            now = {entry.name: entry.stat(follow_symlinks=False) for entry in os.scandir(folder)}
            for name, old in before.items():
                if name not in now or stat.S_ISDIR(now[name].st_mode) != isinstance(old, dict):
                    note_removed(prefix + name, old)
            for name, status in now.items():
                path, was = prefix + name, before.get(name)
                if stat.S_ISDIR(status.st_mode):
                    if wanted(path, True):
                        if not isinstance(was, dict):
                            folders[path] = True
                        visit(f"{path}/", was if isinstance(was, dict) else {})
                elif self._written.get(path, ())[1:] != (status.st_ino, status.st_ctime_ns):
                    is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
                    if (is_file or path in self._written) and wanted(path, False):
                        files[path] = is_file

        visit("", self._wanted)
        return files, folders

    def _fill(self, parent: int | None, name: str, prefix: str, wanted: Wanted) -> None:
        folder = os.open(name, FOLDER, dir_fd=parent)
        try:
            kept = {name for name in os.listdir(folder) if self._keep(folder, prefix, name, wanted)}
            for name, source in wanted.items():
                if isinstance(source, dict):
                    if name not in kept:
                        os.mkdir(name, dir_fd=folder)
                    self._fill(folder, name, f"{prefix}{name}/", source)
                elif name not in kept and self._write(folder, name, source):
                    status = os.lstat(name, dir_fd=folder)
                    self._written[prefix + name] = source, status.st_ino, status.st_ctime_ns
                    self._wrote = True
        finally:
            os.close(folder)

    def _keep(self, folder: int, prefix: str, name: str, wanted: Wanted) -> bool:
        """Whether an entry can stay. If not, it is removed."""
        status, source = os.lstat(name, dir_fd=folder), wanted.get(name)
        if isinstance(source, dict):
            if status.st_mode & 0o170700 == stat.S_IFDIR | 0o700:
                return True
        elif source and self._before.get(prefix + name) == (
            state := (source, status.st_ino, status.st_ctime_ns)
        ):
            self._written[prefix + name] = state
            return True
        remove(folder, name)
        return False

    def _write(self, folder: int, name: str, source: Source) -> bool:
        if source[0] == "link":
            os.symlink(source[1], name, dir_fd=folder)
            return True
        kind, mode, where = source[:3]
        try:
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            original = os.open(where, flags) if kind == "file" else None
        except OSError:  # It is gone, or unreadable in the workspace too.
            return False
        fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        with open(fd, "wb") as file:
            mtime_ns = int(self._mtime * 1e9)
            if original is None:
                file.write(where if kind == "text" else self._read(where))
            else:
                with open(original, "rb") as stream:
                    mtime_ns = os.fstat(original).st_mtime_ns  # Build tools compare these.
                    shutil.copyfileobj(stream, file)
            file.flush()
            os.fchmod(fd, mode & 0o777)
            os.utime(fd, ns=(mtime_ns, mtime_ns))
        return True

    def link_beside(self, paths: list[Path]) -> None:
        """Give the copy the workspace's siblings that hold these paths, as for `../common`."""
        for entry in self.root.parent.iterdir():
            if entry.is_symlink():
                entry.unlink()
        above = self._origin.parent
        names = {p.relative_to(above).parts[0] for p in paths if above in p.parents}
        for name in names - {self.root.name, self._origin.name}:
            self.root.with_name(name).symlink_to(above / name)

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def _lock(slot: Path) -> int | None:
    try:
        fd = os.open(slot, FOLDER)
    except FileNotFoundError:
        return None
    if try_lock(fd):
        return fd
    os.close(fd)
    return None
