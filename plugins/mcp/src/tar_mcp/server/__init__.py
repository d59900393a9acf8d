"""A Toolbox as an MCP server."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from pathlib import Path
from typing import Any, Protocol

from mcp.server import Server

from tarloop import Toolbox

from .handlers import Handlers
from .trees import Trees


class Transport(Protocol):
    secrets: list[str]
    shared: bool
    """Whether it can have several clients."""

    async def serve(self, server: Server[Any]) -> None:
        """Until the client leaves, or until cancelled."""


async def serve(workspace: Path, make_box: Callable[[Path], Toolbox], transport: Transport) -> None:
    """Serve until the client leaves. `make_box` is called for each worktree that a call is for."""

    def with_secrets(folder: Path) -> Toolbox:
        box = make_box(folder)
        for secret in transport.secrets:
            box.add_secret(secret)
        return box

    async with aclosing(Trees(workspace, with_secrets, transport.shared)) as trees:
        opening = trees.home.opening
        if not trees.home.box.has_all_tools:
            await opening
        serving = asyncio.create_task(transport.serve(Handlers(trees).server()))
        try:
            await asyncio.wait([opening, serving], return_when=asyncio.FIRST_COMPLETED)
            if opening.done():
                opening.result()
            await serving
        finally:
            serving.cancel()
            await asyncio.wait([serving])
