"""Remembers which lines of each file the model has seen, so that it overwrites no others.

A record holds a checksum and a state for each line, and none of the file's text. When a file
changes, the lines that stayed keep their states.
"""

import hashlib
import os
import threading
import time
from array import array
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from zlib import crc32

from tar_toolkit.files import read_cache, write_cache
from tarloop import Context

Span = tuple[int, int]
"""A first and a last line, counted from 1."""

# The states of a line, from best known to least.
SEEN = 0
JUST_SHOWN = 1
"""It is in a result that the model has yet to read, since the same reply made both calls."""
UNSEEN = 2
CHANGED = 3
"""Someone else changed it, or removed lines just above it, after the model looked."""

_MAX_ALIGNED_LINES = 3_000
_MAX_CALLERS = 64
_DAY_S = 86_400
_RUN_LIFETIME_S = 7 * _DAY_S
_ONE_SHOT_LIFETIME_S = 3_600


@dataclass(frozen=True)
class Record:
    """What the model knows of one version of a file."""

    checksums: Sequence[int]
    states: bytes

    def lines_in(self, *states: int) -> list[int]:
        """The numbers of the lines that are in any of these states."""
        return [number for number, state in enumerate(self.states, 1) if state in states]

    def carried_to(self, checksums: Sequence[int], by_model: bool) -> Record:
        """The record of another version, which the model made or else someone else did."""
        states = bytearray()
        removed = False
        for alike, old, new in _align(self.checksums, checksums):
            before = self.states[old.start : old.stop]
            if alike:
                states += before
                if removed and new:
                    states[new.start], removed = CHANGED, False
            else:
                state = max(before, default=SEEN) if by_model else CHANGED
                states += bytes([state]) * len(new)
                removed = not new and not by_model
        if removed and states:
            states[-1] = CHANGED
        return Record(checksums, bytes(states))


class Memory:
    """The records of one model. Get it with `memory_of`. It is safe to use from any thread."""

    def __init__(self, ctx: Context) -> None:
        self._root, self._run = ctx.workspace, ctx.run
        self._folder = ctx.settings.state_dir / "seen"
        self._is_stored = bool(ctx.run) or ctx.toolbox.one_shot
        self._records: dict[str, tuple[Record, int]] = {}
        """Each with the step of the run in which it was made."""
        self.overwritten: set[tuple[str, str]] = set()
        """Each path and content id that the model had seen whole when it asked to replace it."""
        self._lock = threading.RLock()
        if self._is_stored:
            _remove_expired(self._folder)

    def recall(self, path: str, rows: Sequence[str]) -> Record:
        """What the model knows of a file whose lines are now `rows`."""
        checksums = _checksums(rows)
        with self._lock:
            known = self._load(self._key(path))
        if known is None:
            return Record(checksums, bytes([UNSEEN]) * len(rows))
        return known.carried_to(checksums, by_model=False)

    def note_shown(self, path: str, rows: Sequence[str], spans: Iterable[Span]) -> None:
        """Note that a result shows these lines."""
        shown = JUST_SHOWN if self._step else SEEN
        with self._lock:
            record = self.recall(path, rows)
            states = bytearray(record.states)
            for first, last in spans:
                states[first - 1 : last] = [min(state, shown) for state in states[first - 1 : last]]
            self._save(path, Record(record.checksums, bytes(states)))

    def note_written(self, path: str, rows: Sequence[str]) -> None:
        """Note that the model gave the file's whole content."""
        with self._lock:
            self._save(path, Record(_checksums(rows), bytes([SEEN]) * len(rows)))

    def note_edited(self, path: str, old_rows: Sequence[str], new_rows: Sequence[str]) -> None:
        """Note the model's edit. It knows the new lines as well as those that they replace."""
        with self._lock:
            if self._load(self._key(path)):
                record = self.recall(path, old_rows)
                self._save(path, record.carried_to(_checksums(new_rows), by_model=True))

    @property
    def _step(self) -> int:
        """0 where no model's replies are known."""
        return self._run.steps if self._run else 0

    def _key(self, path: str) -> str:
        """A run starts afresh when its history is summarised, since the text is then gone."""
        owner = ""
        if self._run:
            summaries = sum(event.type == "compacted" for event in self._run.events)
            owner = f"{self._run.id} {summaries}"
        return hashlib.sha256(os.fsencode(f"{owner} {self._root / path}")).hexdigest()[:32]

    def _load(self, key: str) -> Record | None:
        record, step = self._records.get(key) or (self._read(key), None)
        if record is None or step == self._step:
            return record
        return Record(record.checksums, record.states.replace(bytes([JUST_SHOWN]), bytes([SEEN])))

    def _read(self, key: str) -> Record | None:
        file, lifetime = self._folder / key, _RUN_LIFETIME_S if self._run else _ONE_SHOT_LIFETIME_S
        if not self._is_stored or _age(file) > lifetime or not (data := read_cache(file)):
            return None
        lines = len(data) // 5  # One byte for each state, and then four for each checksum.
        return Record(array("I", data[lines:]), data[:lines])

    def _save(self, path: str, record: Record) -> None:
        self._records[key := self._key(path)] = record, self._step
        if self._is_stored:
            write_cache(self._folder / key, record.states + array("I", record.checksums).tobytes())


