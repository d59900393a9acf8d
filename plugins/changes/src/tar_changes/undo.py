"""Puts back what a run changed."""

from contextlib import closing
from pathlib import Path

from tar_toolkit.changes import Write, listed
from tar_toolkit.snapshots import Snapshots, Store, digest_in
from tar_toolkit.workspace import Workspace
from tarloop import Run, Settings, Toolbox, UsageError

from .disk import apply, is_folder, staging_path
from .flight import Flight, Left
from .lock import WorkspaceLock
from .record import CHANGED, Record, note
from .rescue import rescue


def undo(run: Run, settings: Settings) -> str:
    """Restore every file, or none and raise a `TarloopError`. Returns what to tell the user."""
    root, record = Path(run.started.workspace), Record.of(run.events)
    flight = Flight(settings.state_dir, run.id)
    nothing = f"Nothing to undo: run {run.id} left no change."
    if not (record.files or record.folders or flight.path.exists()):
        return nothing
    if not root.is_dir():
        raise UsageError(f"The run's workspace, {root}, is gone.")
    with (
        closing(Store(settings.state_dir, root)) as store,
        closing(WorkspaceLock(settings.state_dir, root)) as lock,
    ):

        def find(content: str) -> bytes | None:
            return store.get(digest_in(content))

        lock.acquire(f"the undo of run {run.id}")
        left = _left_by_kill(run, settings, flight, record)
        record.add(note(CHANGED, left.steps, dict.fromkeys(left.made, True), exact=False))
        writes = record.reversal(root, find)
        kept = rescue(root, record, writes, find, settings.state_dir, run.id)
        for path, history in record.files.items():
            if len(history.last) > 1:
                staging_path(root, path).unlink(missing_ok=True)
        folders = [path for path, made in record.folders.items() if is_folder(root / path) == made]
        apply(root, writes, record.folders_that_were(False), record.folders_that_were(True))
        flight.path.unlink(missing_ok=True)
    already = f"Already undone: the files are as run {run.id} found them."
    said = _told(root, record, writes, folders) or (already if record.files else nothing)
    return "\n".join(filter(None, [said, kept, left.remark]))


def _left_by_kill(run: Run, settings: Settings, flight: Flight, record: Record) -> Left:
    if not flight.path.exists():
        return Left({}, [])
    ctx = Toolbox(run.started.workspace, tools=[], settings=settings, one_shot=True).context
    with closing(ctx.service(Workspace)) as workspace, closing(ctx.service(Snapshots)) as snapshots:
        workspace.hide(run.trace)
        return flight.recover(workspace, snapshots, record)


def _told(root: Path, record: Record, writes: list[Write], folders: list[str]) -> str:
    done = {
        "Restored": [write.path for write in writes if write.new],
        "Removed": [write.path for write in writes if not write.new],
    }
    for path in sorted(folders):
        if (exists := is_folder(root / path)) != record.folders[path]:
            done["Restored" if exists else "Removed"].append(f"{path}/")
    return " ".join(f"{verb} {listed(paths)}." for verb, paths in done.items() if paths)
