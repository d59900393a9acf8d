"""A Toolbox as an MCP server."""

import asyncio
from contextlib import AsyncExitStack
from typing import Any, Protocol

from mcp.server import Server

from tarloop import Toolbox

from ..settings import McpSettings
from .handlers import Handlers
from .journal import Journal


class Transport(Protocol):
    secrets: list[str]
    shared: bool
    """Whether it can have several clients."""

    async def serve(self, server: Server[Any]) -> None:
        """Until the client leaves, or until cancelled."""


async def serve(box: Toolbox, transport: Transport) -> None:
    settings = box.settings.section(McpSettings)
    for secret in transport.secrets:
        box.add_secret(secret)
    async with AsyncExitStack() as exits:
        # Hosts allow the handshake only seconds, and the first opening of a large workspace takes
        # longer. So only the calls wait for it.
        opening = asyncio.create_task(exits.enter_async_context(box))
        journal = Journal(box, settings, transport.shared)
        try:
            if not box.has_all_tools:
                await opening
            server = Handlers(box, journal, settings.structured).server()
            serving = asyncio.create_task(transport.serve(server))
            try:
                await asyncio.wait([opening, serving], return_when=asyncio.FIRST_COMPLETED)
                if opening.done():
                    opening.result()
                await serving
            finally:
                await _end(serving)
        finally:
            await journal.aclose()
            await _end(opening)


async def _end(task: asyncio.Task[Any]) -> None:
    task.cancel()
    await asyncio.wait([task])
