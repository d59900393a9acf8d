"""A server that is a program. The SDK's transport has no limit, and drops a garbled answer."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream, Process
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from ..framing import TOO_LARGE, Overlong, lines, refusal
from .entries import Entry

_GRACE_S = 2
_CLOSED = (anyio.ClosedResourceError, anyio.BrokenResourceError, anyio.EndOfStream, OSError)


class Program:
    def __init__(self) -> None:
        self._errors = b""
        self._fault = ""

    @property
    def last_words(self) -> str:
        """Why the connection may have ended."""
        last = self._errors.decode(errors="replace").strip().rpartition("\n")[2]
        return self._fault or (last and f"Its last output: {last}")

    @asynccontextmanager
    async def running(self, entry: Entry) -> AsyncIterator[Any]:
        self._errors, self._fault = b"", ""
        process = await anyio.open_process(
            [os.path.expanduser(entry.command), *entry.args],
            # If the program is tarloop, it must not start the same servers, itself among them.
            env=get_default_environment() | {"TARLOOP_MCP__CONNECT": "false"} | entry.env,
            cwd=os.path.expanduser(entry.cwd),
            start_new_session=True,
        )
        heard, read = anyio.create_memory_object_stream[SessionMessage]()
        write, told = anyio.create_memory_object_stream[SessionMessage]()
        noting = asyncio.create_task(self._note(process))
        hearing = asyncio.create_task(self._hear(process, heard, noting))
        telling = asyncio.create_task(_tell(process, told, heard))
        try:
            with read, write:
                yield read, write
        finally:
            try:
                await asyncio.wait([telling], timeout=_GRACE_S / 4)
                for number in signal.SIGTERM, signal.SIGKILL:
                    with anyio.move_on_after(_GRACE_S):
                        await process.wait()
                    _signal(process, number)
            finally:
                _signal(process, signal.SIGKILL)
                for task in noting, hearing, telling:
                    task.cancel()
                heard.close()
                told.close()
                await process.aclose()

    async def _note(self, process: Process) -> None:
        """Keeps a server's chatter off the terminal, and its last words for a message."""
        assert process.stderr
        with suppress(*_CLOSED):
            async for data in process.stderr:
                self._errors = (self._errors + data)[-4000:]

    async def _hear(
        self, process: Process, heard: ObjectSendStream[SessionMessage], noting: asyncio.Task[None]
    ) -> None:
        async def read() -> bytes:
            assert process.stdout
            await asyncio.sleep(0)
            return await anext(process.stdout, b"")

        async with heard:
            with suppress(*_CLOSED):
                async for line in lines(read):
                    if isinstance(line, Overlong):
                        self._fault = TOO_LARGE
                        return
                    if message := _message(line):
                        await heard.send(SessionMessage(message))
                await asyncio.wait([noting], timeout=0.1)


async def _tell(
    process: Process,
    told: ObjectReceiveStream[SessionMessage],
    heard: ObjectSendStream[SessionMessage],
) -> None:
    assert process.stdin
    try:
        async with process.stdin:
            async for each in told:
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                await process.stdin.send(f"{text}\n".encode())
    except _CLOSED:
        await told.aclose()
        await asyncio.sleep(0.1)  # For its last words.
        await heard.aclose()


def _message(line: bytes) -> types.JSONRPCMessage | None:
    """None for what servers print among their messages, such as a banner."""
    text = line.decode("utf-8-sig", "replace")
    if not text.lstrip().startswith("{"):
        return None
    try:
        return types.jsonrpc_message_adapter.validate_json(text, by_name=False)
    except ValidationError as error:
        if b'"jsonrpc"' not in line or b'"method"' in line[:64]:
            return None
        why = error.errors(include_input=False)[0]
        cause = why["msg"] if why["type"] == "json_invalid" else "It is not JSON-RPC"
        answer = refusal(line, line, f"its answer cannot be read. {cause}.")
        return None if answer.id is None else answer


def _signal(process: Process, number: int) -> None:
    """To its children too."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
