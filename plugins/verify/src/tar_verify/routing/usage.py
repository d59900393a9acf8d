"""What the user's stored traces say of each tool, tallied once for each trace."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from tar_toolkit.files import read_cache, write_cache
from tarloop import Run, Settings, TarloopError, events

MOST_RUNS = 200
MAX_TRACE_BYTES = 5 << 20
_MOST_NEW_BYTES = 10 << 20
"""Of traces that are read at one start. The rest wait for the next."""
CHARS_PER_TOKEN = 4
_SETTLED_S = 1
"""A trace that was written more lately is still growing, and would be read again and again."""
_ANSWERS = ("ok", "pass", "fail")


@dataclass
class ToolTally:
    """One tool's calls in one run."""

    calls: int = 0
    useful: int = 0
    """Those that gave an answer which the model did not have yet."""
    seconds: float = 0
    characters: int = 0


@dataclass
class RunTally:
    """One run. It has no turns if it teaches nothing, such as a server's record."""

    size: int
    workspace: str = ""
    model: str = ""
    turns: int = 0
    input_tokens: int = 0
    tools: dict[str, ToolTally] = field(default_factory=dict)
    """Each tool that the model could call."""


_TALLIES = TypeAdapter(dict[str, RunTally])


def recent_runs(settings: Settings, before: str | None) -> list[RunTally]:
    """Return the latest runs of a model, which began before the run with the id `before`."""
    store = settings.cache_dir / "router"
    known = _stored_tallies(read_cache(store))
    tallies, room = {}, _MOST_NEW_BYTES
    for name, size in _traces(settings.runs_dir, before):
        if name in known and known[name].size == size:
            tallies[name] = known[name]
        elif size <= min(room, MAX_TRACE_BYTES):
            tallies[name], room = _tally(settings.runs_dir / name, size), room - size
    if any(known.get(name) is not tally for name, tally in tallies.items()):
        write_cache(store, _TALLIES.dump_json(tallies))
    return [tally for tally in tallies.values() if tally.turns]


@lru_cache(maxsize=1)
def _stored_tallies(stored: bytes) -> Mapping[str, RunTally]:
    """Runs that start together share one copy."""
    try:
        return _TALLIES.validate_json(stored)
    except ValidationError:
        return {}


def _traces(folder: Path, before: str | None) -> Iterator[tuple[str, int]]:
    """Each name and size, the newest first. A run's id sorts by its starting time."""
    with suppress(OSError):
        names = [name for name in os.listdir(folder) if name.endswith(".jsonl")]
        earlier = (name for name in names if before is None or name < before)
        for name in sorted(earlier, reverse=True)[:MOST_RUNS]:
            with suppress(OSError):
                status = (folder / name).stat()
                if time.time() - status.st_mtime >= _SETTLED_S:
                    yield name, status.st_size


def _tally(trace: Path, size: int) -> RunTally:
    try:
        run = Run.load(trace)
    except TarloopError, OSError:
        return RunTally(size)
    started = run.started
    tools = {name: ToolTally() for name in started.tools}
    for event in run.events:
        if isinstance(event, events.CallFinished) and (tool := tools.get(event.call.name)):
            tool.calls += 1
            tool.useful += event.result.status in _ANSWERS and "routing" not in event.labels
            tool.seconds += 0 if event.writes else event.seconds  # That includes an approval.
            tool.characters += len(event.result.text)
    tokens = run.usage.input_tokens or 0
    return RunTally(size, started.workspace, started.model, run.steps, tokens, tools)
