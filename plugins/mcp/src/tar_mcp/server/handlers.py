"""MCP's requests, answered from a Toolbox."""

import asyncio
from importlib import metadata
from time import monotonic
from typing import Any

from mcp import types
from mcp.server import CallNext, HandlerResult, Server, ServerRequestContext
from opentelemetry import context, propagate, trace
from pydantic_core import to_json

from tarloop import Result, TarloopError, Tool, log
from tarloop.events import Event, Notice, Progress

from ..settings import McpSettings
from .instructions import instructions
from .journal import Journal
from .roots import roots_of
from .trees import Trees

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
_WORKTREE = {
    "type": "string",
    "description": "Only if you moved to another git worktree: its path.",
}
_tracer = trace.get_tracer("tarloop")


class Handlers:
    def __init__(self, trees: Trees) -> None:
        self._trees, self._box = trees, trees.home.box
        self._structured = self._box.settings.section(McpSettings).structured
        self._sizes: dict[asyncio.Task[Result], int] = {}

    def server(self) -> Server[Any]:
        server: Server[Any] = Server(
            "tarloop",
            version=metadata.version("tar-mcp"),
            instructions=instructions(self._box.workspace, self._offered()),
            get_tool_input_schema=self._input_schema,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        server.middleware[:] = [_traced]
        return server

    def _offered(self) -> list[Tool]:
        shared = self._trees.home.journal.shared  # Such clients have no run of their own.
        return [tool for tool in self._box.tools.values() if not (tool.needs_run and shared)]

    def _takes_worktree(self, name: str) -> bool:
        """Whether the server adds that argument to a tool. One of the tool's own stays its own."""
        tool = self._box.tools.get(name)
        is_free = tool is not None and "worktree" not in tool.input_schema.get("properties", {})
        return is_free and self._trees.in_repository

    def _input_schema(self, name: str) -> dict[str, Any] | None:
        if not (tool := self._box.tools.get(name)):
            return None
        schema: dict[str, Any] = {"type": "object"} | tool.input_schema
        if self._takes_worktree(name):
            schema["properties"] = schema.get("properties", {}) | {"worktree": _WORKTREE}
        return schema

    async def _list(self, request: Request, _: object) -> types.ListToolsResult:
        tools = [_described(tool, self._input_schema(tool.name) or {}) for tool in self._offered()]
        return types.ListToolsResult(tools=tools)

    async def _call(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        """Make the call in the worktree that the agent is in."""
        trees, arguments = self._trees, dict(params.arguments or {})
        named = arguments.pop("worktree", None) if self._takes_worktree(params.name) else None
        try:
            if named:
                workspace = trees.named(named)
            else:
                roots = await roots_of(request, params) if trees.are_several else []
                if isinstance(roots, types.InputRequiredResult):
                    return roots
                workspace = trees.among(roots)
            async with trees.use(workspace) as tree:
                result = await self._run(request, tree.journal, params.name, arguments)
        except TarloopError as error:
            return self._answer(request, Result(status="error", text=f"Nothing ran. {error}"))
        if trees.are_several:  # No host reports a `cd` in its shell, so the agent must see this.
            result = result.replace(text=f"{result.text}\nworktree: {workspace}")
        return self._answer(request, result)

    async def _run(
        self, request: Request, journal: Journal, name: str, arguments: dict[str, Any]
    ) -> Result:
        size = len(to_json(arguments))
        if len(self._sizes) >= MAX_CALLS or size + sum(self._sizes.values()) > MAX_ARGUMENT_BYTES:
            text = (
                f"Nothing ran: the server takes {MAX_CALLS} calls at once, with "
                f"{MAX_ARGUMENT_BYTES >> 20} MiB of arguments. Call again when some have ended."
            )
            return Result(status="error", text=text)
        news: asyncio.Queue[Progress | None] = asyncio.Queue()

        def watch(event: Event) -> None:
            if type(event) is Progress:
                news.put_nowait(event)
            elif type(event) is Notice:
                log(event.level, event.text)

        call = journal.start(name, arguments, watch, _caller(request))
        self._sizes[call] = size
        call.add_done_callback(self._sizes.pop)
        call.add_done_callback(lambda _: news.put_nowait(None))
        try:
            await _report(request, name, news)
        finally:
            call.cancel()
        return call.result()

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


def _described(tool: Tool, schema: dict[str, Any]) -> types.Tool:
    hints = types.ToolAnnotations(
        read_only_hint=not tool.effects & {"write", "execute"},
        open_world_hint="network" in tool.effects or not tool.declares_effects,
    )
    if not hints.read_only_hint:
        hints.destructive_hint = "write" in tool.effects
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
