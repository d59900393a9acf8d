"""A private loopback without a network namespace, for the Landlock back end.

The supervisor makes each socket, and keeps a copy until it is connected or listens. It connects
that copy itself, so a process cannot change the address after the check. Only the command's own
listeners and the granted ports are reached.
"""

import errno
import os
import socket
import threading
from collections.abc import Callable

from .linux import O_PATH, call
from .notices import Handlers, Notice
from .procfs import listeners

_MAPPED = bytes(10) + b"\xff\xff"


class Gate:
    def __init__(self, ports: tuple[int, ...], writable: Callable[[str], bool]) -> None:
        self._ports = ports
        self._writable = writable
        self._held: dict[int, tuple[socket.socket, str]] = {}
        """By inode: our copy, and the entry in /proc of the process's own."""
        self._listeners: set[int] = set()
        self._abstract: set[bytes] = set()
        self.handlers: Handlers = {
            "socket": self._socket,
            "bind": self._bind,
            "listen": self._listen,
            "connect": self._connect,
        }

    def _forget_closed(self) -> None:
        """Our copy of a socket that was bound and closed would keep its port taken."""
        for inode, (_, entry) in list(self._held.items()):
            if _inode(entry) != inode:
                self._held.pop(inode)[0].close()

    def _socket(self, notice: Notice, family: int, kind: int, protocol: int, *_: int) -> None:
        self._forget_closed()
        if protocol not in (0, socket.IPPROTO_TCP):
            raise OSError(errno.EPROTONOSUPPORT, "")
        made = socket.socket(family, socket.SOCK_STREAM | kind & os.O_NONBLOCK)
        if family != socket.AF_UNIX:  # Even bound to every address, it hears the loopback alone.
            made.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
        theirs = notice.give(made.fileno(), kind)
        entry = f"/proc/{_process(notice.pid)}/fd/{theirs}"
        self._held[os.fstat(made.fileno()).st_ino] = made, entry
        notice.reply(theirs)

    def _bind(self, notice: Notice, *_: int) -> None:
        self._forget_closed()
        notice.go_on()

    def _listen(self, notice: Notice, fd: int, *_: int) -> None:
        self._forget_closed()
        inode = _inode(f"/proc/{notice.pid}/fd/{fd}")
        self._listeners.add(inode)
        if inode in self._held:
            with self._held.pop(inode)[0] as ours:
                if isinstance(name := ours.getsockname(), bytes):
                    self._abstract.add(name)
        notice.go_on()

    def _connect(self, notice: Notice, fd: int, pointer: int, size: int, *_: int) -> None:
        self._forget_closed()
        pid = notice.pid
        inode = _inode(f"/proc/{pid}/fd/{fd}")
        if inode not in self._held:
            raise OSError(errno.EISCONN, "")
        ours = self._held[inode][0]
        address = notice.read(pointer, min(size & 0xFFFFFFFF, 128))
        pinned = None
        if ours.family != socket.AF_UNIX:
            self._check_port(address)
        elif address[2:3] == b"\0":
            if address[2:] not in self._abstract:
                raise OSError(errno.ECONNREFUSED, "")
        else:
            path = os.path.join(f"/proc/{pid}/cwd", os.fsdecode(address[2:].partition(b"\0")[0]))
            pinned = os.open(path, O_PATH)
            if not self._writable(os.readlink(f"/proc/self/fd/{pinned}")):
                os.close(pinned)
                raise OSError(errno.EACCES, "")
            address = address[:2] + f"/proc/self/fd/{pinned}\0".encode()
        del self._held[inode]
        # It blocks while the listener's queue is full, and the listener may be waiting for us.
        threading.Thread(target=_dial, args=(notice, ours, address, pinned), daemon=True).start()

    def _check_port(self, address: bytes) -> None:
        family, port = int.from_bytes(address[:2], "little"), int.from_bytes(address[2:4])
        host = address[4:8] if family == socket.AF_INET else address[8:24].removeprefix(_MAPPED)
        if len(host) == 4:
            local = host[0] == 127 or not any(host)
        else:
            local = len(host) == 16 and int.from_bytes(host) <= 1
        if not local:
            raise OSError(errno.ENETUNREACH, "")
        if port not in self._ports:
            owners = {inode for taken, inode in listeners() if taken == port}
            if not owners or not owners <= self._listeners:
                raise OSError(errno.ECONNREFUSED, "")


def _dial(notice: Notice, ours: socket.socket, address: bytes, pinned: int | None) -> None:
    error = 0
    try:
        call("connect", ours.fileno(), address, len(address))
    except OSError as failure:
        error = failure.errno or errno.EACCES
    ours.close()
    if pinned is not None:
        os.close(pinned)
    notice.reply(error=error)


def _inode(entry: str) -> int:
    """A socket's, or 0. A file could have the same number as a listener of the host's."""
    try:
        return int(os.readlink(entry).removeprefix("socket:[").removesuffix("]"))
    except OSError, ValueError:
        return 0


def _process(thread: int) -> int:
    """A socket may outlive the thread that made it."""
    with open(f"/proc/{thread}/status", "rb") as status:
        return int(status.read().partition(b"\nTgid:")[2].split()[0])
