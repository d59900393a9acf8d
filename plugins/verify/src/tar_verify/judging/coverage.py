"""Which passing tests ran a line or read a file, by the recording of one run."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from tar_toolkit.languages import language_of
from tar_toolkit.runners import FAILING, PASSING, Footprint, Recording, file_of

from ..pieces.model import Anchors, Piece
from .results import Results


class Coverage:
    """Where the recording cannot tell, every test may have done anything."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._recording = results.recording or Recording(knows_reads=False)
        self.passing = set(results.having(*PASSING))
        self._doubted: set[str] = set()
        self._by_source = defaultdict[str, list[Footprint]](list)
        for footprint in self._recording.footprints:
            for path in footprint.lines:
                self._by_source[path].append(footprint)
        self._expanded: dict[int, set[str]] = {}

    @property
    def knows_reads(self) -> bool:
        """Whether a file that no footprint names was not read."""
        return self._recording.knows_reads

    @property
    def is_timed(self) -> bool:
        """Whether the runner told how long its tests took."""
        return bool(self._recording.seconds)

    def measures(self, path: str) -> bool:
        """Return whether it is known which of a source's lines ran."""
        pack, recording = language_of(path), self._recording
        is_seen = pack and pack.name in recording.languages
        return bool(is_seen) and path not in recording.unmeasured and path not in self._doubted

    def doubt(self, paths: Iterable[str]) -> None:
        """Take these sources for unmeasured, since they seem to have run unseen."""
        self._doubted.update(paths)

    def ran(self, path: str, anchors: Anchors) -> bool:
        """Return whether a passing test ran a place in a measured source."""
        return any(self._tests(one) & self.passing for one in self._at(path, anchors))

    def tests_at(self, path: str, places: Iterable[Anchors], is_direct: bool = False) -> set[str]:
        """Return the tests, of any outcome, for which any of these places ran.

        Args:
            is_direct: Leave out those for which it ran only on import or in a shared fixture.
        """
        if not self.measures(path):
            readers = self.readers(path) if not language_of(path) else None
            return readers or set(self._results.outcomes)
        found = {id(one): one for place in set(places) for one in self._at(path, place)}
        chosen = (one for one in found.values() if not (is_direct and one.is_shared))
        return set[str]().union(*map(self._tests, chosen))

    def reaching(self, piece: Piece, is_direct: bool = False) -> set[str]:
        """Return the tests that a piece can affect."""
        is_unread = not language_of(piece.path) and self.readers(piece.path) == set()
        if is_unread and not piece.is_deletion:
            return set(self.partial)
        if piece.form == "unparsed" and piece.is_deletion:
            return set(self._results.outcomes)
        return self.tests_at(piece.path, piece.lines.values(), is_direct)

    def users(self, path: str, is_direct: bool = False) -> set[str]:
        """Return the tests for which anything in a source ran."""
        chosen = (one for one in self._by_source.get(path, ()) if not (is_direct and one.is_shared))
        return set[str]().union(*map(self._tests, chosen))

    def readers(self, path: str) -> set[str] | None:
        """Return the tests that read a file, or None if others may have read it too."""
        found = (one for one in self._recording.footprints if path in one.read)
        return set[str]().union(*map(self._tests, found)) or (set() if self.knows_reads else None)

    @cached_property
    def partial(self) -> set[str]:
        """The tests that also ran something unseen."""
        found = (one for one in self._recording.footprints if one.is_partial)
        return set[str]().union(*map(self._tests, found))

    def seconds(self, test: str) -> float:
        """Return how long a test took, or its even share of the run if the runner did not tell."""
        if self.is_timed:
            return self._recording.seconds.get(test, 0)
        return self._results.seconds / (len(self._results.outcomes) or 1)

    @cached_property
    def total_seconds(self) -> float:
        """How long all the tests took, without the runner's own time."""
        return sum(map(self.seconds, self._results.outcomes))

    def _at(self, path: str, anchors: Anchors) -> list[Footprint]:
        """A place with no line that can be seen to run, such as a type, ran if its file did."""
        code = self._recording.code_lines.get(path, ())
        line = next((line for line in anchors if line in code), None)
        loaded = self._by_source.get(path, [])
        return loaded if line is None else [one for one in loaded if line in one.lines[path]]

    def _tests(self, footprint: Footprint) -> set[str]:
        if id(footprint) not in self._expanded:
            outcomes, by_file = self._results.outcomes, self._results.by_file
            units = ([one] if one in outcomes else by_file.get(one, ()) for one in footprint.tests)
            tests = {test for unit in units for test in unit}
            if missing := [one for one in footprint.tests if "::" in one and one not in outcomes]:
                holders = tuple(one + mark for one in missing for mark in ("::", "[", "/", " > "))
                files = {file_of(one) for one in missing}
                tests |= {t for f in files for t in by_file.get(f, ()) if t.startswith(holders)}
            self._expanded[id(footprint)] = {t for t in tests if outcomes[t] not in FAILING}
        return self._expanded[id(footprint)]
