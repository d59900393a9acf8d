"""Finding the user's recorded runs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tarloop import Run, Settings, UsageError, read_start

LAST = "last"


def traces(folder: Path) -> list[Path]:
    """The traces in the state folder that the settings name for `folder`, the newest first."""
    runs_dir = Settings.trusted(folder.resolve()).runs_dir
    found = [path for path in runs_dir.glob("*.jsonl") if path.is_file()]
    found.sort(key=lambda path: (path.stem[:15], path.lstat().st_mtime), reverse=True)
    newest: dict[str, Path] = {}  # A file that was deleted and named again has several links.
    for path in found:
        newest.setdefault(os.path.realpath(path) if path.is_symlink() else str(path), path)
    return list(newest.values())


def find_run(name: str, *folders: Path) -> Run:
    """Load the run that the user named.

    Args:
        name: A run's id, its start or its end; a trace file; or `last`.
        folders: Where the user is. `last` is taken from the first one whose workspace has a run.

    Raises:
        UsageError: No run fits the name, several do, or the trace cannot be read.
    """
    if name == LAST:
        trace = next(filter(None, map(_last_trace, folders)), None)
        if trace is None:
            raise UsageError(
                f"There is no run in the workspace {folders[0].resolve()}. "
                "`tarloop runs` lists the runs of all workspaces, with their ids."
            )
    elif Path(name).is_file():
        return Run.load(name)
    else:
        trace = _trace_by_id(name, folders[0])
    if (run := Run.load(trace)).id != trace.stem:
        raise UsageError(f"The trace of run {trace.stem} is gone: {run.trace} is another's.")
    return run


def is_own(run: Run, folder: Path) -> bool:
    """Whether the user made this run, as opposed to being handed its trace."""
    home = Settings.trusted(folder.resolve()).runs_dir / f"{Path(run.id).name}.jsonl"
    return home.exists() and home.samefile(run.trace)


def _trace_by_id(name: str, folder: Path) -> Path:
    matches = [p for p in traces(folder) if p.stem.startswith(name) or p.stem.endswith(name)]
    if not name or not matches:
        raise UsageError(f"There is no run or trace file {name!r}. `tarloop runs` lists the runs.")
    if len(matches) > 1:
        raise UsageError(f"{name!r} fits {len(matches)} runs. Give more of the id.")
    return matches[0]


def _last_trace(folder: Path) -> Path | None:
    """The trace that was written last in the innermost workspace around `folder` that has one."""
    if not folder.is_dir():
        raise UsageError(f"The workspace {folder} is not a folder.")
    workspaces = [str(path) for path in _enclosing(folder.resolve())]
    latest: dict[str, Path] = {}
    # By the last write, since a resumed run may have started long ago.
    for trace in sorted(traces(folder), key=lambda path: path.stat().st_mtime_ns, reverse=True):
        with suppress(UsageError):  # A trace with no first line belongs to no workspace.
            latest.setdefault(read_start(trace).workspace, trace)
        if workspaces[0] in latest:
            break
    return next((latest[workspace] for workspace in workspaces if workspace in latest), None)


def _enclosing(folder: Path) -> Iterator[Path]:
    """The folder and those above it, up to the root of its repository.

    A run that was started higher up, such as in the home folder, is not this project's.
    """
    for path in (folder, *folder.parents):
        yield path
        if os.path.lexists(path / ".git"):
            return
