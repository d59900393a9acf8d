"""The file system, out of reach of the tests' mocks."""

from __future__ import annotations

import _thread
import os
import sys
import time

HERE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
"""The folder that has to be on a child's PYTHONPATH."""
STANDARD = os.path.dirname(os.__file__) + "/"
_MAX_LINKS = 40
_MAX_REMEMBERED = 100_000


class Real:
    """Tests replace such functions, and pyfakefs does so in the globals of every module too."""

    open, read, write, close = os.open, os.read, os.write, os.close
    listdir, mkdir, readlink, getcwd = os.listdir, os.mkdir, os.readlink, os.getcwd
    access, fspath, getpid, kill, urandom = os.access, os.fspath, os.getpid, os.kill, os.urandom
    clock, frame = time.perf_counter, sys._getframe
    threads, thread, frames = _thread._count, _thread.get_ident, sys._current_frames
    environ = os.environb
    READ, APPEND = os.O_RDONLY | os.O_NONBLOCK, os.O_WRONLY | os.O_CREAT | os.O_APPEND
    OVERWRITE = os.O_WRONLY | os.O_CREAT
    NOT_READING = os.O_WRONLY | os.O_TRUNC | os.O_EXCL


OWN_FLAG = os.O_NOCTTY | os.O_NONBLOCK
"""It has no effect on a file, and tells our own calls of `open` from those of the tests."""


def read(path: str, limit: int = 1 << 24) -> bytes:
    """The start of a file, or nothing if it cannot be read."""
    try:
        descriptor = Real.open(path, Real.READ | OWN_FLAG)
        try:
            return Real.read(descriptor, limit)
        finally:
            Real.close(descriptor)
    except (OSError, ValueError):
        return b""


def write(path: str, text: str, flags: int) -> bool:
    """Whether it was written. No descriptor stays open, since tests count and close them."""
    try:
        descriptor = Real.open(path, flags, 0o666)
        try:
            Real.write(descriptor, text.encode("utf-8", "surrogatepass"))
        finally:
            Real.close(descriptor)
    except OSError:
        return False
    return True


def as_text(value: object) -> str:
    """A path or an argument as a string, which is empty for anything else."""
    if hasattr(type(value), "__fspath__"):
        value = Real.fspath(value)  # type: ignore[call-overload]
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    return value if isinstance(value, str) else ""


class Places:
    """Tells which paths are the workspace's own."""

    def __init__(self, root: str) -> None:
        self._resolved: dict[str, str] = {}
        self.root = self._resolve(root) + "/"
        folders = (self._resolve(f) + "/" for f in (sys.prefix, STANDARD, HERE))
        self._foreign = tuple(f for f in folders if not self.root.startswith(f))

    def own(self, path: str) -> str | None:
        """The path from the workspace's root, or None if it is outside or in an environment."""
        try:
            full = self._resolve(path if path.startswith("/") else f"{Real.getcwd()}/{path}") + "/"
        except OSError:
            return None
        if not full.startswith(self.root) or full.startswith(self._foreign):
            return None
        inner = full[len(self.root) - 1 :]
        if "/site-packages/" in inner or "/__pycache__/" in inner:
            return None
        return inner[1:-1] or "."

    def _resolve(self, path: str, links: int = 0) -> str:
        """As `os.path.realpath`, whose own calls of `os` could be mocks. The top is empty."""
        if not path or path in self._resolved:
            return self._resolved.get(path, "")
        folder, _, name = path.rpartition("/")
        found = folder = self._resolve(folder, links)
        if name == "..":
            found = folder.rpartition("/")[0]
        elif name not in ("", "."):
            found = f"{folder}/{name}"
            try:
                target = Real.readlink(found)
            except (OSError, ValueError):
                target = ""
            if target and links < _MAX_LINKS:
                target = target if target.startswith("/") else f"{folder}/{target}"
                found = self._resolve(target, links + 1)
        if len(self._resolved) < _MAX_REMEMBERED:
            self._resolved[path] = found
        return found
