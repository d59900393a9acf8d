"""`tarloop init`. The command imports this for `--help`, so it imports the rest when it runs."""

from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[
        Path | None,
        typer.Option("-C", metavar="DIR", help="The workspace. [default: the project around here]"),
    ] = None,
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            "--host",
            metavar="HOST",
            help="claude-code, codex, cursor, gemini or opencode. May be repeated. "
            "[default: those in use]",
        ),
    ] = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Make every change without asking.")
    ] = False,
    skip_tests: Annotated[
        bool, typer.Option("--skip-tests", help="Do not try the project's tests first.")
    ] = False,
) -> None:
    """Set up a repository: settings, coding agents, a pre-commit hook and a workflow.

    It shows each change and asks, keeps what the files already hold, and can be repeated.
    """
    from tar_toolkit.worktrees import workspace_around

    from .setting_up import set_up

    workspace = folder.expanduser().resolve() if folder else workspace_around(Path())
    raise typer.Exit(set_up(workspace, hosts or [], yes, skip_tests))
