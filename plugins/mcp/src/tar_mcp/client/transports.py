"""The way to a server, with limits on what it can make us hold."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import httpx2
from anyio.abc import AsyncResource
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from tarloop import ToolError

from ..framing import MAX_MESSAGE_BYTES, TOO_LARGE
from .entries import Entry
from .program import Program

MAX_UNSENT_ANSWERS = 100


@asynccontextmanager
async def transport(entry: Entry, program: Program) -> AsyncIterator[Any]:
    async with AsyncExitStack() as exits:
        limit: dict[str, Any] = {"max_sse_event_size": MAX_MESSAGE_BYTES}
        if entry.command:
            streams = program.running(entry)
        elif entry.type == "sse":
            streams = sse_client(entry.url, entry.headers, httpx_client_factory=_web, **limit)
        else:
            web = await exits.enter_async_context(_web(entry.headers))
            streams = streamable_http_client(entry.url, http_client=web, **limit)
        read, write = await exits.enter_async_context(streams)
        yield read, _Outbox(write)


class _Outbox(AsyncResource):
    """Drops our answers to a server that asks faster than it reads. Each would hold a task."""

    def __init__(self, write: Any) -> None:
        self._write = write
        self._unsent = 0

    async def send(self, item: SessionMessage) -> None:
        answers = isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError)
        if answers and self._unsent >= MAX_UNSENT_ANSWERS:
            return
        self._unsent += answers
        try:
            await self._write.send(item)
        finally:
            self._unsent -= answers

    async def aclose(self) -> None:
        await self._write.aclose()


async def _bound(response: httpx2.Response) -> None:
    """The SDK limits each event of a stream, but reads any other body whole."""
    if response.headers.get("content-encoding", "identity").lower() != "identity":
        raise ToolError("it compresses its answers, though it is asked not to.")
    kind = response.headers.get("content-type", "").lower()
    if not (response.is_success and kind.startswith("text/event-stream")):
        response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > MAX_MESSAGE_BYTES:
                raise httpx2.StreamError(TOO_LARGE)
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


def _web(headers: dict[str, str] | None = None, *_: Any, **__: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(
        headers={"accept-encoding": "identity"} | (headers or {}),
        timeout=httpx2.Timeout(30, read=None),  # A call has the Toolbox's time limit.
        event_hooks={"response": [_bound]},
    )
