"""`tarloop verify`. The command imports this for `--help`, so it imports the rest when it runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

if TYPE_CHECKING:
    from tarloop import Settings

    from .judging.judge import Request
    from .judging.judgement import Judgement

Host = Literal["claude-code", "claude", "codex", "cursor", "gemini"]
_ACCEPT = "If the tests had to change, accept that at a terminal, or with --allow tests-changed."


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
    affected: Annotated[
        bool, typer.Option("--affected", help="Run only the tests that the change can reach.")
    ] = False,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="Exit with 0 despite doubts of this kind: untested, tests-changed, "
            "still-failing, flaky or not-run. May be repeated.",
        ),
    ] = None,
    hook: Annotated[
        Host | None,
        typer.Option(
            metavar="HOST",
            help="Act as the prompt and stop hook of claude-code, codex, cursor or gemini.",
        ),
    ] = None,
    github: Annotated[
        bool,
        typer.Option("--github", help="In GitHub Actions, write the summary and annotations."),
    ] = False,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run the project's code with all your rights.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON document.")] = False,
) -> None:
    """Judge the working tree against a git revision, with no model.

    Verified means that nothing which the project checks got worse, and that its tests run the
    change and notice when it is undone or broken.
    """
    import json
    import sys
    from contextlib import redirect_stdout

    from tarloop import Settings, UsageError, exit_code, printable

    from .settings import Kind

    if unknown := set(allow or ()).difference(kinds := get_args(Kind)):
        raise UsageError(f"--allow takes {', '.join(kinds)}, and not {min(unknown)!r}.")
    if github and (hook or as_json):
        raise UsageError("--github needs standard output, so it cannot go with --hook or --json.")

    def load(workspace: Path) -> Settings:
        return Settings.load(
            workspace.expanduser().resolve(),
            sandbox={"enabled": False} if no_sandbox else None,
            verify={"allow": allow} if allow else None,
        )

    def check(workspace: Path, settings: Settings, earlier: str | None, said: str) -> Judgement:
        from .judging.judge import Request

        revision = earlier if base is None and not staged else base
        request = Request(tests or settings.tests, affected, may_repeat=bool(hook))
        is_attended = not (hook or as_json or github)
        return _check(workspace, settings, revision, staged, request, said, is_attended)

    # Standard output holds only the document, whatever a plugin prints.
    if hook:
        from .hosts import Hook

        with redirect_stdout(sys.stderr):
            reply = Hook(hook, folder, base, load, check).answer()
        print(json.dumps(reply))
        return
    workspace = (folder or Path()).expanduser()
    if github:
        from .github import commands_off, publish

        with commands_off():
            found = check(workspace, load(workspace), None, "")
            print(printable(_shown(found)))
        publish(found, _shown(found), workspace)
    else:
        with redirect_stdout(sys.stderr):
            found = check(workspace, load(workspace), None, "")
        print(json.dumps(found.data()) if as_json else printable(_shown(found)))
    if found.is_allowed and not as_json:
        print("These doubts are allowed, so the exit code is 0.", file=sys.stderr)
    raise typer.Exit(exit_code(found.outcome, found.is_allowed))


def _check(
    workspace: Path,
    settings: Settings,
    base: str | None,
    staged: bool,
    request: Request,
    answer: str,
    is_attended: bool,
) -> Judgement:
    from functools import partial

    from tarloop import Toolbox, ToolError, UsageError, interruptible

    from .accepting import offered
    from .judging.change import in_repository, of_revision
    from .judging.judge import judge
    from .judging.judgement import Judgement
    from .reviewing import reviewed
    from .terminal import Terminal, is_in_foreground

    terminal = Terminal() if is_attended and is_in_foreground() else None

    async def once() -> Judgement:
        async with Toolbox(
            workspace,
            tools=[],
            plugins=[terminal] if terminal else [],
            confirm=terminal.confirm if terminal else None,
            settings=settings,
            one_shot=True,
        ) as box:
            ctx = box.context
            if not in_repository(ctx):
                raise UsageError(
                    f"git finds no repository at {box.workspace}, so there is no revision to "
                    "judge by."
                )
            find = partial(of_revision, ctx, base, staged)

            async def check() -> Judgement:
                found = await judge(ctx, find, request)
                return await offered(ctx, found.with_explanation(await ctx.redact(answer)))

            return await reviewed(ctx, find, check, answer)

    try:
        return interruptible(once()) or Judgement.of_no_check("Interrupted.")
    except ToolError as error:
        raise UsageError(str(error)) from None
    finally:
        if terminal:
            terminal.clear()


def _shown(found: Judgement) -> str:
    from tar_toolkit.text import some

    from .judging.receipt import time_line

    lines = [found.text(), time_line(found), f"changed: {some(found.changed, 20) or 'nothing'}"]
    if not found.failures:
        steps = [one.advice for one in found.doubts if one.kind == "untested" and one.advice]
        steps += [_ACCEPT] * ("tests-changed" in found.kinds)
        lines += [f"next: {' '.join(steps)}"] * bool(steps)
    return "\n".join(filter(None, lines))
