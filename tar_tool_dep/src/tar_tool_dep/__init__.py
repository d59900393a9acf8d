"""The `dep` tool: checks a project's dependencies, explains them, tries changes and installs."""

import math
from typing import TYPE_CHECKING, Literal

from tar_toolkit.changes import exact
from tar_toolkit.languages import argument_type
from tarloop import Context, Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1

if TYPE_CHECKING:
    LanguageName = str
else:
    LanguageName = argument_type("packages")

_EXAMPLE = Example(
    task="Can we pin werkzeug to 3.0.6?",
    thought="That depends on what the other packages need, so I will resolve it.",
    arguments={"action": "try", "packages": ["werkzeug==3.0.6"]},
    observation="werkzeug==3.0.6 conflicts:\nflask 3.1.2 needs werkzeug>=3.1.0\n"
    "requirements.txt:1 needs flask==3.1.2",
    answer="No: Flask 3.1.2 needs werkzeug 3.1 or later.",
)


# Each process that it starts has a time limit of its own, which gives `unknown`.
@exact
@tool(
    effects=["read", "execute", "network", "write"],
    asks=True,
    on_demand=True,
    examples=[_EXAMPLE],
    timeout_s=math.inf,
)
async def dep(
    ctx: Context,
    action: Literal["check", "why", "try", "install"],
    packages: list[str] | None = None,
    run_tests: bool = False,
    language: LanguageName | None = None,
    path: str | None = None,
) -> Result:
    """Install or check packages: check (conflicts), why, try (dry run), install (or add).

    Args:
        packages: name, name==1.0 or name@1.0
        run_tests: with try
        path: project folder
    """
    from .actions import perform

    return await perform(ctx, action, packages or [], run_tests, language, path)


@hookimpl
def register_tools() -> list[Tool]:
    return [dep]
