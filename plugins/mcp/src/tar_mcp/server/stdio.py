"""MCP on standard input and output, which nothing else in the process can reach."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from select import PIPE_BUF, select
from typing import Any, cast

from mcp.server import Server
from mcp.server.stdio import stdio_server
from pydantic_core import from_json

from ..framing import TOO_LARGE, Overlong, lines, refusal

MAX_UNSENT_BYTES = 16 << 20
"""While the host leaves more than this unread, no further request is read."""


class Stdio:
    """Make it before any plugin is imported: the SDK guards the streams only while it serves.

    It is the SDK's two files too. Theirs wait in threads that would outlast a signal. The
    descriptors stay blocking, since a shell or a terminal may share them.
    """

    shared = False

    def __init__(self) -> None:
        self.secrets: list[str] = []
        self._input, self._output = os.dup(0), os.dup(1)
        os.dup2(2, 1)
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        self._unsent = bytearray()
        self._sent = asyncio.Event()

    async def serve(self, server: Server[Any]) -> None:
        if os.isatty(self._input):
            print("Waiting for an MCP host on stdin. Ctrl-C ends this.", file=sys.stderr)
        async with stdio_server(cast(Any, self), cast(Any, self)) as (read, write):
            await server.run(read, write, server.create_initialization_options())
        await self._unsent_down_to(0)

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in lines(self._read):
            if isinstance(line, Overlong):
                if line.tail is not None:
                    await self._refuse(line.head, line.tail, TOO_LARGE)
            elif fault := _fault(line):
                await self._refuse(line, line, f"The message is not JSON: {fault}.")
            else:
                yield line.decode()
            await asyncio.sleep(0)  # Answers must leave faster than requests come in.
            await self._unsent_down_to(MAX_UNSENT_BYTES)

    async def _read(self) -> bytes:
        await asyncio.sleep(0)
        if not select([self._input], [], [], 0)[0]:
            loop, ready = asyncio.get_running_loop(), asyncio.Event()
            loop.add_reader(self._input, ready.set)
            try:
                await ready.wait()
            finally:
                loop.remove_reader(self._input)
        try:
            return os.read(self._input, 1 << 16)
        except ConnectionError:
            return b""

    async def _refuse(self, head: bytes, tail: bytes, why: str) -> None:
        reply = refusal(head, tail, why).model_dump_json(by_alias=True, exclude_unset=True)
        await self.write(f"{reply}\n")

    async def write(self, text: str) -> None:
        self._unsent += text.encode()
        self._send()

    async def flush(self) -> None:
        """What the host has no room for leaves when it has."""

    def _send(self) -> None:
        try:
            while self._unsent and select([], [self._output], [], 0)[1]:
                del self._unsent[: os.write(self._output, self._unsent[:PIPE_BUF])]
        except OSError:  # The host has gone, and the input is about to end.
            self._unsent.clear()
        if self._unsent:
            asyncio.get_running_loop().add_writer(self._output, self._resume)
        self._sent.set()

    def _resume(self) -> None:
        asyncio.get_running_loop().remove_writer(self._output)
        self._send()

    async def _unsent_down_to(self, size: int) -> None:
        while len(self._unsent) > size:
            self._sent.clear()
            await self._sent.wait()


def _fault(line: bytes) -> str | None:
    """The SDK would leave such a line unanswered, or take NaN for a number."""
    try:
        from_json(line, allow_inf_nan=False)
    except ValueError as error:
        return str(error)
    return None
