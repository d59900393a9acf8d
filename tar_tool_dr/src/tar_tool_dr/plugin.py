"""The `dr` tool."""

from typing import TYPE_CHECKING

from tar_toolkit.changes import exact
from tar_toolkit.languages import argument_type
from tarloop import Context, Example, Result, Tool, ToolError, hookimpl, tool

TARLOOP_API = 1
_QUERY_CHARS = 1000
_MOST = 25

if TYPE_CHECKING:
    LanguageName = str
else:
    LanguageName = argument_type("docs")

_EXAMPLE = Example(
    task="Which function deletes a folder with its contents?",
    thought="The installed documentation will say.",
    arguments={"query": "delete a directory tree", "package": "shutil", "limit": 1},
    observation="1. shutil.rmtree (shutil.py:690)\n   Recursively delete a directory tree.",
    answer="shutil.rmtree(path).",
)


@exact
@tool(effects=("read", "execute", "network"), examples=[_EXAMPLE], on_demand=True)
async def dr(
    ctx: Context,
    query: str,
    package: str | None = None,
    language: LanguageName | None = None,
    limit: int = 5,
) -> Result:
    """Look up docs: of installed libraries, the standard library and this project.

    Args:
        query: A question in plain words, or a name such as json.loads.
        package: Search only this one.
    """
    from tar_toolkit.workspace import Workspace

    from .asking import ask
    from .showing import show

    if not 0 < len(query.strip()) <= _QUERY_CHARS:
        raise ToolError(f"Give a question or a name, of at most {_QUERY_CHARS:,} characters.")
    if not 0 < limit <= _MOST:
        raise ToolError(f"`limit` must be from 1 to {_MOST}.")
    query = " ".join(query.split())
    answer = await ask(ctx, query, (package or "").strip() or None, language, limit)
    return show(query, answer, ctx.service(Workspace))


@hookimpl
def register_tools() -> list[Tool]:
    return [dr]
