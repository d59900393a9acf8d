"""Asks for a recording of Python's tests, and reads the logs that `inside` wrote."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from tar_toolkit.files import entries
from tar_toolkit.runners import Footprint, Job, Recording, SuiteReport

from ..toolchain import Python
from .inside.tarloop_tr import facts

_NEEDS_PROBES = re.compile(r"3\.(\d|10|11)\b")
"""The versions without `sys.monitoring`, in which recording takes up to a quarter more time."""
_UNSEEN = "Python loaded it in a way that cannot be observed."
_BLIND = "Some Python code ran unobserved, such as a process with its own environment."
_TWIN = "The tests may have run a copy or a compiled form of it."

Units = dict[str, set[str]]
"""The facts of each unit."""


def variables(job: Job, python: Python) -> dict[str, str]:
    """The variables under which Python records the job's tests, if it is to."""
    if not job.watch or (job.watch.is_optional and _NEEDS_PROBES.match(python.version)):
        return {}
    folder = _folder(job)
    if not folder.exists():  # Once a command has run, anything may be in there.
        folder.mkdir()
        paths = [str(job.ctx.workspace), *sorted(job.watch.files)]
        (folder / facts.SETTINGS).write_bytes(b"\0".join(map(os.fsencode, paths)))
    return {facts.VARIABLE: str(folder)}


def _folder(job: Job) -> Path:
    return job.recordings / "python"


def read(job: Job, report: SuiteReport) -> Recording | None:
    """What the job's Python processes logged, or None if there were none. It blocks.

    Raises:
        CannotCheck: A log is past a limit, or is no regular file.
    """
    folder = _folder(job)
    logs = {
        name: _read_log(job.lines(str(folder / place / name)))
        for place in entries(folder)
        if not (folder / place).is_symlink()
        for name in entries(folder / place)
        if name.endswith(facts.LOG)
    }
    if not logs or not job.watch:
        return None
    reader = _Reader(_join(logs), job.watch.files)
    recording = reader.recording
    for test, outcome in report.outcomes.items():
        # Its process died, or its runner never said where it began.
        if outcome in ("failed", "error") and test not in recording.seconds:
            recording.footprints.append(Footprint([test], is_partial=True))
    if "python" not in report.reporters:  # Some other program ran the tests, or all of them.
        recording.footprints.append(Footprint(is_shared=True, is_partial=True))
    return recording


def _read_log(lines: Iterable[bytes]) -> Units:
    texts, numbers = dict[bytes, str](), defaultdict[bytes, list[bytes]](list)
    for line in lines:
        first, _, rest = line.partition(b" ")
        if line.startswith(b"="):
            texts[first[1:]] = rest[:-1].decode(errors="replace").replace("\0", "\n")
        elif line.endswith(b"\n"):
            numbers[first] += rest.split()
    units: Units = defaultdict(set)
    for unit, found in numbers.items():
        if unit in texts:
            units[texts[unit]].update(texts.get(number, facts.PARTIAL) for number in found)
    return units


def _join(logs: dict[str, Units]) -> Units:
    """The units of all processes. What a child did belongs to the unit that started it."""
    units: Units = defaultdict(set)
    for log in logs.values():
        for name, found in log.items():
            if name not in (facts.PROCESS, facts.IMPORTS):
                units[name] |= found
    owned = set()
    for name, found in list(units.items()):
        for fact in [fact for fact in found if fact.startswith((facts.ENDED, facts.OUTLIVED))]:
            if child := logs.get(fact[1:]):
                found |= child.get(facts.PROCESS, set())
                if name.startswith(facts.TEST) and facts.IMPORTS in child:
                    units[facts.SHARED + name[1:]] |= child[facts.IMPORTS]
                owned |= {fact[1:]} if fact.startswith(facts.ENDED) else set()
    for name in logs.keys() - owned:  # The runner itself, and whatever lived on for other tests.
        units[facts.SHARED] |= logs[name].get(facts.PROCESS, set())
    return units


class _Reader:
    """Turns units into a `recording`."""

    def __init__(self, units: Units, watched: frozenset[str]) -> None:
        self.recording = Recording(languages={"python"})
        every = set[str]().union(*units.values())
        self._places = dict(_places(every))
        users = defaultdict[str, list[tuple[list[str], set[str]]]](list)
        for name, found in units.items():
            if name.startswith(facts.MEMO):
                continue
            footprint = self._footprint(found, is_shared=not name.startswith(facts.TEST))
            if name.startswith(facts.BETWEEN):
                footprint.tests = sorted(_of_kind(found, facts.SERVES))
            elif name[1:]:
                footprint.tests = [name[1:]]
            for fact in found - self._places.keys():
                if fact.startswith(facts.USES):
                    users[fact[1:]].append((footprint.tests, found))
                elif fact.startswith(facts.SECONDS):
                    self._add_seconds(name[1:], fact[1:])
            if not footprint.is_shared or footprint.lines or footprint.read or footprint.is_partial:
                self.recording.footprints.append(footprint)
        for memo, entered in users.items():
            self._add_memo(units.get(memo, set()), entered)
        self._add_sources(every, watched)

    def _footprint(self, found: set[str], is_shared: bool) -> Footprint:
        footprint = Footprint(is_shared=is_shared, is_partial=facts.PARTIAL in found)
        footprint.leaves_state = facts.LEFT_STATE in found
        for fact in found:
            if fact[:1] == facts.LINES and fact in self._places:
                path, lines = self._places[fact]
                footprint.lines.setdefault(path, set()).update(lines)
            elif fact[:1] == facts.READ:
                footprint.read.add(fact[1:])
        return footprint

    def _add_seconds(self, test: str, number: str) -> None:
        with suppress(ValueError):
            self.recording.seconds[test] = float(number) + self.recording.seconds.get(test, 0)

    def _add_memo(self, beneath: set[str], entered: list[tuple[list[str], set[str]]]) -> None:
        """What ran beneath a function that keeps results serves each test that entered it."""
        if served := [tests for tests, found in entered if not beneath <= found]:
            footprint = self._footprint(beneath, is_shared=True)
            if all(served):
                footprint.tests = sorted({test for tests in served for test in tests})
            self.recording.footprints.append(footprint)

    def _add_sources(self, every: set[str], watched: frozenset[str]) -> None:
        recording = self.recording
        for fact, (path, lines) in self._places.items():
            if fact.startswith(facts.CODE_LINES):
                recording.code_lines.setdefault(path, set()).update(lines)
        for path in watched:
            is_copied = not every.isdisjoint((facts.TWIN + path, facts.READ + path))
            if facts.UNSEEN + path in every:
                recording.unmeasured[path] = _UNSEEN
            elif path.endswith(".py") and facts.BLIND in every:
                recording.unmeasured[path] = _BLIND
            elif path.endswith(".py") and is_copied and path not in recording.code_lines:
                recording.unmeasured[path] = _TWIN


def _of_kind(found: set[str], kind: str) -> Iterator[str]:
    return (fact[1:] for fact in found if fact.startswith(kind))


def _places(every: set[str]) -> Iterator[tuple[str, tuple[str, list[int]]]]:
    """The path and the lines of each fact that has them."""
    for fact in every:
        if fact.startswith((facts.LINES, facts.CODE_LINES)):
            numbers, _, path = fact[1:].partition(" ")
            with suppress(ValueError):
                yield fact, (path, [int(number) for number in numbers.split(",") if number])
