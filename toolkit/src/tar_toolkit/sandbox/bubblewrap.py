"""The bubblewrap back end."""

import asyncio
import os
import re
import signal
import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from .helper.procfs import descendants, limit_tasks, pin
from .helper.seccomp import namespace_filter
from .policy import Command

_DYING_S = 10


class Bubble:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self._first: int | None = None
        """The first process of the PID namespace. When it ends, the kernel ends the others."""
        self.pid = process.pid

    async def release(self, channel: socket.socket, tasks: int) -> None:
        """bwrap names its first process on this channel, and waits there to run the command."""
        loop, told = asyncio.get_running_loop(), b""
        channel.setblocking(False)
        with suppress(OSError):  # It has failed, and its output says why.
            while not (found := re.search(rb'"child-pid": (\d+)\D.*}', told, re.S)):
                if not (data := await loop.sock_recv(channel, 4096)):
                    return
                told += data
            self._first = int(found[1])
            limit_tasks(self._first, tasks)
        with suppress(OSError):
            channel.send(b".")

    async def wait(self) -> int:
        code = await self._process.wait()
        with suppress(TimeoutError):  # bwrap does not wait for what the command left running.
            async with asyncio.timeout(_DYING_S):
                while self._first and descendants(self._first):
                    await asyncio.sleep(0.001)
        return 128 - code if code < 0 else code

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)  # The group holds the first process.


async def launch(program: str, command: Command) -> Bubble:
    with ExitStack() as stack:

        def holding(data: bytes) -> int:
            stack.callback(os.close, fd := os.memfd_create("tarloop"))
            os.pwrite(fd, data, 0)
            return fd

        seccomp = holding(namespace_filter())
        pinned: list[int] = []
        words = [*_options(command, pinned), "--seccomp", str(seccomp)]
        ours, theirs = map(stack.enter_context, socket.socketpair())
        twin = stack.enter_context(theirs.dup())
        words += ("--info-fd", str(theirs.fileno()), "--block-fd", str(twin.fileno()))
        for fd in pinned:
            stack.callback(os.close, fd)
        options = holding(os.fsencode("\0".join(words) + "\0"))  # Keeps variables out of `ps`.
        stdin, stdout, stderr, *others = command.fds
        process = await asyncio.create_subprocess_exec(
            *(program, "--args", str(options), "--", *command.argv),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            pass_fds=(options, seccomp, theirs.fileno(), twin.fileno(), *pinned, *others),
            env={},
            cwd="/",
            start_new_session=True,
        )
        theirs.close()
        twin.close()
        bubble = Bubble(process)
        try:
            await bubble.release(ours, command.limits.tasks)
        except BaseException:
            bubble.kill()
            await bubble.wait()
            raise
        return bubble


def _options(command: Command, pinned: list[int]) -> Iterator[str]:
    yield from ("--unshare-all", "--die-with-parent", "--cap-drop", "ALL")
    yield from ("--proc", "/proc", "--dev", "/dev")
    for path in ("/tmp", "/dev/shm"):
        yield from ("--size", str(command.limits.scratch_bytes), "--tmpfs", path)
    # Root may write here without any capability, and bubblewrap leaves it open to root.
    if os.getuid() == 0:
        yield from ("--ro-bind", "/proc/sys", "/proc/sys")
    sealed = ["/", "/dev"]
    for access, path, source in command.policy.ordered():
        if access == "link":
            yield from ("--symlink", source, path)
        elif access != "hide":
            # By descriptor, since running project code could swap a folder for a link meanwhile.
            if (fd := pin(source)) is not None:
                pinned.append(fd)
                yield from ("--bind-fd" if access == "write" else "--ro-bind-fd", str(fd), path)
        elif os.path.isdir(source):
            yield from ("--tmpfs", path)
            sealed.append(path)
        else:  # Mounted without devices: it is no regular file, and cannot be opened.
            yield from ("--ro-bind", os.devnull, path)
    for path in sealed:
        yield from ("--remount-ro", path)
    for name, value in command.env.items():
        yield from ("--setenv", name, value)
    yield from ("--chdir", command.cwd)
