"""Connections to servers. Each lives in a task of its own, as the SDK's scopes require."""

import asyncio
import contextvars
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import metadata
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client import MCPMessage, SendNext
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.dispatcher import ProgressFnT
from pydantic import ValidationError

from tarloop import Context, ToolError, explain

from ..framing import MAX_MESSAGE_BYTES, TOO_LARGE
from .entries import Entry, Variables
from .program import Program

MAX_TOOLS = 1000
"""Also the most pages that their list may have."""
_ours = contextvars.ContextVar("ours", default=False)
# The SDK logs a traceback for each fault of a server, which we report in one line. Its logs about
# the host's own connections are left alone.
for _transport in "sse", "streamable_http":
    logging.getLogger(f"mcp.client.{_transport}").addFilter(lambda _: not _ours.get())


class Connections:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._all: list[Connection] = []

    def add(self, name: str, entry: object) -> "Connection":
        self._all.append(connection := Connection(self._ctx, name, entry))
        return connection

    async def aclose(self) -> None:
        await asyncio.gather(*(connection.aclose() for connection in self._all))


class Connection:
    """One server, which is started again by the call after the one that found it dead."""

    def __init__(self, ctx: Context, name: str, entry: object) -> None:
        self.name = name
        self._ctx, self._values = ctx, entry
        self._variables = Variables(ctx.workspace, ctx.toolbox.secrets)
        self._task: asyncio.Task[None] | None = None
        self._ready: asyncio.Future[tuple[mcp.Client, list[types.Tool]] | Exception]
        self._turn, self._closing = asyncio.Lock(), asyncio.Event()
        self._program = Program()

    async def tools(self) -> list[types.Tool]:
        return (await self._connected())[1]

    async def call(
        self, tool: str, arguments: dict[str, Any], on_progress: ProgressFnT
    ) -> types.CallToolResult:
        try:
            client, _ = await self._connected()
            return await client.call_tool(tool, arguments, progress_callback=on_progress)
        except Exception as error:
            if isinstance(error, mcp.ConnectionClosedError | mcp.SessionNotFoundError):
                await self.aclose()
            raise ToolError(f"The MCP server {self.name!r} failed: {self.explain(error)}") from None

    def explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        text = explain(error)
        if isinstance(error, ValidationError) or "MCPError: Failed to parse" in text:
            # The first of pydantic's complaints, without the input that it quotes.
            first = text.split("\n", 1)[-1].partition(" [type=")[0]
            text = f"its answer cannot be read. {' '.join(first.split())}"
        if isinstance(error, mcp.ConnectionClosedError | TimeoutError):
            text = f"{text.rstrip('.')}. {self._program.last_words}".rstrip()
        return self._ctx.scrub(self._variables.hide(text))[:600]

    async def aclose(self) -> None:
        if task := self._task:
            self._closing.set()
            if not self._ready.done():
                task.cancel()
            await asyncio.wait([task])

    async def _connected(self) -> tuple[mcp.Client, list[types.Tool]]:
        async with self._turn:
            if self._task and self._closing.is_set():
                await asyncio.wait([self._task])
            if self._task is None or self._task.done():
                self._closing.clear()
                self._ready = asyncio.get_running_loop().create_future()
                self._task = asyncio.create_task(self._live(), context=contextvars.Context())
        if isinstance(found := await asyncio.shield(self._ready), Exception):
            raise found
        return found

    async def _live(self) -> None:
        _ours.set(True)
        problem: Exception = ToolError("it was closed.")
        me = types.Implementation(name="tarloop", version=metadata.version("tar-mcp"))
        try:
            entry = Entry.of(self._values, self._variables)
            async with (
                asyncio.timeout(entry.startup_timeout_s) as clock,
                mcp.Client(self._transport(entry), client_info=me, middleware=[_typed]) as client,
            ):
                tools = await _all_tools(client)
                clock.reschedule(None)
                self._ready.set_result((client, tools))
                await self._closing.wait()
        except TimeoutError:
            problem = TimeoutError(f"no answer in {entry.startup_timeout_s:g} s.")
        except Exception as error:
            problem = error
        finally:
            if not self._ready.done():
                self._ready.set_result(problem)

    @asynccontextmanager
    async def _transport(self, entry: Entry) -> AsyncIterator[Any]:
        async with AsyncExitStack() as exits:
            if entry.command:
                streams = self._program.running(entry)
            elif entry.type == "sse":
                streams = sse_client(
                    entry.url,
                    entry.headers,
                    httpx_client_factory=_web,
                    max_sse_event_size=MAX_MESSAGE_BYTES,
                )
            else:
                web = await exits.enter_async_context(_web(entry.headers))
                streams = streamable_http_client(
                    entry.url, http_client=web, max_sse_event_size=MAX_MESSAGE_BYTES
                )
            yield await exits.enter_async_context(streams)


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


async def _typed(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """The SDK refuses a whole list of tools if one schema does not say that it is an object."""
    answer = await call_next(message)
    tools = answer.get("tools") if message.method == "tools/list" else None
    for tool in tools if isinstance(tools, list) else ():
        if isinstance(tool, dict):
            schema = tool.get("inputSchema")
            tool["inputSchema"] = (schema if isinstance(schema, dict) else {}) | {"type": "object"}
            tool.pop("outputSchema", None)
    return answer


async def _all_tools(client: mcp.Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    if client.server_capabilities.tools is None:
        return tools
    size = 0
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        if len(tools := tools + page.tools) > MAX_TOOLS:
            break
        if (size := size + len(page.model_dump_json())) > MAX_MESSAGE_BYTES:
            raise ToolError(f"its list of tools is over {MAX_MESSAGE_BYTES >> 20} MiB.")
        if not (cursor := page.next_cursor):
            return tools
    raise ToolError(f"it lists more than {MAX_TOOLS:,} tools, or pages of them.")
