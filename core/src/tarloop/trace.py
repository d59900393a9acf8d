"""The trace: one event on each line, written as the run goes."""

import errno
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from .errors import UsageError, problems
from .events import TRACE_FORMAT, Event, RunStarted, parse_event

MAX_LINE_BYTES = 128 << 20
_TOO_LONG = f"an event is past the limit of {MAX_LINE_BYTES >> 20} MiB"


class TraceWriter:
    """Appends events, unbuffered, and keeps other processes from doing so meanwhile."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = open(path, "a+b", buffering=0, opener=_private)  # noqa: SIM115
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise UsageError(f"The run in {path} is still going on.") from None

    @classmethod
    def start(cls, home: Path, named: str | Path | None) -> Self:
        """A new trace at `home`, among the other runs, or in a named file that `home` links to."""
        path = Path(os.path.realpath(named)) if named else home
        if named and os.path.exists(named) and not os.path.isfile(named):
            raise UsageError(f"{named} is not a regular file, as undo needs. Name a new file.")
        with _writing(path):
            if not home.parent.is_dir():
                home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if named:
                path.parent.mkdir(parents=True, exist_ok=True)
                _make_room(path, home.parent)
                home.symlink_to(path)
            return cls(path)

    @classmethod
    def resume(cls, path: Path) -> Self:
        with _writing(path):
            writer = cls(path)
            writer._file.truncate(path.read_bytes().rfind(b"\n") + 1)  # A kill may cut a line.
            return writer

    def write(self, line: bytes) -> None:
        if len(line) >= MAX_LINE_BYTES:  # It could not be read again.
            raise OSError(errno.EFBIG, _TOO_LONG)
        line += b"\n"
        while line:
            line = line[self._file.write(line) :]

    def close(self) -> None:
        self._file.close()


def _private(name: str, flags: int) -> int:
    return os.open(name, flags, 0o600)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(
            f"Cannot write the trace {path}: {error}. TARLOOP_STATE_DIR names another folder."
        ) from error


def _make_room(path: Path, runs: Path) -> None:
    """Move an earlier trace of this name in among the other runs. Any other file is kept."""
    if not path.is_file() or not path.stat().st_size:
        return
    if link := _link_to(path, runs):
        with closing(TraceWriter(path)):
            link.unlink()
            shutil.move(path, link)
        return
    raise UsageError(f"{path} exists, and is not the trace of one of your runs. Name a new file.")


def _link_to(path: Path, runs: Path) -> Path | None:
    """By the id in the file: older links may lead here too, if their traces were deleted."""
    with suppress(UsageError, OSError):
        if (link := runs / f"{Path(read_start(path).id).name}.jsonl").readlink() == path:
            return link
    return None


def read_start(path: Path) -> RunStarted:
    """A trace's first event, without reading the rest. Raises `UsageError` if it has none."""
    started = next(read_trace(path))
    assert isinstance(started, RunStarted)
    return started


def read_trace(path: Path) -> Iterator[Event]:
    """The events in a trace, the first being `RunStarted`. A cut last line is left out."""
    number = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
                if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                    raise ValueError(_TOO_LONG)
                if not line.endswith(b"\n"):
                    number -= 1
                    break
                yield _read_line(line, first=number == 1)
    except OSError as error:
        raise UsageError(f"Cannot read the trace {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        why = problems(error) if isinstance(error, ValidationError) else error
        raise UsageError(f"{path}:{number} is not part of a tarloop trace: {why}") from error
    if not number:
        raise UsageError(f"{path} holds no run.")


def _read_line(line: bytes, first: bool) -> Event:
    record = json.loads(line)  # It reads deeper nesting than pydantic can write.
    if not isinstance(record, dict):
        raise ValueError("expected a JSON object")
    if first and record.get("format", TRACE_FORMAT) != TRACE_FORMAT:
        raise ValueError(f"its format is {record['format']!r}; upgrade tarloop to read it")
    event = parse_event(record)
    if first != isinstance(event, RunStarted):
        raise ValueError("a trace has one run_started event, on its first line")
    return event
