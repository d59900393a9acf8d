"""The policy that lets the tools decide a run's outcome, and labels and guides its calls.

These hooks run in every step of every Agent, so each imports the rest only when it has work to do.
"""

import re
from collections.abc import Awaitable, Mapping
from contextlib import AbstractAsyncContextManager

from tarloop import Call, Context, Integration, Rating, Result, Retry, Tool, Verdict, hookimpl

from .routing.chain import Chain
from .routing.labels import label

TARLOOP_API = 1
TARLOOP_VERIFIER = True

_MAY_CITE = re.compile(r"[^\W\d]\d?:\d")
_NEVER_CACHED = ("tr", "dep")
_NUDGE_EVERY = 3
_REDUNDANT = "You had this result already, and no file has changed since."


@hookimpl(trylast=True)
def rate_tools(ctx: Context) -> Awaitable[Mapping[str, Rating]] | None:
    from .routing.learning import rate
    from .settings import VerifySettings

    return rate(ctx) if ctx.settings.section(VerifySettings).learn else None


@hookimpl(trylast=True)
def before_tool_call(ctx: Context, call: Call, tool: Tool) -> Awaitable[Result | None] | None:
    if ctx.nested or not (ctx.run and ctx.run.steps):
        return None
    if _is_cached(tool) or call.name == "tr" or _has_settings(ctx) or ctx.run.files:
        return _route(ctx, call, tool)
    return None


async def _route(ctx: Context, call: Call, tool: Tool) -> Result | None:
    from .routing.budget import Budget
    from .routing.checks import Checks
    from .routing.reuse import Cache

    if call.name != "verify" and tool.effects - {"read"}:
        await ctx.state(Checks).aclose()
    if _is_cached(tool) and (known := await ctx.state(Cache).answer(call)):
        return known
    ctx.state(Budget).admit(tool)
    if call.name == "tr" and not ctx.toolbox.is_host_tool("tr"):
        await ctx.state(Checks).begin(call)
    return None


@hookimpl
def around_tool_call(ctx: Context, call: Call) -> AbstractAsyncContextManager[None] | None:
    if call.name != "tr" or ctx.nested or not (ctx.run and ctx.run.steps and ctx.run.files):
        return None
    if call.arguments.get("only", "all") != "all":
        return None
    from .routing.checks import Checks

    return ctx.state(Checks).recording(call)


@hookimpl
async def integrate_result(
    ctx: Context, call: Call, result: Result, integration: Integration
) -> Integration | None:
    chain, tool = ctx.state(Chain), ctx.toolbox.tools.get(call.name)
    chain.catch_up()
    if call.name in chain.thinkers:
        return None
    labels, hint = label(ctx, chain, call, tool, result), None
    if tool and (_is_cached(tool) or call.name == "tr"):
        from .routing.checks import Checks
        from .routing.reuse import Cache

        if call.name == "tr":
            await ctx.state(Checks).keep(call, result)
        elif await ctx.state(Cache).keep(call, result):
            labels["routing"] = "cached"
    if chain.changed_by == call.id and ctx.run and ctx.run.unanswered.keys() == {call.id}:
        from .routing.checks import Checks

        if hint := await ctx.state(Checks).after_change():
            labels["checked"] = "at once"
    elif "routing" in labels:
        hint = _REDUNDANT
    elif result.status not in ("ok", "pass"):
        from .routing.hints import after_result

        hint = after_result(ctx, chain, call, tool, result)
    text = f"{integration.text}\n{hint}" if hint else integration.text
    return Integration(text=text, labels=integration.labels | labels)


@hookimpl
def before_model_request(ctx: Context) -> str | None:
    chain = ctx.state(Chain)
    chain.catch_up()
    if ctx.run and ctx.run.files:
        from .routing.checks import Checks

        ctx.state(Checks).run_ahead()
    due = chain.unchecked >= chain.nudged_at + _NUDGE_EVERY
    if not (chain.notices or due or _has_settings(ctx)):
        return None
    from .routing import hints
    from .routing.budget import Budget

    thoughts, chain.notices = chain.notices, []
    notices = (hints.misread(ctx, chain, text, check) for text, check in thoughts)
    lines = [next(filter(None, notices), None), ctx.state(Budget).warning()]
    if due:
        chain.nudged_at = chain.unchecked
        lines.append(hints.unchecked(ctx, chain))
    return "\n".join(filter(None, lines)) or None


@hookimpl(trylast=True)
async def before_answer(ctx: Context, answer: str) -> Verdict | Retry | None:
    assert ctx.run
    chain, cites = ctx.state(Chain), bool(_MAY_CITE.search(answer))
    chain.catch_up()
    if not (ctx.run.files or ctx.settings.tests or cites or chain.last_check is not None):
        return None
    from .gate import Gate

    return await ctx.state(Gate).decide(answer, cites)


def _is_cached(tool: Tool) -> bool:
    return tool.pure and tool.effects <= {"read", "execute"} and tool.name not in _NEVER_CACHED


def _has_settings(ctx: Context) -> bool:
    return "verify" in (ctx.settings.model_extra or ())
