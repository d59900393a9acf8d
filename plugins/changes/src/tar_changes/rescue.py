"""Keeps what undo is about to take away from files that the user may have had a hand in."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tar_toolkit.changes import Write, listed
from tar_toolkit.snapshots import create, mode_of
from tarloop import ToolError

from .record import Record


def rescue(
    root: Path,
    record: Record,
    writes: Sequence[Write],
    find: Callable[[str], bytes | None],
    state_dir: Path,
    run: str,
) -> str:
    """Copy each file as a command last left it to a new folder. Returns what to tell the user."""
    doubtful = [(write, seen) for write in writes if (seen := record.files[write.path].seen)]
    if not doubtful:
        return ""
    home, folder = state_dir / "undone" / Path(run).name, None
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="", dir=home))
        for write, _ in doubtful:  # All before any link, so that none is written through.
            (folder / write.path).parent.mkdir(parents=True, exist_ok=True)
        for write, seen in doubtful:
            if (folder / write.path).is_dir():  # It was a file at one time, and a folder later.
                target = folder / f"{write.path}.was-a-file"
            else:
                target = folder / write.path
            if (data := find(seen)) is not None:
                create(target, mode_of(seen), data, durable=True)
            elif write.expected:
                shutil.copy2(root / write.path, target, follow_symlinks=False)
    except OSError as error:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)
        raise ToolError(f"Nothing was put back. Cannot write {home}: {error.strerror}.") from None
    return (
        f"{listed([write.path for write, _ in doubtful], 5)} changed while a command ran. In case "
        f"you saved an edit meanwhile, what was taken back is kept in {folder}."
    )
