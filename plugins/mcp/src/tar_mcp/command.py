"""`tarloop mcp`. The command imports this module for `--help`."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_PORT = 8737


def mcp(
    folder: Annotated[
        Path | None,
        typer.Option("-C", metavar="DIR", help="The workspace. [default: the project around here]"),
    ] = None,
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
    hook: Annotated[
        bool,
        typer.Option(
            "--hook",
            help="Act as Claude Code's PreToolUse hook, which names a subagent's worktree.",
        ),
    ] = False,
) -> None:
    """Serve the tools to another agent over MCP.

    It speaks on stdin and stdout unless you pass --http. Approving changes is the host's job.
    """
    if hook:
        import json

        from .subagents import with_worktree

        print(json.dumps(with_worktree()))
        return

    from tar_toolkit.worktrees import workspace_around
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

    def make_box(workspace: Path) -> Toolbox:
        sandbox = {"enabled": False} if no_sandbox else None
        settings = Settings.load(workspace, tools=tools, sandbox=sandbox)
        # A host does not say which model it runs, and those of coding agents have own reasoning.
        return Toolbox(workspace, settings=settings, approve=True, model_reasons=True)

    workspace = folder.expanduser().resolve() if folder else workspace_around(Path())
    interruptible(serve(workspace, make_box, transport))


def _import_sdk() -> None:
    """It defines hundreds of models, of which a server uses few. Those are built on first use."""
    from pydantic import BaseModel

    BaseModel.model_config["defer_build"] = True
    try:
        import mcp.server  # noqa: F401
    finally:
        del BaseModel.model_config["defer_build"]
