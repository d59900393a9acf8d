"""Runs inside the sandbox: listens on the granted ports, hands them out, and runs the command."""

import os
import signal
import socket
import sys


def main() -> None:
    fd, ports, *argv = sys.argv[1:]
    listeners = []
    for port in set(map(int, ports.split(","))):
        try:
            listeners.append(socket.create_server(("127.0.0.1", port)))
            listeners.append(socket.create_server(("::1", port), family=socket.AF_INET6))
        except OSError:
            continue  # There is no IPv6 here, or the port is below 1024.
    with socket.socket(fileno=int(fd)) as channel:
        socket.send_fds(channel, [b"."], [listener.fileno() for listener in listeners])
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(argv[0], argv)
