"""Our side of the helper process, which starts every command."""

import asyncio
import marshal
import os
import socket
import subprocess
import sys
from contextlib import suppress

from .policy import Command
from .variables import matching

HELPER = os.path.join(os.path.dirname(os.path.realpath(__file__)), "helper")


def helper_argv(module: str, python: str = sys.executable) -> list[str]:
    """Runs a module of the helper without the packages around it, which are slow to import."""
    code = (
        "import sys; package = sys.modules['helper'] = type(sys)('helper'); "
        f"package.__path__ = [{HELPER!r}]; from helper.{module} import main; main()"
    )
    return [python, "-I", "-S", "-c", code]


class Supervised:
    """A command's supervisor ends the whole tree as soon as our end of its socket closes."""

    def __init__(self, pid: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self.pid = pid
        self._reader, self._writer = reader, writer

    async def wait(self) -> int:
        try:
            return int(await self._reader.readline() or 137)
        finally:
            self._writer.close()

    def kill(self) -> None:
        with suppress(OSError):
            if not self._writer.is_closing():
                self._writer.write_eof()


class Launcher:
    """A small process that forks for each command. Forking ourselves would copy keys and locks."""

    def __init__(self) -> None:
        self._helper: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def start(self) -> socket.socket:
        """Start the helper unless it is running, without waiting for it. Returns its channel."""
        if self._helper is None or self._helper[0].poll() is not None:
            self.close()
            ours, theirs = socket.socketpair()
            with theirs:
                process = subprocess.Popen(
                    helper_argv("serve"),
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=matching(("LD_LIBRARY_PATH",)),
                    cwd="/",
                    start_new_session=True,
                )
            self._helper = process, ours
        return self._helper[1]

    async def launch(self, backend: str, command: Command, bwrap: str = "") -> Supervised:
        policy = command.policy
        request = {
            "backend": backend,
            "argv": [os.fsencode(word) for word in command.argv],
            "cwd": command.cwd,
            "env": {os.fsencode(k): os.fsencode(v) for k, v in command.env.items()},
            "numbers": [0, 1, 2, *command.fds[3:]],
            "rules": policy.ordered(),
            "bwrap": bwrap,
            "overlay": command.overlay,
            "ports": policy.ports,
            "shm": policy.shm,
            "tasks": command.limits.tasks,
            "scratch_bytes": command.limits.scratch_bytes,
        }
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self.start(), [b"."], [theirs.fileno(), *command.fds])
        reader, writer = await asyncio.open_unix_connection(sock=ours)
        try:
            body = marshal.dumps(request)
            writer.write(len(body).to_bytes(4) + body)
            if not (pid := await reader.readline()):
                raise OSError("the sandbox's helper process ended")
        except BaseException:
            writer.close()
            raise
        return Supervised(int(pid), reader, writer)

    def close(self) -> None:
        if self._helper:
            process, channel = self._helper
            self._helper = None
            channel.close()
            process.kill()
            process.wait()
