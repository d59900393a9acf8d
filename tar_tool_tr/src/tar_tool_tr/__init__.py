"""The `tr` tool: runs a project's tests, and says what failed, where and why."""

import math
from typing import Literal

from tar_toolkit.changes import exact
from tarloop import Context, Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Do the tests of the parser pass?",
    thought="Only running them can tell.",
    arguments={"select": ["tests/test_parser.py"]},
    observation="pass: 12 passed (pytest 8.4.2, Python 3.12.1 in .venv, 0.21 s)\n"
    "Only the selected tests ran.",
    answer="Yes, all 12 pass.",
)


@exact
@tool(effects="execute", examples=[_EXAMPLE], timeout_s=math.inf)
async def tr(
    ctx: Context,
    select: list[str] | None = None,
    only: Literal["all", "failed", "affected"] = "all",
    timeout_s: float | None = None,
    verbose: bool = False,
) -> Result:
    """Run the project's tests.

    Args:
        select: Paths or test ids.
        verbose: Add prints and locals.
    """
    from .tester import Tester

    return await ctx.service(Tester).test(ctx, select or [], only, timeout_s, verbose)


@hookimpl
def register_tools() -> list[Tool]:
    return [tr]