class _Callers:
    """The memories of a Toolbox's most recent callers."""

    def __init__(self, ctx: Context) -> None:
        self.memory: Callable[[str], Memory] = lru_cache(_MAX_CALLERS)(lambda _: Memory(ctx))
        self.lock = threading.Lock()


def memory_of(ctx: Context) -> Memory:
    """The run's memory, or the caller's for calls outside a run.

    An MCP server records one client's calls as many runs, so those use the caller's too.
    """
    if ctx.run and not ctx.run.started.settings.get("served"):
        return ctx.state(Memory)
    callers = ctx.toolbox.context.state(_Callers)  # Unlike a service, it outlasts `async with`.
    with callers.lock:
        return callers.memory(ctx.caller)


def _checksums(rows: Sequence[str]) -> Sequence[int]:
    return array("I", [crc32(row.encode(errors="surrogateescape")) for row in rows])


def _align(old: Sequence[int], new: Sequence[int]) -> list[tuple[bool, range, range]]:
    """Splits two versions into blocks: whether each is alike in both, and its lines in each."""
    if old == new:
        return [(True, range(len(old)), range(len(new)))]
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old_middle, new_middle = range(head, len(old) - tail), range(head, len(new) - tail)
    middle = [(False, old_middle, new_middle)]
    if max(len(old_middle), len(new_middle)) <= _MAX_ALIGNED_LINES:
        matcher = SequenceMatcher(None, old[head : old_middle.stop], new[head : new_middle.stop])
        middle = [
            (tag == "equal", old_middle[old_start:old_end], new_middle[new_start:new_end])
            for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes()
        ]
    end = (True, range(old_middle.stop, len(old)), range(new_middle.stop, len(new)))
    return [(True, range(head), range(head)), *middle, end]


def _common_start(old: Sequence[int], new: Sequence[int]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((count for count, (a, b) in pairs if a != b), min(len(old), len(new)))


def _age(file: Path) -> float:
    """In seconds. A missing file is infinitely old."""
    try:
        return time.time() - file.stat().st_mtime
    except OSError:
        return float("inf")


def _remove_expired(folder: Path) -> None:
    """At most once a day. Losing a record costs the model one turn, and nothing else."""
    if _age(marker := folder / "swept") > _DAY_S:
        write_cache(marker, b"")
        with suppress(OSError):
            for file in folder.iterdir():
                if _age(file) > _RUN_LIFETIME_S:
                    file.unlink(missing_ok=True)
