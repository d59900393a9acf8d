"""MCP's requests, answered from a Toolbox."""

import asyncio
from importlib import metadata
from time import monotonic
from typing import Any

from mcp import types
from mcp.server import CallNext, HandlerResult, Server, ServerRequestContext
from opentelemetry import context, propagate, trace
from pydantic_core import to_json

from tarloop import Result, Tool, Toolbox, log
from tarloop.events import Event, Notice, Progress

from .journal import Journal

Request = ServerRequestContext[Any]
HEARTBEAT_S = 5
"""Progress is reported at least this often, since hosts give up on a silent call."""
MAX_DATA_BYTES = 8 << 20
"""The TypeScript client drops the connection at a message of 10 MB."""
MAX_CALLS = 256
MAX_ARGUMENT_BYTES = 64 << 20
"""Both are of all the calls that are going on or waiting."""
_TEXT_HOSTS = ("claude-code", "codex", "cursor", "visual studio code", "opencode")
"""Agents that may give their model the structured content in place of the text. A result's data is
for programs, and can be a thousand times the size of its text."""
_tracer = trace.get_tracer("tarloop")


class Handlers:
    def __init__(self, box: Toolbox, journal: Journal, structured: bool | None) -> None:
        self._box, self._journal, self._structured = box, journal, structured
        self._sizes: dict[asyncio.Task[Result], int] = {}

    def server(self) -> Server[Any]:
        server: Server[Any] = Server(
            "tarloop",
            version=metadata.version("tar-mcp"),
            instructions=(
                f"These tools work on the project in {self._box.workspace}, with its own "
                "toolchains, and always see the files as they are now. Paths are relative to it."
            ),
            get_tool_input_schema=self._input_schema,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        server.middleware[:] = [_traced]
        return server

    def _input_schema(self, name: str) -> dict[str, Any] | None:
        return tool.input_schema if (tool := self._box.tools.get(name)) else None

    async def _list(self, request: Request, _: object) -> types.ListToolsResult:
        # Clients that share a server have no run of their own.
        tools = (t for t in self._box.tools.values() if not (t.needs_run and self._journal.shared))
        return types.ListToolsResult(tools=[_described(tool) for tool in tools])

    async def _call(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        size = len(to_json(params.arguments))
        if len(self._sizes) >= MAX_CALLS or size + sum(self._sizes.values()) > MAX_ARGUMENT_BYTES:
            text = (
                f"Nothing ran: the server takes {MAX_CALLS} calls at once, with "
                f"{MAX_ARGUMENT_BYTES >> 20} MiB of arguments. Call again when some have ended."
            )
            return self._answer(request, Result(status="error", text=text))
        news: asyncio.Queue[Progress | None] = asyncio.Queue()

        def watch(event: Event) -> None:
            if type(event) is Progress:
                news.put_nowait(event)
            elif type(event) is Notice:
                log(event.level, event.text)

        call = self._journal.start(params.name, params.arguments, watch, _caller(request))
        self._sizes[call] = size
        call.add_done_callback(self._sizes.pop)
        call.add_done_callback(lambda _: news.put_nowait(None))
        try:
            await _report(request, params.name, news)
        finally:
            call.cancel()
        return self._answer(request, call.result())

    def _answer(self, request: Request, result: Result) -> types.CallToolResult:
        answer = types.CallToolResult(
            content=[types.TextContent(text=result.text)], is_error=result.status == "error"
        )
        if self._wants_structure(request):
            answer.structured_content = _structured(result)
        return answer

    def _wants_structure(self, request: Request) -> bool:
        if self._structured is not None:
            return self._structured
        client = request.session.client_params
        return not (client and client.client_info.name.lower().startswith(_TEXT_HOSTS))


def _caller(request: Request) -> str:
    """The client's HTTP session or, where the protocol has none, the name that it gives."""
    session = request.request.headers.get("mcp-session-id") if request.request else None
    client = request.session.client_params
    return session or (client.client_info.name if client else "")


def _described(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=not tool.effects & {"write", "execute"},
        open_world_hint="network" in tool.effects or not tool.declares_effects,
    )
    if not hints.read_only_hint:
        hints.destructive_hint = "write" in tool.effects
    schema = {"type": "object"} | tool.input_schema
    return types.Tool(
        name=tool.name, description=tool.description, input_schema=schema, annotations=hints
    )


def _structured(result: Result) -> dict[str, Any]:
    if (size := len(to_json(result.data))) > MAX_DATA_BYTES:
        why = f"The data is {size:,} bytes, too much to send. It is in the trace. Ask for less."
        result = result.replace(data={"not_sent": why}, truncated=True)
    return dict(result)


async def _report(request: Request, name: str, news: asyncio.Queue[Progress | None]) -> None:
    """Pass on the call's progress until it ends. MCP wants each figure above the last."""
    began, done, total = monotonic(), -0.001, None
    while True:
        try:
            async with asyncio.timeout(HEARTBEAT_S):
                event = await news.get()
        except TimeoutError:
            event = Progress(text=f"{name} has run for {monotonic() - began:.0f} s")
        if event is None:
            return
        done, total = max(event.done or 0, round(done + 0.001, 3)), event.total or total
        await request.session.report_progress(done, total, event.text)


async def _traced(ctx: Request, call_next: CallNext) -> HandlerResult:
    """In place of the SDK's span, which calls itself `execute_tool`, as the Toolbox's does."""
    carried = {key: value for key, value in (ctx.meta or {}).items() if isinstance(value, str)}
    with _tracer.start_as_current_span(
        ctx.method,
        propagate.extract(carried, context.get_current()),
        trace.SpanKind.SERVER,
        {"mcp.method.name": ctx.method, "mcp.protocol.version": ctx.protocol_version},
        record_exception=False,  # A message may hold content.
        set_status_on_exception=False,
    ) as span:
        try:
            return await call_next(ctx)
        except Exception as error:
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", type(error).__name__)
            raise
