"""The `sa` tool: types, lint and security, by the project's own settings."""

from typing import Literal

from tar_toolkit.changes import exact
from tar_toolkit.languages import titles
from tarloop import Context, Example, Result, Tool, hookimpl, in_thread, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Did my edit break any types?",
    thought="Only findings that are new matter.",
    arguments={"checks": ["types"], "new_only": True},
    observation="No new findings. 12 older findings remain.",
    answer="No: it adds no type error.",
)


@exact
@tool(
    description=f"Static analysis: {titles('checkers')}, and the project's own checks.",
    effects="execute",
    examples=[_EXAMPLE],
    on_demand=True,
)
async def sa(
    ctx: Context,
    paths: list[str] | None = None,
    checks: list[Literal["types", "lint", "security"]] | None = None,
    new_only: bool = False,
) -> Result:
    """Check types, lint and security.

    Args:
        paths: Files or folders. Default: everything.
        checks: Default: all.
        new_only: Only findings that edits added. Use after editing.
    """
    from .analysing import analyse

    return await analyse(ctx, paths, checks, new_only)


@hookimpl
def register_tools() -> list[Tool]:
    return [sa]


@hookimpl
async def toolbox_opened(ctx: Context) -> None:
    from tar_toolkit.checking import start_checking

    start_checking(ctx)
    if not ctx.toolbox.one_shot:
        from .baseline import Baseline

        await in_thread(lambda: ctx.service(Baseline))
