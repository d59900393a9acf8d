"""`tarloop verify`. The command imports this for `--help`, so it imports the rest when it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from tarloop import Settings

    from .judging.judgement import Judgement

Host = Literal["claude-code", "claude", "codex", "cursor", "gemini"]


def verify(
    folder: Annotated[Path | None, typer.Option("-C", metavar="DIR", help="The workspace.")] = None,
    base: Annotated[
        str | None, typer.Option(metavar="REV", help="The revision to judge by. [default: HEAD]")
    ] = None,
    tests: Annotated[
        list[str] | None,
        typer.Option(metavar="SELECT", help="A test file or id that must pass. May be repeated."),
    ] = None,
    staged: Annotated[
        bool, typer.Option("--staged", help="Judge git's index, not the working tree.")
    ] = False,
    hook: Annotated[
        Host | None,
        typer.Option(
            metavar="HOST", help="Act as the stop hook of claude-code, codex, cursor or gemini."
        ),
    ] = None,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run the project's code with all your rights.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Judge the working tree against a git revision, with no model.

    Verified means that it compiles, adds no type or security error, and passes the tests as they
    were in that revision, plus any new ones.
    """
    import json
    import sys
    from contextlib import redirect_stdout

    from tarloop import Settings, exit_code, printable

    def load(workspace: Path) -> Settings:
        sandbox = {"enabled": False} if no_sandbox else None
        return Settings.load(workspace.expanduser().resolve(), sandbox=sandbox)

    def check(workspace: Path, settings: Settings, earlier: str | None, said: str) -> "Judgement":
        revision = earlier if base is None and not staged else base
        return _check(workspace, settings, revision, staged, tests or settings.tests, said)

    # Standard output holds only the document, whatever a plugin prints.
    if hook:
        from .hosts import answer

        with redirect_stdout(sys.stderr):
            reply = answer(hook, folder, load, check)
        print(json.dumps(reply))
        return
    with redirect_stdout(sys.stderr):
        found = check(folder or Path(), load(folder or Path()), None, "")
    print(json.dumps(found.data()) if as_json else printable(_shown(found)))
    raise typer.Exit(exit_code(found.outcome))


def _check(
    workspace: Path,
    settings: "Settings",
    base: str | None,
    staged: bool,
    tests: Sequence[str],
    answer: str,
) -> "Judgement":
    from functools import partial

    from tarloop import Toolbox, ToolError, UsageError, interruptible

    from .judging.change import in_repository, of_revision
    from .judging.judge import judge
    from .judging.judgement import Finding, Judgement
    from .reviewing import reviewed

    async def once() -> Judgement:
        async with Toolbox(workspace, tools=[], settings=settings, one_shot=True) as box:
            ctx = box.context
            if not in_repository(ctx):
                raise UsageError(
                    f"git finds no repository at {box.workspace}, so there is no revision to "
                    "judge by."
                )
            find = partial(of_revision, ctx, base, staged)
            return await reviewed(ctx, find, partial(judge, ctx, find, tests), answer)

    try:
        return interruptible(once()) or Judgement("", doubts=[Finding("Interrupted.")])
    except ToolError as error:
        raise UsageError(str(error)) from None


def _shown(found: "Judgement") -> str:
    from tar_toolkit.text import some

    return f"{found.text()}\nchanged: {some(found.changed, 20) or 'nothing'}"
