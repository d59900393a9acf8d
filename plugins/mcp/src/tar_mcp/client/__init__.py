"""The servers that the user's settings name, as tools. The SDK is imported when one is started."""

import asyncio
from typing import Any

from tarloop import Context, Tool, explain, hookimpl

from .entries import listed
from .names import prefix


class Client:
    """A plugin. Its `entries` are those of the servers that may have a tool that is wanted."""

    def __init__(self, ctx: Context, named: dict[str, Any]) -> None:
        wanted = ctx.toolbox.wanted_tools
        self.entries = {
            name: entry
            for name, entry in listed(ctx.settings, named).items()
            if wanted is None or any(tool.startswith(prefix(name)) for tool in wanted)
        }

    @hookimpl
    async def register_tools(self, ctx: Context) -> list[Tool]:
        from .connection import Connections
        from .remote import RemoteTool

        servers = [ctx.service(Connections).add(*named) for named in self.entries.items()]
        listings = await asyncio.gather(*(s.tools() for s in servers), return_exceptions=True)
        tools: dict[str, Tool] = {}
        for server, listing in zip(servers, listings, strict=True):
            if isinstance(listing, BaseException):
                ctx.toolbox.warn(
                    f"The MCP server {server.name!r} is left out: {server.explain(listing)}"
                )
                continue
            for described in listing:
                try:
                    tool = RemoteTool(server, described, taken=tools)
                    tools[tool.name] = tool
                except Exception as error:  # No schema may cost the other tools their place.
                    whose = f"{described.name[:80]!r} of the MCP server {server.name!r}"
                    ctx.toolbox.warn(f"The tool {whose} is left out: {explain(error)}")
        return list(tools.values())
