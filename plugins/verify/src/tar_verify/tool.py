"""The `verify` tool: one call that proves a change."""

import math
from functools import partial
from typing import TYPE_CHECKING

from tar_toolkit.changes import exact
from tarloop import Context, Example, Result, Tool, ToolError, hookimpl, in_thread, tool

if TYPE_CHECKING:
    from tar_toolkit.snapshots import Found

    from .judging.change import Change

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Is the fix complete?",
    thought="One call checks all of it.",
    arguments={},
    observation="verified: The tests pass, and they exercise the change.",
    answer="Yes, it is verified.",
)


class _Opening:
    """A service: the files as the Toolbox found them, if this tool was there to look."""

    def __init__(self, ctx: Context) -> None:
        self.found: Found | None = None


@exact
@tool(effects="execute", examples=[_EXAMPLE], timeout_s=math.inf, on_demand=True)
async def verify(ctx: Context, base: str | None = None, tests: list[str] | None = None) -> Result:
    """Prove a change: the project's checks pass, and its tests run the change and notice it.

    Args:
        base: A git revision to compare with.
        tests: Only these files or ids.
    """
    from .judging.change import of_run
    from .judging.judge import Request, judge
    from .reviewing import reviewed
    from .routing.checks import Checks

    select = tests or ctx.settings.tests
    if base is None and ctx.run and ctx.run.steps:
        checks = ctx.state(Checks)
        check = partial(checks.judge, select, again=True)
        return checks.tell(await reviewed(ctx, partial(of_run, ctx), check))
    find = partial(_change, ctx, base)
    return (await reviewed(ctx, find, partial(judge, ctx, find, Request(select)))).result()


def _change(ctx: Context, base: str | None) -> Change:
    from .judging import change

    try:
        return change.of_revision(ctx, base)
    except ToolError:
        if base is not None or change.in_repository(ctx):
            raise
    if (found := ctx.service(_Opening).found) and (snapshot := found.snapshot):
        return change.of_snapshot(ctx, snapshot, "the files as first found")
    raise ToolError("There is nothing to compare with: the workspace is not in a git repository.")


@hookimpl
def register_tools() -> list[Tool]:
    return [verify]


@hookimpl
async def toolbox_opened(ctx: Context) -> None:
    if not ctx.toolbox.one_shot and not (ctx.workspace / ".git").exists():
        from tar_toolkit.snapshots import Found

        ctx.service(_Opening).found = await in_thread(lambda: ctx.service(Found))
