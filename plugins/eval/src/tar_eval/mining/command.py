"""`tarloop mine`. The command imports this module for `--help`."""

from pathlib import Path
from typing import Annotated

import typer


def mine(
    repo: Annotated[str, typer.Argument(metavar="REPO", help="A git folder or URL.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The manifest to add to. [default: in the state folder]"),
    ] = None,
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, help="Stop when the manifest has this many tasks.")
    ] = 20,
    rev: Annotated[
        str, typer.Option("--rev", metavar="REV", help="The newest commit to look at.")
    ] = "HEAD",
    commits: Annotated[int, typer.Option(metavar="N", min=1, help="How far to look back.")] = 1000,
    pip: Annotated[
        list[str] | None,
        typer.Option(metavar="REQUIREMENT", help="A further Python requirement of the tests."),
    ] = None,
    npm: Annotated[
        list[str] | None, typer.Option(metavar="PACKAGE", help="A further npm package for them.")
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", min=1, help="For each run of the tests.")
    ] = 120,
    no_sandbox: Annotated[
        bool, typer.Option("--no-sandbox", help="Run the project's code with all your rights.")
    ] = False,
) -> None:
    """Make evaluation tasks from a repository's history.

    A commit becomes a task if its tests fail without its change and pass with it, twice over.
    """
    import hashlib
    import shlex
    import tempfile
    from contextlib import aclosing

    from tarloop import Settings, interruptible, printable

    from .manifest import Entry
    from .miner import Miner

    with tempfile.TemporaryDirectory() as empty:
        settings = Settings.load(Path(empty), sandbox={"enabled": False} if no_sandbox else None)
    folder = Path(repo).expanduser()
    url = str(folder.resolve()) if folder.is_dir() else repo
    name = f"{Path(url).stem}-{hashlib.sha256(url.encode()).hexdigest()[:8]}.jsonl"
    manifest = out or settings.state_dir / "mined" / name
    packages = {"python": pip or (), "npm": npm or ()}
    miner = Miner(url, manifest, settings, rev, commits, packages, timeout)

    async def work() -> None:
        async with aclosing(miner.run(limit)) as results:
            async for tried in results:
                outcome, subject = tried.outcome, tried.commit.message.partition("\n")[0]
                said = (
                    f"task: fixes {len(outcome.fixed)}" if isinstance(outcome, Entry) else outcome
                )
                typer.echo(
                    printable(f"{tried.commit.hash[:10]} {subject[:50]:<50} {said}"), err=True
                )

    interruptible(work())
    if not (count := len(miner.entries())):
        typer.echo("No task: none of these commits has a small change that its own tests show.")
        raise typer.Exit(1)
    source = shlex.quote(f"mined:{manifest}")
    typer.echo(printable(f"{count} validated. To run them: tarloop eval {source}"))
