"""Keeps the traces that servers write within `mcp.journal_mb`, and loses nothing that undo needs.

Most of such a trace is search results and test output, which the host has in its own transcript.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tarloop import Result, Run, UsageError, read_start
from tarloop import events as ev

EVICTABLE = "evictable"
"""The key in a run's settings that puts its trace under the limit. No other trace is touched."""
_FIRST_SNAPSHOT = "files.started"
_REDUCED = "Only this run's changes and verdicts were kept, to stay within mcp.journal_mb."


def evict_journals(runs_dir: Path, limit_mb: float) -> None:
    """Keep the newest traces whole. Reduce each older one to its changes, or delete it if none.

    The newest trace always stays, and so does one that is still written or cannot be read.
    """
    journals = sorted(_journals(runs_dir), key=lambda found: found[1].st_mtime_ns, reverse=True)
    total = 0
    for number, (trace, status) in enumerate(journals):
        total += status.st_size
        if number > 0 and total > limit_mb * 1e6:
            with suppress(OSError, UsageError):
                _evict(trace)


def _journals(runs_dir: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for trace in runs_dir.glob("*.jsonl"):
        with suppress(OSError, UsageError):
            if not trace.is_symlink() and read_start(trace).settings.get(EVICTABLE):
                yield trace, trace.stat()


def _evict(trace: Path) -> None:
    with trace.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # Its server holds this while it writes.
        run = Run.load(trace)
        # A run that was killed may have changed files in a call that it could not record.
        if run.finished and not any(map(_records_a_change, run.events)):
            trace.unlink()
        else:
            _rewrite(trace, _reduced(run), os.fstat(file.fileno()))


def _records_a_change(event: ev.Event) -> bool:
    is_note = isinstance(event, ev.Noted) and event.name != _FIRST_SNAPSHOT
    return is_note or isinstance(event, ev.FilesChanged)


def _reduced(run: Run) -> Iterator[ev.Event]:
    """The run's events, without its thoughts and the finished calls that changed nothing.

    Of a check, the verdict stays, since `rewind` goes back to the last one that passed.
    """
    changing = {event.call_id for event in run.events if isinstance(event, ev.FilesChanged)}
    dropped = {e.call.id for e in run.events if isinstance(e, ev.CallFinished)} - changing
    yield run.started.replace(settings=run.started.settings | {EVICTABLE: False})
    yield ev.Notice(text=_REDUCED, level="info", time=run.started.time)
    for event in run.events[1:]:
        if isinstance(event, ev.CallStarted | ev.CallFinished) and event.call.id in dropped:
            if isinstance(event, ev.CallFinished) and event.result.status in ("pass", "fail"):
                headline = event.result.text.partition("\n")[0]
                verdict = Result(status=event.result.status, text=headline, truncated=True)
                yield event.replace(result=verdict, shown=None)
        elif not isinstance(event, ev.Thought):
            yield event


def _rewrite(trace: Path, events: Iterator[ev.Event], old: os.stat_result) -> None:
    """In one step. The file keeps its time, by which `last` and `clean --older-than` go."""
    handle, draft = tempfile.mkstemp(prefix=".", dir=trace.parent)
    try:
        with open(handle, "wb") as file:
            file.writelines(event.model_dump_json().encode() + b"\n" for event in events)
            file.flush()
            os.fsync(handle)
        os.utime(draft, ns=(old.st_atime_ns, old.st_mtime_ns))
        os.replace(draft, trace)
    finally:
        Path(draft).unlink(missing_ok=True)
