"""System calls that a filter has stopped, for the supervisor to answer."""

import errno
import fcntl
import os
import struct
from collections.abc import Callable

from .seccomp import number

_RECEIVE, _SEND, _ADD_FD = 0xC0502100, 0xC0182101, 0x40182103
_CONTINUE = 1


class Notice:
    """The caller can change its memory at any time. So act on a copy, and never check and go on."""

    def __init__(self, fd: int, key: int, pid: int) -> None:
        self._fd, self._key, self.pid = fd, key, pid

    def reply(self, value: int = 0, error: int = 0, flags: int = 0) -> None:
        try:
            fcntl.ioctl(self._fd, _SEND, struct.pack("QqiI", self._key, value, -error, flags))
        except OSError:  # The caller is gone.
            return

    def go_on(self) -> None:
        self.reply(flags=_CONTINUE)

    def give(self, fd: int, flags: int) -> int:
        """Copy a descriptor into the caller, and give its number there."""
        request = struct.pack("QIIII", self._key, 0, fd, 0, flags & os.O_CLOEXEC)
        return int(fcntl.ioctl(self._fd, _ADD_FD, bytearray(request)))

    def read(self, pointer: int, size: int) -> bytes:
        with open(f"/proc/{self.pid}/mem", "rb", buffering=0) as memory:
            return os.pread(memory.fileno(), size, pointer)

    def text(self, pointer: int) -> str:
        return os.fsdecode(self.read(pointer, 4096).partition(b"\0")[0])


Handlers = dict[str, Callable[..., None]]
"""By a call's name. Each takes the notice and the call's six arguments."""


class Notices:
    def __init__(self, fd: int, handlers: Handlers) -> None:
        self.fd = fd
        self._handlers = {number(name): handler for name, handler in handlers.items()}

    def serve_one(self) -> None:
        data = bytearray(80)
        try:
            fcntl.ioctl(self.fd, _RECEIVE, data)
        except OSError:  # The call was interrupted.
            return
        key, pid, _, call, _, _, *arguments = struct.unpack("QIIiIQ6Q", data)
        notice = Notice(self.fd, key, pid)
        try:
            self._handlers[call](notice, *arguments)
        except (OSError, OverflowError, ValueError) as error:
            notice.reply(error=getattr(error, "errno", None) or errno.EACCES)
