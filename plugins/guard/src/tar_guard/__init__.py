"""A policy that keeps secrets out of results, and stops a model that repeats itself."""

from tarloop import Call, Context, Result, Tool, ToolError, hookimpl

from .redaction import Redactor
from .repetition import Repetition

TARLOOP_API = 1


@hookimpl
def toolbox_opened(ctx: Context) -> None:
    ctx.service(Redactor)  # Wrong settings are reported now, not as a withheld result.


@hookimpl(trylast=True)
def before_tool_call(ctx: Context, call: Call, tool: Tool) -> None:
    if "write" in tool.effects and (mark := ctx.service(Redactor).mark_in(call.arguments)):
        raise ToolError(
            f"Nothing ran: {mark} stands for a secret, which writing it back would destroy. "
            "Make a smaller change that leaves that part alone."
        )


@hookimpl(trylast=True)
def after_tool_call(ctx: Context, call: Call, result: Result) -> Result | None:
    redacted = ctx.service(Redactor).result(call, result)
    if ctx.run and ctx.run.steps and not ctx.nested:
        shown = redacted or result
        if warning := ctx.state(Repetition).warning(call, shown):
            return shown.replace(text=f"{shown.text}\n{warning}")
    return redacted


@hookimpl(trylast=True)
def redact(ctx: Context, text: str) -> str:
    return ctx.service(Redactor).recorded(text)
