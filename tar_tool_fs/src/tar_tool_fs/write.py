"""The `write` tool."""

from tar_toolkit.changes import exact
from tarloop import Context, Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Add a file VERSION that says 1.0.",
    thought="It is a new file, so I will write it whole.",
    arguments={"path": "VERSION", "content": "1.0\n"},
    observation="Created VERSION (1 line).",
    answer="I added VERSION.",
)


async def _preview(
    ctx: Context, path: str, content: str | None = None, delete: bool = False
) -> str:
    from .changing import plan_write, preview

    return preview(await plan_write(ctx, path, content, delete))


@exact
@tool(effects="write", examples=[_EXAMPLE], preview=_preview)
async def write(
    ctx: Context, path: str, content: str | None = None, delete: bool = False
) -> Result:
    """Create a file, or replace or delete one that you have read."""
    from .changing import carry_out, plan_write

    return await carry_out(ctx, lambda: plan_write(ctx, path, content, delete))


@hookimpl
def register_tools() -> list[Tool]:
    return [write]
