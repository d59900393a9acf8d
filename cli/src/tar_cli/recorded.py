"""The subcommands about recorded runs: runs, show and undo."""

import json
import sys
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from . import options as o

if TYPE_CHECKING:
    from tarloop import Run


def runs(
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="How many.")] = 20,
    as_json: o.Json = False,
) -> None:
    """List your runs, the newest first."""
    from tarloop import Run, UsageError, log, printable

    from .store import traces

    known, rows = traces(Path()), []
    for path in known[:limit]:
        try:
            run = Run.load(path)
        except UsageError as error:
            log("warning", str(error))
            continue
        started = run.started
        rows.append(
            run.summary()
            | {"task": started.task, "workspace": started.workspace, "time": started.time}
        )
        if not as_json:
            when = time.strftime("%b %d %H:%M", time.localtime(started.time))
            outcome = run.outcome if run.finished else "unfinished"
            task = " ".join(started.task.split())[:60]
            print(printable(f"{run.id}  {when}  {outcome:10}  {task}  ({started.workspace})"))
    if as_json:
        print(json.dumps(rows))
    elif not known:
        print('No runs yet. Start one with: tarloop run "TASK"')
    elif known[limit:]:
        print(f"{len(known) - limit} older ones are not shown; --limit shows more.")


def show(
    name: o.RunName,
    folder: o.Folder = Path(),
    full: Annotated[bool, typer.Option("--full", help="Whole results, prompts and diffs.")] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write it as one self-contained web page.")
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Show a run: its thoughts, calls, results and outcome."""
    from tarloop import printable
    from tarloop.events import Thought

    from .store import find_run
    from .view import View

    run = find_run(name, folder)
    if html:
        _write_report(run, html)
        if not as_json:
            return print(printable(f"Wrote {html}"))
    if as_json:
        events = [event.model_dump(mode="json") for event in run.events]
        return print(json.dumps(run.summary() | {"events": events}))
    view = View(sys.stdout, full=full)
    for event in run.events:
        view.show(event)
    thoughts = [event for event in run.events if isinstance(event, Thought)]
    for title, counts in {
        "mode": Counter(thought.mode or thought.source for thought in thoughts),
        "focus": Counter(thought.focus for thought in thoughts if thought.focus),
    }.items():
        if counts:
            listed = ", ".join(f"{key} {count}" for key, count in counts.most_common())
            print(printable(f"thoughts by {title}: {listed}"))
    return view.ending(run)


def _write_report(run: Run, path: Path) -> None:
    from tarloop import UsageError

    if not find_spec("tar_report"):
        raise UsageError("--html needs the tar-report package, in plugins/report.")
    from tar_report import render

    if path.suffix == ".jsonl" or (path.exists() and path.samefile(run.trace)):
        raise UsageError(f"{path} is a trace's name. Name a file for the page, like report.html.")
    page = render(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, "utf-8", "replace")


def undo(name: o.RunName, folder: o.Folder = Path()) -> None:
    """Put back the files that a run changed.

    Nothing is put back if you have changed one of them since.
    """
    from tar_changes.undo import undo as restore
    from tarloop import Settings, UsageError, printable

    from .store import find_run, is_own

    if not is_own(run := find_run(name, folder), folder):
        raise UsageError(
            f"No run of yours wrote its trace to {run.trace}. If the run is yours, move the file "
            f"back to where it was written, and give the id: {run.id}."
        )
    print(printable(f"run {run.id} · {run.started.workspace}"), file=sys.stderr)
    print(printable(restore(run, Settings.trusted(Path(run.started.workspace)))))
