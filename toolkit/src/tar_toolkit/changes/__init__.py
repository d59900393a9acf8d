"""The policy that records what each run changes. Every Agent loads it, so it imports nothing."""

import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from contextvars import ContextVar
from typing import NamedTuple
from weakref import WeakSet

from tarloop import Call, Context, Tool, hookimpl

TARLOOP_API = 1
_EXACT: WeakSet[Tool] = WeakSet()


def exact(tool: Tool) -> Tool:
    """Marks a tool that changes the workspace only through `write_files`, or never.

    Whatever else changes during its calls is then known to be somebody else's work.
    """
    _EXACT.add(tool)
    return tool


class CurrentCall(NamedTuple):
    """The innermost tool call that is going on, for the commands that it runs in the sandbox."""

    ctx: Context
    writes: bool
    """The tool declares `write`, so what its commands write is applied."""
    is_watched: bool
    """All that changes in the workspace during this call, or an outer one, is being recorded."""


CURRENT_CALL: ContextVar[CurrentCall | None] = ContextVar("current_call", default=None)


class Unsettled:
    """A run's state: how to record the changes that nobody has looked for yet."""

    def __init__(self, ctx: Context) -> None:
        self.settle: Callable[[], Awaitable[None]] | None = None


@hookimpl(tryfirst=True)
async def run_started(ctx: Context) -> None:
    assert ctx.run
    if ctx.run.trace.parent != ctx.settings.runs_dir or os.path.islink(ctx.run.trace):
        from ..workspace import Workspace

        ctx.service(Workspace).hide(ctx.run.trace)
    if any(event.type == "noted" for event in ctx.run.events):
        from .tracker import Tracker

        await ctx.state(Tracker).resume()


@hookimpl(tryfirst=True)
async def around_tool_call(
    ctx: Context, call: Call, tool: Tool
) -> AbstractAsyncContextManager[object] | None:
    writes, executes, is_exact = "write" in tool.effects, "execute" in tool.effects, tool in _EXACT
    recording: AbstractAsyncContextManager[object] | None = None
    outer = CURRENT_CALL.get()
    is_watched = bool(outer and outer.is_watched)
    if not tool.declares_effects and not ctx.toolbox.needs_approval(tool):
        if ctx.run:
            from .hosts import HostCall

            recording = HostCall(ctx, call.id)
    elif writes or (ctx.run and executes and not is_exact):
        from .tracker import Tracker

        await _settle(ctx)
        recording = ctx.state(Tracker).track(ctx, call.id, tool.name, writes, is_exact)
        is_watched |= not is_exact
    return _as_current(CurrentCall(ctx, writes and not is_exact, is_watched), recording)


@asynccontextmanager
async def _as_current(
    call: CurrentCall, recording: AbstractAsyncContextManager[object] | None
) -> AsyncIterator[None]:
    token = CURRENT_CALL.set(call)
    try:
        async with recording or nullcontext():
            yield
    finally:
        CURRENT_CALL.reset(token)


@hookimpl(tryfirst=True)
async def before_answer(ctx: Context) -> None:
    await _settle(ctx)


@hookimpl(tryfirst=True)
async def run_finished(ctx: Context) -> None:
    await _settle(ctx)


async def _settle(ctx: Context) -> None:
    if settle := ctx.state(Unsettled).settle:
        await settle()
