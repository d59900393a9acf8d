"""Connections to servers. Each lives in a task of its own, as the SDK's scopes require."""

import asyncio
import contextvars
import logging
from importlib import metadata
from typing import Any

import mcp
from mcp import types
from mcp.client import MCPMessage, SendNext
from mcp.shared.dispatcher import ProgressFnT
from pydantic import ValidationError

from tarloop import Context, ToolError, explain

from ..framing import MAX_MESSAGE_BYTES
from .entries import Entry, Variables
from .program import Program
from .transports import transport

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

    def add(self, name: str, entry: object) -> Connection:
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
            way = transport(entry, self._program)
            async with (
                asyncio.timeout(entry.startup_timeout_s) as clock,
                mcp.Client(way, client_info=me, middleware=[_typed]) as client,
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
