"""Modes, owners and times, which Landlock does not guard. The supervisor makes each change."""

import ctypes
import errno
import os
from collections.abc import Callable

from .linux import O_PATH, call
from .notices import Handlers, Notice

_CWD, _NOFOLLOW, _EMPTY_PATH = -100, 0x100, 0x1000
Change = Callable[[int], object]


def handlers(writable: Callable[[str], bool]) -> Handlers:
    def apply(notice: Notice, change: Change, folder: int, name: int = 0, flags: int = 0) -> None:
        pinned = _pin(notice, ctypes.c_int(folder).value, name, flags)
        try:
            path = os.readlink(f"/proc/self/fd/{pinned}")
            if path.startswith("/") and not path.startswith("/memfd:") and not writable(path):
                raise OSError(errno.EACCES, "")
            change(pinned)
        finally:
            os.close(pinned)
        notice.reply()

    return {
        "chmod": lambda n, name, mode, *_: apply(n, _mode(mode), _CWD, name),
        "fchmod": lambda n, fd, mode, *_: apply(n, _mode(mode), fd),
        "fchmodat": lambda n, fd, name, mode, *_: apply(n, _mode(mode), fd, name),
        "chown": lambda n, name, *ids: apply(n, _owner(*ids), _CWD, name),
        "lchown": lambda n, name, *ids: apply(n, _owner(*ids), _CWD, name, _NOFOLLOW),
        "fchown": lambda n, fd, *ids: apply(n, _owner(*ids), fd),
        "fchownat": lambda n, fd, name, *rest: apply(n, _owner(*rest), fd, name, rest[2]),
        "utimensat": lambda n, fd, name, at, flags, *_: apply(n, _times(n, at), fd, name, flags),
    }


def _pin(notice: Notice, folder: int, pointer: int, flags: int) -> int:
    """The file that the caller means."""
    theirs = f"/proc/{notice.pid}"
    path = f"{theirs}/cwd" if folder == _CWD else f"{theirs}/fd/{folder}"
    name = notice.text(pointer) if pointer else ""
    if not name:
        if pointer and not flags & _EMPTY_PATH:
            raise OSError(errno.ENOENT, "")
        return os.open(path, O_PATH)
    if name.startswith("/proc/self/"):
        name = theirs + name.removeprefix("/proc/self")
    return os.open(os.path.join(path, name), O_PATH | os.O_NOFOLLOW * bool(flags & _NOFOLLOW))


def _mode(mode: int) -> Change:
    return lambda fd: os.chmod(f"/proc/self/fd/{fd}", mode & 0o7777)


def _owner(user: int, group: int, *_: int) -> Change:
    return lambda fd: call("fchownat", fd, b"", user, group, _EMPTY_PATH)


def _times(notice: Notice, pointer: int) -> Change:
    times = notice.read(pointer, 32).ljust(32, b"\xff") if pointer else None
    return lambda fd: call("utimensat", fd, b"", times, _EMPTY_PATH)
