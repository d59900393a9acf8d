"""The `cs` tool: searches the workspace's code."""

import asyncio
from typing import Literal

from tarloop import Context, Example, Result, Section, Tool, hookimpl, in_thread

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Where is Cart.total defined?",
    thought="A search for the definition will tell.",
    arguments={"query": "Cart.total", "mode": "def"},
    observation=(
        "`Cart.total`: 1 definition in 1 file.\n"
        "shop/cart.py:12:9: def total(self) -> int  (method Cart.total, to line 14)\n"
        "Searched 9 source files."
    ),
    answer="In shop/cart.py, at line 12.",
)


class SearchSettings(Section):
    table = "cs"

    exact_references: bool = False
    """Asks the language servers, so cs then counts as a tool that runs the project's code."""


async def cs(
    ctx: Context,
    query: str,
    mode: Literal["text", "regex", "def", "refs", "ast", "outline", "files", "history"] = "text",
    path: str | None = None,
    limit: int | None = None,
) -> Result:
    """Search the project. A few matches come with their code.

    Args:
        query: def, refs: name or Class.method. ast: code with $A, $$$. outline, files: path.
            history: path, path:10-20, commit, A..B or text.
        path: File, folder or glob.
    """
    if mode == "history":
        from .history import search_history

        return await search_history(ctx, query, path or "", limit)
    loop = asyncio.get_running_loop()

    def search() -> Result:
        from .searcher import Searcher

        return ctx.service(Searcher).search(query, mode, path or "", limit, loop)

    return await in_thread(search)


@hookimpl
def register_tools(ctx: Context) -> list[Tool]:
    # Most users have no such table, and then nothing needs validating at start-up.
    is_set = SearchSettings.table in (ctx.settings.model_extra or {})
    exact = is_set and ctx.settings.section(SearchSettings).exact_references
    return [Tool(cs, effects=("read", "execute") if exact else "read", examples=[_EXAMPLE])]
