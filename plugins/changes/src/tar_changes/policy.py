"""The policy that records what each run changes. Every Agent loads it, so it imports nothing."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from tar_toolkit.changes import is_exact
from tarloop import Call, Context, Tool, hookimpl

from .watching import IS_WATCHED, Unsettled

TARLOOP_API = 1


@hookimpl(tryfirst=True)
async def run_started(ctx: Context) -> None:
    assert ctx.run
    if ctx.run.trace.parent != ctx.settings.runs_dir or os.path.islink(ctx.run.trace):
        from tar_toolkit.workspace import Workspace

        ctx.service(Workspace).hide(ctx.run.trace)
    if any(event.type == "noted" for event in ctx.run.events):
        from .tracker import Tracker

        await ctx.state(Tracker).resume()


@hookimpl(tryfirst=True)
async def around_tool_call(
    ctx: Context, call: Call, tool: Tool
) -> AbstractAsyncContextManager[object] | None:
    writes, executes, exact = "write" in tool.effects, "execute" in tool.effects, is_exact(tool)
    if not tool.declares_effects and not ctx.toolbox.needs_approval(tool):
        if ctx.run:
            from .hosts import HostCall

            return HostCall(ctx, call.id)
    elif tool.asks and exact:  # Most such calls change nothing, and need no lock or snapshot.
        from .tracker import Tracker

        await _settle(ctx)
        return ctx.state(Tracker).attributing(call.id)
    elif writes or (ctx.run and executes and not exact):
        from .tracker import Tracker

        await _settle(ctx)
        recording = ctx.state(Tracker).track(ctx, call.id, tool.name, writes, exact)
        return recording if exact else _watched(recording)
    return None


@asynccontextmanager
async def _watched(recording: AbstractAsyncContextManager[object]) -> AsyncIterator[None]:
    token = IS_WATCHED.set(True)
    try:
        async with recording:
            yield
    finally:
        IS_WATCHED.reset(token)


@hookimpl(tryfirst=True)
async def before_answer(ctx: Context) -> None:
    await _settle(ctx)


@hookimpl(tryfirst=True)
async def run_finished(ctx: Context) -> None:
    await _settle(ctx)


async def _settle(ctx: Context) -> None:
    if settle := ctx.state(Unsettled).settle:
        await settle()
