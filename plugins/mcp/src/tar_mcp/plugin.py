"""Other servers' tools. Every Toolbox loads this module, so it imports little until needed."""

from pydantic import ConfigDict

from tarloop import Context, Section, hookimpl

TARLOOP_API = 1


class _Servers(Section):
    """Each server's entry, by its name. A workspace can name none."""

    model_config = ConfigDict(extra="allow")
    table = "mcpServers"


@hookimpl
def register_tools(ctx: Context) -> None:
    """The client's hook is async, so it joins only a Toolbox that has servers to wait for."""
    if ctx.toolbox.wanted_tools == []:  # Such as a view's.
        return
    named = ctx.settings.section(_Servers).model_extra or {}
    if named or "mcp" in (ctx.settings.model_extra or {}):
        from .client import Client

        if (client := Client(ctx, named)).entries:
            ctx.toolbox.add_plugin(client, "mcp-client")
