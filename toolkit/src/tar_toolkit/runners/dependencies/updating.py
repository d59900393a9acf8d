"""Takes a run into the record."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from ...workspace import Changes
from ..footprints import SOMEWHERE, Footprint, Recording
from ..ids import file_of
from ..records import FAILING, PASSING, SuiteReport
from .reached import Reached
from .record import LOADED, READ, Places, Record, Unit
from .sources import Sources


def move(record: Record, reached: Reached, sources: Sources, now: Mapping[str, str]) -> None:
    """Make it a record of other files. The tests that the differences reach are then due."""
    changes = Changes.between(record.files, now)
    for path in changes.modified:
        places = record.places(path)
        if places.keys() <= {READ, LOADED, SOMEWHERE}:
            continue
        old, new = sources.outline(path, record.files[path]), sources.outline(path, now[path])
        moved: defaultdict[int, set[int]] = defaultdict(set)
        for line, units in places.items():
            if line <= SOMEWHERE or not (old and new):
                targets = [min(line, SOMEWHERE)]
            else:
                kept = (new.functions.get(part.key) for part in old.functions_at(line))
                targets = [part.lines[-1] for part in kept if part] or [LOADED]
            for target in targets:
                moved[target].update(units)
        record.put(path, {line: sorted(units) for line, units in moved.items()})
    for path in changes.removed:
        record.put(path, {READ: record.places(path).get(READ, [])})
    record.due = reached.tests | reached.files
    record.files = now
    forget(record, record.selected(changes.removed) | set(changes.removed))


def forget(record: Record, tests: set[str]) -> None:
    """Drop tests that no longer exist."""
    for test in tests:
        record.tests.pop(test, None)
    record.due, record.failing = record.due - tests, record.failing - tests
    record.unseen, record.leaving = record.unseen - tests, record.leaving - tests
    record.tests_changed()


def take_in(
    record: Record,
    sources: Sources,
    suite: int,
    report: SuiteReport,
    covered: Sequence[str],
    watched: frozenset[str],
) -> None:
    """Take in one suite's run on the record's own files.

    Args:
        covered: The selectors of which it reported every test.
        watched: The sources whose every line was recorded.
    """
    recording, outcomes = report.recording or Recording(), report.outcomes
    ran = {test for test, outcome in outcomes.items() if outcome != "not_run"}
    failing = {test for test in ran if outcomes[test] in FAILING}
    if all("::" in test for test in failing):  # Otherwise a file was not loaded, or not built.
        gone = {test for test in record.selected(covered) if record.tests[test] == suite}
        forget(record, gone - outcomes.keys())
        record.due.difference_update(covered)
    record.tests |= dict.fromkeys(outcomes, suite)
    record.tests_changed()
    record.seconds |= recording.seconds
    record.failing = (record.failing - ran) | failing
    record.due = (record.due - ran) | (outcomes.keys() - ran)
    footprints = list(recording.footprints)
    if recording.unmeasured:
        lines = {path: {SOMEWHERE} for path in recording.unmeasured}
        footprints.append(Footprint(list({*map(file_of, ran)}), lines, is_shared=True))
    own = record.selected(t for each in footprints if not each.is_shared for t in each.tests)
    partial = record.selected(t for each in footprints if each.is_partial for t in each.tests)
    unobserved = {test for test in ran - own if outcomes[test] in PASSING}
    record.unseen = (record.unseen - ran) | partial | unobserved
    leaving = record.selected(t for each in footprints if each.leaves_state for t in each.tests)
    record.leaving = (record.leaving - ran) | leaving
    _add_places(record, sources, footprints, ran - failing, watched)


def _add_places(
    record: Record,
    sources: Sources,
    footprints: list[Footprint],
    finished: set[str],
    watched: frozenset[str],
) -> None:
    units = _Units(record)
    found: defaultdict[str, defaultdict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for footprint in footprints:
        number = units.number(footprint)
        for path, lines in footprint.lines.items():
            places = found[path]
            is_defining = footprint.is_shared and path in watched
            ran = _without_heads(record, sources, path, lines) if is_defining else lines
            for line in ran or [LOADED]:
                places[line].append(number)
        for path in footprint.read:
            found[path][READ].append(number)
    renewed = {number for number in units.reused if record.tests_of([number]) <= finished}
    for path, places in found.items():
        record.put(path, _merged(record.places(path), places, renewed))


def _without_heads(record: Record, sources: Sources, path: str, lines: set[int]) -> set[int]:
    """The first lines of a function run when it is defined, which does not enter it."""
    if not (outline := sources.outline(path, record.files.get(path))):
        return lines
    starts = {part: outline.first_body_line(part) for part in outline.functions.values()}
    return {
        line
        if line == SOMEWHERE or any(line >= starts[part] for part in outline.functions_at(line))
        else LOADED
        for line in lines
    }


def _merged(old: Places, new: Places, renewed: set[int]) -> Places:
    if not old:
        return new
    return {
        line: sorted(set(old.get(line, ())).difference(renewed).union(new.get(line, ())))
        for line in old.keys() | new.keys()
    }


class _Units:
    """Numbers footprints, so that narrow runs add few units to a record."""

    def __init__(self, record: Record) -> None:
        self._units = record.units
        self._numbers = {(frozenset(u.tests), u.is_shared): n for n, u in enumerate(record.units)}
        self._earlier = len(record.units)
        shared = [(tests, n) for (tests, is_shared), n in self._numbers.items() if is_shared]
        self._shared = sorted(shared, key=lambda pair: len(pair[0]))
        self.reused: set[int] = set()
        """The units of earlier runs that this one has too."""

    def number(self, footprint: Footprint) -> int:
        key = (frozenset(footprint.tests), footprint.is_shared)
        if (number := self._numbers.get(key)) is None:
            # Where a part of the tests ran, what they share is that of a larger unit.
            wider = (n for tests, n in self._shared if footprint.is_shared and key[0] <= tests)
            if (number := next(wider, None)) is not None:
                return number
            self._numbers[key] = number = len(self._units)
            self._units.append(Unit(footprint.tests, footprint.is_shared))
        elif number < self._earlier:
            self.reused.add(number)
        return number
