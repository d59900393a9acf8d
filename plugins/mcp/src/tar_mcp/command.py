"""`tarloop mcp`. The command imports this module for `--help`."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_PORT = 8737


def mcp(
    folder: Annotated[Path, typer.Option("-C", metavar="DIR", help="The workspace.")] = Path(),
    tools: Annotated[
        str | None, typer.Option(metavar="A,B", help="The tools to offer. [default: all but think]")
    ] = None,
    http: Annotated[
        bool,
        typer.Option("--http", help="Serve HTTP on 127.0.0.1, with the token TARLOOP_MCP_TOKEN."),
    ] = False,
    port: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=0,
            max=65535,
            help=f"Implies --http. 0 takes a free port. [default: {DEFAULT_PORT}]",
        ),
    ] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run the project's code with all your rights.")
    ] = False,
) -> None:
    """Serve the tools to another agent over MCP.

    It speaks on stdin and stdout unless you pass --http. Approving changes is the host's job.
    """
    from tarloop import Settings, Toolbox, interruptible

    _import_sdk()
    from .server import Transport, serve

    transport: Transport
    if http or port is not None:
        from .server.http import Http

        transport = Http(DEFAULT_PORT if port is None else port)
    else:
        from .server.stdio import Stdio

        transport = Stdio()

    async def work() -> None:
        sandbox = {"enabled": False} if no_sandbox else None
        settings = Settings.load(folder.expanduser().resolve(), tools=tools, sandbox=sandbox)
        # A host does not say which model it runs, and those of coding agents have own reasoning.
        await serve(Toolbox(folder, settings=settings, approve=True, model_reasons=True), transport)

    interruptible(work())


def _import_sdk() -> None:
    """It defines hundreds of models, of which a server uses few. Those are built on first use."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        import mcp.server  # noqa: F401
    finally:
        del BaseModel.model_config["defer_build"]
