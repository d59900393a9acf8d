"""What changed between two snapshots that were taken around a call."""

import os
from collections.abc import Callable
from pathlib import Path

from tar_toolkit.languages import folder_names
from tar_toolkit.snapshots import Snapshot, uncopied_id
from tar_toolkit.workspace import TICK_NS, Stamp

from .disk import is_folder

UNKNOWN = uncopied_id(Stamp(0, 0, 0, 0, 0))
"""The id of a file that was there, with content that we never saw."""


def file_steps(
    root: Path, old: Snapshot, new: Snapshot, since: int, look: Callable[[str], str | None]
) -> dict[str, tuple[str | None, str | None]]:
    """A file that only came into view, or went out of it, is not made or deleted."""
    assert old.tree and new.tree
    if old is new:
        return {}
    steps, stamps = {}, new.tree.entries
    for path in new.changes_since(old).paths:
        before, after = old.files.get(path), new.files.get(path)
        if before is None and old.tree.ignores(path):
            before = after if stamps[path].ctime_ns < since else UNKNOWN
        elif after is None and new.tree.ignores(path):
            after = look(path) if os.path.lexists(root / path) else None
        if before != after:
            steps[path] = (before, after)
    # An old file under a new name may be the only copy of an ignored one that was moved.
    aged = [p for p in steps if p not in old.files and stamps[p].mtime_ns < since - TICK_NS]
    if aged and any(_was_disturbed(root / path, since) for path in old.tree.ignored):
        seen = {stamp.inode for stamp in old.tree.entries.values()}
        steps |= {p: (UNKNOWN, steps[p][1]) for p in aged if stamps[p].inode not in seen}
    return steps


def folder_steps(root: Path, old: Snapshot, new: Snapshot) -> dict[str, bool]:
    """True for a folder that was made, and False for one that was removed."""
    assert old.tree and new.tree
    before, after = old.tree.folders, new.tree.folders
    return {
        folder: folder not in before
        for folder in (() if before is after else before ^ after)
        if not old.tree.ignores(folder) and is_folder(root / folder) != (folder in before)
    }


def _was_disturbed(ignored: Path, since: int) -> bool:
    try:
        changed = os.lstat(ignored).st_ctime_ns >= since - TICK_NS
    except OSError:
        return True
    names = folder_names()
    return changed and ignored.name not in names.bytecode | names.caches
