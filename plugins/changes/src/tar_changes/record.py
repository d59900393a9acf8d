"""The exact record of a run's changes, kept in its events, and what follows from it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, unquote_to_bytes

from pydantic import BaseModel, Field, ValidationError

from tar_toolkit.changes import FileHistory, Version, Write, listed, present
from tar_toolkit.snapshots import Snapshot, Snapshots, mode_of
from tarloop import Context, ToolError, UsageError
from tarloop.events import Event, Noted

FORMAT = 1
STARTED = "files.started"
PLANNED = "files.planned"
"""Written before a change, which may then have been made or not."""
CHANGED = "files.changed"

Steps = Mapping[str, tuple[str | None, str | None]]
"""Each path's content id before and after."""


_Content = Annotated[str, Field(pattern=r"^[0-7]{1,6}:[\w~-]+$")] | None


class _Note(BaseModel, defer_build=True):
    format: int
    files: dict[str, tuple[_Content, _Content]]
    folders: dict[str, bool]
    exact: bool = False
    """We made these changes ourselves. Others were only seen to happen during a call."""


def note(name: str, steps: Steps, folders: Mapping[str, bool], exact: bool) -> Noted:
    """Paths are percent-encoded, since JSON cannot hold every file name."""
    data = {
        "format": FORMAT,
        "files": {_encode(path): step for path, step in steps.items()},
        "folders": {_encode(path): made for path, made in folders.items()},
        "exact": exact,
    }
    return Noted(name=name, data=data)


def recorded_start(ctx: Context) -> Snapshot | None:
    """The workspace before the run's changes, or None if no call has written or executed yet."""
    for event in ctx.run.events if ctx.run else ():
        if isinstance(event, Noted) and event.name == STARTED:
            return ctx.service(Snapshots).load(str(event.data.get("snapshot")))
    return None


def unsettled(events: Sequence[Event]) -> Record:
    """The last write, if we were killed before its result was recorded."""
    notes = [e for e in events if isinstance(e, Noted) and e.name in (PLANNED, CHANGED)]
    return Record.of(last for last in notes[-1:] if last.name == PLANNED)


def _encode(path: str) -> str:
    return quote(os.fsencode(path))


def _decode(text: str) -> str:
    path = os.fsdecode(unquote_to_bytes(text))
    if {"", ".", "..", ".git"} & set(path.split("/")) or "\0" in path:
        raise UsageError(f"This trace is damaged: no run can have changed {path!r}.")
    return path


@dataclass
class Record:
    files: dict[str, FileHistory] = field(default_factory=dict)
    folders: dict[str, bool] = field(default_factory=dict)
    """True for a folder that the run made, False for one that it removed."""

    @classmethod
    def of(cls, events: Iterable[Event]) -> Record:
        record = cls()
        for event in events:
            if isinstance(event, Noted) and event.name in (PLANNED, CHANGED):
                record.add(event)
        return record

    def add(self, event: Noted) -> None:
        if isinstance(format := event.data.get("format"), int) and format > FORMAT:
            raise UsageError("A newer tarloop recorded this run's changes. Upgrade to read them.")
        try:
            data = _Note.model_validate(event.data)
        except ValidationError:
            raise UsageError(f"This trace is damaged: a {event.name} note is unreadable.") from None
        for name, (before, after) in data.files.items():
            history = self.files.get(path := _decode(name))
            if history is None or before == history.first:
                history = self.files[path] = FileHistory(before, {before})
            history.interleaved |= before not in history.last
            history.last = {after} if event.name == CHANGED else {before, after}
            history.seen = history.seen if data.exact else after or history.seen
            if history.last == {history.first} and not history.interleaved:
                del self.files[path]
        for name, made in data.folders.items():
            if self.folders.setdefault(path := _decode(name), made) != made:
                del self.folders[path]

    def reversal(self, root: Path, find: Callable[[str], bytes | None]) -> list[Write]:
        """The writes that put the files back. Raises `ToolError` if any would lose work."""
        writes, edited, lost = [], [], []
        for path, history in sorted(self.files.items()):
            now, first = present(root, path)[0], history.first
            if now == first:
                continue
            data = find(first) if first else None
            if now not in history.last or history.interleaved:
                edited.append(path)
            elif first is None:
                writes.append(Write(path, now, None))
            elif data is None:
                lost.append(path)
            else:
                writes.append(Write(path, now, Version(mode_of(first), data)))
        problems = [f"Changed by someone else since the run did: {listed(edited)}."] * bool(edited)
        problems += [f"There is no copy of the earlier {listed(lost)}."] * bool(lost)
        if problems:
            raise ToolError(" ".join(["Nothing was put back.", *problems]))
        return writes

    def folders_that_were(self, made: bool) -> list[str]:
        return [path for path, was_made in self.folders.items() if was_made == made]
