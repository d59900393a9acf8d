"""The path of one call: validation, hooks, approval, the tool, hooks again. It never raises."""

import errno
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import isawaitable
from typing import Any, Literal, NamedTuple, Protocol

from pluggy import HookImpl

from .context import Context
from .errors import CannotCheck, TarloopError, ToolError, explain
from .events import CallFinished
from .hooks import Hooks, expect
from .logs import log
from .showing import clip
from .spans import ToolSpan
from .tools import Tool
from .values import Approval, Call, Integration, Result

Approver = Callable[[Approval], bool | str | Awaitable[bool | str]]
"""Returns True to allow a change. False denies it, and so does a string, which is the reason."""

_ELSEWHERE = "TARLOOP_STATE_DIR and TARLOOP_CACHE_DIR name other folders for tarloop's own files."
_MACHINE_FAULTS: dict[int | None, str] = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), f"The user must free some space. {_ELSEWHERE}"),
    **dict.fromkeys((errno.EROFS, errno.EACCES), _ELSEWHERE),
    **dict.fromkeys((errno.EMFILE, errno.EFBIG), "The user must raise that limit, with ulimit."),
}


class RunningCall(NamedTuple):
    """A tool call whose function is running."""

    ctx: Context
    tool: Tool


_running: ContextVar[RunningCall | None] = ContextVar("running_call", default=None)


def running_call() -> RunningCall | None:
    """The innermost call that this code runs for, or None. A service has no other way to know."""
    return _running.get()


class CallRules(Protocol):
    """What a call needs of the Toolbox that makes it."""

    hooks: Hooks
    approve: Approver | bool | None
    capture_content: bool

    @property
    def tools(self) -> Mapping[str, Tool]: ...

    def needs_approval(self, tool: Tool) -> bool: ...

    def makes_changes(self, tool: Tool) -> bool: ...


@dataclass
class _Asker:
    """How a running call reaches the approver, and whether it has asked for a change."""

    approve: Approver | bool | None
    ctx: Context
    call: Call
    wants_change: bool = False


_asker: ContextVar[_Asker] = ContextVar("asker")


async def ask_approval(preview: str, *, is_change: bool = True) -> None:
    """From a tool that `asks`: have the user allow what its running call is about to do.

    Args:
        preview: What the user is shown.
        is_change: Whether the call then counts as an attempt to change files, in a run's outcome.

    Raises:
        ToolError: It is denied.
    """
    asker = _asker.get()
    asker.wants_change |= is_change
    if asker.approve is not True:
        await _decide(asker.approve, asker.ctx, Approval(call=asker.call, preview=preview))


async def perform(box: CallRules, ctx: Context, call: Call, tool: Tool | None) -> CallFinished:
    """Make one call. `tool` is None if there is no tool of the call's name."""
    asker = None
    with ToolSpan(tool.name if tool else "unknown", measured=not ctx.nested) as span:
        try:
            if tool is None:
                names = ", ".join(box.tools) or "none"
                raise ToolError(f"There is no tool {call.name[:80]!r}. The tools are: {names}.")
            if call.problem:
                raise tool.misuse(call.problem)
            call, arguments, result = await _before(box.hooks, ctx, call, tool)
            if result is None:
                if box.needs_approval(tool):
                    await _approve(box.approve, ctx, call, tool, arguments)
                asker = _Asker(box.approve if box.makes_changes(tool) else True, ctx, call)
                result = await _run(box.hooks, asker, tool, arguments)
        except CannotCheck as error:
            result = Result(status="unknown", text=str(error))
        except TarloopError as error:
            result = Result(status="error", text=str(error))
        except (Exception, SystemExit) as error:
            log("debug", "tool crashed", tool=call.name, error=type(error).__name__)
            result = _failure(call, error)
        result = await _after(box.hooks, ctx, call, result)
        span.record(call, result, box.capture_content)
        seconds = span.seconds
    shown, labels = None, {}
    if ctx.run and not ctx.nested and box.hooks.impls["integrate_result"]:
        plain = Integration(text=result.text)
        for _, shaped in await box.hooks.each(
            "integrate_result",
            ctx,
            replaces="integration",
            call=call,
            result=result,
            integration=plain,
        ):
            shown, labels = None if shaped.text == result.text else shaped.text, shaped.labels
    writes = bool(tool and box.needs_approval(tool)) or bool(asker and asker.wants_change)
    return CallFinished(
        call=call, result=result, seconds=seconds, writes=writes, shown=shown, labels=labels
    )


