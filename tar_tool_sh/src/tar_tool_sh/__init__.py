"""The `sh` tool: a shell command on a private layer, whose changes are kept like an edit."""

import math

from tar_toolkit.changes import exact
from tarloop import Context, Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Which version of make is installed?",
    thought="A command will tell.",
    arguments={"command": "make --version | head -1"},
    observation="GNU Make 4.3",
    answer="Version 4.3.",
)


# The command has a time limit of its own, which gives `unknown` with the output so far.
@exact
@tool(effects=["read", "execute", "write"], asks=True, examples=[_EXAMPLE], timeout_s=math.inf)
async def sh(ctx: Context, command: str, timeout_s: int = 120) -> Result:
    """Run bash in the project's environment, offline. File changes are kept."""
    from .running import run_command

    return await run_command(ctx, command, timeout_s)


@hookimpl
def register_tools() -> list[Tool]:
    return [sh]
