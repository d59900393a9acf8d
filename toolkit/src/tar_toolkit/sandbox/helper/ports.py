"""Runs inside the sandbox: listens on its ports, hands them out, and runs the command.

It uses the C modules, since importing `os`, `signal` and `socket` would double its time.
"""

import _signal  # type: ignore[import-not-found]
import _socket
import posix
import sys


def main() -> None:
    fd, ports, *argv = sys.argv[1:]
    listeners = []
    for port in set(map(int, ports.split(","))):
        for family, host in ((_socket.AF_INET, "127.0.0.1"), (_socket.AF_INET6, "::1")):
            try:
                listener = _socket.socket(family)
                listener.bind((host, port))
                listener.listen(1024)
            except OSError:
                continue  # There is no IPv6 here, or the port is below 1024.
            listeners.append(listener)
    fds = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    channel = _socket.socket(fileno=int(fd))
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fds)])
    channel.close()
    for number in (_signal.SIGPIPE, _signal.SIGXFSZ):
        _signal.signal(number, _signal.SIG_DFL)
    posix.execv(argv[0], argv)