def _failure(call: Call, error: BaseException) -> Result:
    if isinstance(error, OSError) and (fix := _MACHINE_FAULTS.get(error.errno)):
        cause = f"{error.strerror}: {error.filename}" if error.filename else error.strerror
        return Result(status="error", text=f"{call.name} could not finish. {cause}. {fix}")
    advice = "Nothing was checked. Try other arguments or another tool."
    return Result(status="error", text=f"{call.name} crashed: {explain(error)}\n{advice}")


async def _before(
    hooks: Hooks, ctx: Context, call: Call, tool: Tool
) -> tuple[Call, dict[str, Any], Result | None]:
    answer = None
    if (decoded := tool.decode_nested(call.arguments)) is not call.arguments:
        call = call.replace(arguments=decoded)
    arguments = tool.validate(call.arguments)
    # Every hook is asked, even after an answer, so that no order can hide a denial.
    with hooks.span("before_tool_call"):
        for impl in hooks.impls["before_tool_call"]:
            if (value := await _gate(hooks, ctx, impl, call, tool)) is None:
                continue
            denied = answer is not None and answer.status == "error"
            if isinstance(expect(value, Call, Result), Call):
                # An answer to the old arguments does not hold for new ones, but a denial stands.
                call, answer = call.replace(arguments=value.arguments), answer if denied else None
                arguments = tool.validate(call.arguments)
            elif answer is None or (value.status == "error" and not denied):
                answer = value
    return call, arguments, answer


async def _gate(hooks: Hooks, ctx: Context, impl: HookImpl, call: Call, tool: Tool) -> Any:
    try:
        return await hooks.call(impl, {"ctx": ctx, "call": call, "tool": tool})
    except ToolError:
        raise
    except (Exception, SystemExit) as error:
        raise ToolError(f"Denied by the plugin {impl.plugin_name!r}: {explain(error)}") from error


async def _approve(
    approve: Approver | bool | None, ctx: Context, call: Call, tool: Tool, arguments: dict[str, Any]
) -> None:
    if approve is True:
        return
    preview = await tool.preview(ctx, arguments) if approve else ""
    await _decide(approve, ctx, Approval(call=call, preview=preview))
    if await tool.preview(ctx, arguments) != preview:
        raise ToolError(
            "Nothing ran: the files changed while this waited for approval. Look again."
        )


async def _decide(approve: Approver | Literal[False] | None, ctx: Context, asked: Approval) -> None:
    if not approve:
        name = asked.call.name
        raise ToolError(f"Denied: {name} makes changes, and the host gave no `approve=`.")
    with ctx.shared.clocks.paused():  # Waiting for the user counts against no time limit.
        decision = approve(asked)
        decision = await decision if isawaitable(decision) else decision
    if decision is not True:
        raise ToolError(f"Denied: {decision or 'the user did not allow this change.'}")


async def _run(hooks: Hooks, asker: _Asker, tool: Tool, arguments: dict[str, Any]) -> Result:
    ctx, call = asker.ctx, asker.call
    async with AsyncExitStack() as held:  # These hooks last as long as the call's own span.
        for impl in hooks.impls["around_tool_call"]:
            if manager := await _gate(hooks, ctx, impl, call, tool):
                await held.enter_async_context(manager)
        held.callback(_running.reset, _running.set(RunningCall(ctx, tool)))
        held.callback(_asker.reset, _asker.set(asker))
        limit = tool.timeout_s or ctx.settings.tool_timeout_s
        async with ctx.shared.clocks.limit(limit):
            return await tool.run(ctx, arguments)
        raise ToolError(f"{tool.name} timed out after {limit:g} s. Ask for less at once.")
    raise ToolError("A plugin swallowed this call's error.")


async def _after(hooks: Hooks, ctx: Context, call: Call, result: Result) -> Result:
    with hooks.span("after_tool_call"):
        for impl in hooks.impls["after_tool_call"]:
            try:
                given = {"ctx": ctx, "call": call, "result": result}
                result = expect(await hooks.call(impl, given) or result, Result)
            except (Exception, SystemExit) as error:
                # Not the error's message: it may quote what the hook was there to hide.
                cause = f"the plugin {impl.plugin_name!r} failed with {type(error).__name__}"
                result = Result(status="error", text=f"The call's result is withheld: {cause}.")
    text = ctx.scrub(result.text)
    if len(text) > (limit := ctx.settings.max_result_chars):
        return result.replace(text=clip(text, limit, "ask for a smaller part"), truncated=True)
    return result if text == result.text else result.replace(text=text)
