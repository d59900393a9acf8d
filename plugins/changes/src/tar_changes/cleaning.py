"""Frees space in the state folder. It deletes a run only when asked to."""

import os
import shutil
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from tar_toolkit.files import try_lock
from tar_toolkit.snapshots import STORE_SUFFIX, collect
from tar_toolkit.text import count
from tarloop import CannotCheck, Settings


def clean_state(settings: Settings, older_than_days: float | None = None) -> str:
    """Returns what to tell the user."""
    state, runs = settings.state_dir, settings.runs_dir
    before, lines = _size(state), []
    if older_than_days is not None:
        oldest = time.time() - older_than_days * 86_400
        deleted = sum(_delete_run(trace, oldest) for trace in list(runs.glob("*.jsonl")))
        lines.append(f"Deleted {count(deleted, 'run')}.")
        for path in (*state.glob("undone/*/*"), *state.glob("snapshots/*.damaged*")):
            if path.lstat().st_mtime < oldest:
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
        for folder in state.glob("undone/*"):
            with suppress(OSError):
                folder.rmdir()
    for call in state.glob("calls/*"):
        if not os.path.lexists(runs / f"{call.name}.jsonl"):
            call.unlink(missing_ok=True)
    busy = 0
    for store in sorted(state.glob(f"snapshots/*{STORE_SUFFIX}")):
        try:
            busy += not collect(store, runs)
        except CannotCheck as error:
            lines.append(str(error))
    if busy:
        lines.append(f"Left alone, since tarloop is at work there: {busy} of your workspaces.")
    after, kept = _size(state), len(list(runs.glob("*.jsonl")))
    lines.append(
        f"Freed {max(0, before - after) / 1e6:,.1f} MB. {state} holds {after / 1e6:,.1f} MB, "
        f"with {count(kept, 'run')}."
    )
    if kept and older_than_days is None:
        lines.append("--older-than DAYS deletes old runs too.")
    return "\n".join(lines)


def _delete_run(trace: Path, oldest: float) -> bool:
    """Not one that is going on. Of a trace that the user named, only our link to it goes."""
    with ExitStack() as held:
        changed = trace.lstat().st_mtime
        if trace.is_file():
            if not try_lock(held.enter_context(trace.open("rb")).fileno()):
                return False
            changed = trace.stat().st_mtime
        if changed < oldest:
            trace.unlink()
        return changed < oldest


def _size(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{parent}/{name}").st_size
    return total
