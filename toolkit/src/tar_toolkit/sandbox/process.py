"""A running command, with all that it starts."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Protocol, Self

from .limits import Limits
from .output import Capture, Reader
from .policy import Command

_MAX_MESSAGE = 256 << 20
_LAST_READ_S = 1.0


@dataclass(frozen=True)
class Finished:
    """How a command ended, and what it printed."""

    returncode: int
    """128 plus the signal's number, for a command that a signal ended."""
    stdout: str
    stderr: str
    timed_out: bool = False
    cut: bool = False
    """The middle of a stream is missing, and a line there says so."""
    exceeded: str | None = None
    """If it was ended at the limit on memory, processes or disk: a message with the grant."""
    written: tuple[str, ...] = ()
    """The files that it made, changed or removed on its layer, other than ignored ones."""

    @property
    def output(self) -> str:
        return "\n".join(text for text in (self.stdout, self.stderr) if text)


class Tree(Protocol):
    """What a back end started."""

    pid: int

    async def wait(self) -> int: ...
    def kill(self) -> None: ...


class Process:
    """Made by `Sandbox.spawn`. It ends with `aclose`, or with the Toolbox."""

    def __init__(self, max_output: int, limits: Limits) -> None:
        self.stdout = asyncio.StreamReader(_MAX_MESSAGE)
        self.returncode: int | None = None
        self.exceeded: str | None = None
        self.limits = limits
        self.cleanup = AsyncExitStack()
        self.last_cleanup = AsyncExitStack()
        """Closed after `cleanup`. It holds a server's layer."""
        self.checks: list[Callable[[], Awaitable[bool]]] = []
        """Each says whether the process has gone stale."""
        self.after_work: list[Callable[[], Awaitable[None]]] = []
        """Each is awaited when a request or the whole command has ended, and may raise."""
        self.rewrite_input: Callable[[bytes], bytes] = bytes
        self.rewrite_output: tuple[bytes, bytes] | None = None
        self._out, self._err = Capture(max_output), Capture(max_output)
        self._readers: list[Reader] = []
        self._stdin: asyncio.StreamWriter | None = None

    async def start(
        self,
        launch: Callable[[Command], Awaitable[Tree]],
        command: Command,
        *,
        piped_input: bool,
        streamed: bool,
    ) -> None:
        loop = asyncio.get_running_loop()
        theirs: list[int] = []
        try:
            if piped_input:
                read, write = os.pipe()
                theirs.append(read)
                protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader())
                pipe, _ = await loop.connect_write_pipe(lambda: protocol, os.fdopen(write, "wb", 0))
                self._stdin = asyncio.StreamWriter(pipe, protocol, None, loop)
                self.cleanup.callback(lambda: None if pipe.is_closing() else pipe.abort())
            else:
                theirs.append(os.open(os.devnull, os.O_RDONLY))
            for feed in (self.stdout.feed_data if streamed else self._out.feed, self._err.feed):
                read, write = os.pipe()
                theirs.append(write)
                await self._read(read, feed, pausing=streamed and not self._readers)
            self._readers[0].on_end = self.stdout.feed_eof
            self._tree = await launch(replace(command, fds=(*theirs, *command.fds)))
        except BaseException:
            await self.cleanup.aclose()
            raise
        finally:
            for fd in theirs:
                os.close(fd)
        self._life = asyncio.create_task(self._watch())

    async def _read(self, fd: int, feed: Callable[[bytes], None], pausing: bool) -> None:
        reader = Reader(feed, self.rewrite_output)
        loop = asyncio.get_running_loop()
        pipe, _ = await loop.connect_read_pipe(lambda: reader, os.fdopen(fd, "rb", 0))
        if pausing:  # A server that nobody listens to must not fill our memory.
            self.stdout.set_transport(pipe)
        self.cleanup.callback(pipe.close)
        self._readers.append(reader)

    async def _watch(self) -> int:
        ending = asyncio.ensure_future(self._tree.wait())
        try:
            pauses = chain(repeat(0.1, 100), repeat(0.5))  # An idle server should cost little.
            while not (await asyncio.wait([ending], timeout=next(pauses)))[0]:
                if not self.exceeded and (found := self.limits.exceeded(self._tree.pid)):
                    self.exceeded = found
                    self._tree.kill()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_READ_S):
                    for reader in self._readers:
                        await reader.ended.wait()
            if self.exceeded:
                self._err.feed(f"\ntarloop: {self.exceeded}\n".encode())
            self.returncode = code = ending.result()
            return code
        finally:
            self._tree.kill()
            async with self.last_cleanup:
                await self.cleanup.aclose()

    @property
    def errors(self) -> str:
        """Its standard error so far."""
        return self._err.text()

    @property
    def never_started(self) -> bool:
        """Whether it was the back end that failed."""
        ending = (self.returncode, self.errors.partition(": ")[0])
        return ending in ((1, "bwrap"), (125, "tarloop"), (137, "tarloop"))

    def write(self, data: bytes) -> None:
        if self._stdin and not self._stdin.is_closing():
            self._stdin.write(self.rewrite_input(data))

    async def drain(self) -> None:
        """Wait until it has taken most of what was written. If it died, `stdout` ends."""
        if self._stdin:
            with suppress(ConnectionError):
                await self._stdin.drain()

    def close_input(self) -> None:
        if self._stdin:
            self._stdin.close()

    async def wait(self) -> int:
        return await asyncio.shield(self._life)

    async def stale(self) -> bool:
        """Whether it must be replaced. Ask before each request.

        That is so once it has ended, or if a secret or an environment has appeared since it
        started. One that is not read-only works on a layer, and so is also stale once a visible
        file has changed or it has done a request in `working`.
        """
        for check in self.checks:
            if self._life.done() or await check():
                return True
        return self._life.done()

    @asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Wrap each request that runs project code, after `stale`. An exception ends the process.

        Raises:
            CannotCheck: A secret file was saved meanwhile, so the answer must not be used.
        """
        try:
            yield
            for step in self.after_work:
                await step()
        except BaseException:
            await self.aclose()
            raise

    def kill(self) -> None:
        self._tree.kill()

    async def aclose(self) -> None:
        self.kill()
        await self.wait()

    async def finish(self, timeout_s: float) -> Finished:
        try:
            timed_out = not (await asyncio.wait([self._life], timeout=timeout_s))[0]
        finally:
            await self.aclose()
        cut = bool(self._out.missing or self._err.missing)
        code = self._life.result()
        return Finished(code, self._out.text(), self.errors, timed_out, cut, self.exceeded)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
