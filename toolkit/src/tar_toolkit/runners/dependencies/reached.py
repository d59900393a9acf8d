"""The tests that have been found to be affected, and the selectors for them."""

from collections import Counter
from collections.abc import Collection, Iterable

from ..footprints import SOMEWHERE
from ..ids import file_of
from .outline import Part
from .record import READ, Places, Record

FAILED, CHANGED, ENTERED, USED, NEAR = range(5)
"""Why a test is likely to fail, the likeliest first."""


class Everything(Exception):
    """The message says why all tests must run."""


class Reached:
    """Grows as the changes are looked at."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.tests: set[str] = set()
        self.files: set[str] = set()
        """Those that run whole, since they may have tests that the record lacks."""
        self.everything: str | None = None
        self._units: set[int] = set()
        self._ranks: dict[str, int] = {}
        self._hits: Counter[str] = Counter()
        self._places: dict[str, Places] = {}

    def places(self, path: str) -> Places:
        """As `Record.places`."""
        if path not in self._places:
            self._places[path] = self.record.places(path)
        return self._places[path]

    def entering(self, path: str, parts: Iterable[Part]) -> set[int]:
        """The units that entered one of these functions of the file's recorded version."""
        places = self.places(path)
        lines = [line for part in parts for line in (SOMEWHERE, *part.lines) if line in places]
        return {unit for line in lines for unit in places[line]}

    def running(self, path: str) -> set[int]:
        """The units that ran anything in a file."""
        return {unit for line, units in self.places(path).items() if line != READ for unit in units}

    def reading(self, path: str) -> set[int]:
        """The units that opened, looked for or listed a path."""
        return set(self.places(path).get(READ, ()))

    def add(self, units: Collection[int], rank: int | None = None) -> None:
        """Take in the tests of some units. With a rank, they are also likely to fail."""
        self.tests |= self.record.tests_of(set(units) - self._units)
        self._units.update(units)
        if rank is not None:
            self.suspect(units, rank)

    def add_file(self, path: str, rank: int | None = None) -> None:
        """Take in all the tests of a file."""
        self.files.add(path)
        self.tests.update(self.record.by_file.get(path, ()))
        if rank is not None:
            self.rank([path], rank)

    def add_suites(self, numbers: Collection[int]) -> None:
        """Take in all the tests of some suites."""
        self.tests.update(test for test, suite in self.record.tests.items() if suite in numbers)

    def suspect(self, units: Iterable[int], rank: int) -> None:
        """Rank the tests of these units, if they ran the code themselves."""
        own = (unit for number in units if not (unit := self.record.units[number]).is_shared)
        self.rank((test for unit in own for test in unit.tests), rank)

    def rank(self, selectors: Iterable[str], rank: int) -> None:
        """Note that these tests or files are likely to fail."""
        for selector in selectors:
            self._ranks[selector] = min(rank, self._ranks.get(selector, rank))
            self._hits[selector] += rank <= ENTERED

    def seconds(self, selector: str) -> float:
        """How long a test or a file took."""
        tests = self.record.by_file.get(selector, [selector])
        return sum(self.record.seconds.get(test, 0) for test in tests)

    def likely(self, present: Collection[str]) -> list[str]:
        """The ranked tests and files that still exist, likeliest and quickest first."""
        record, ranks = self.record, self._ranks
        found = [
            selector
            for selector, rank in ranks.items()
            if (file := file_of(selector)) in present
            and (selector in record.tests or selector in record.by_file or selector in self.files)
            # A file that changed may have lost the test.
            and (selector == file or rank == FAILED or ranks.get(file) != CHANGED)
        ]
        return sorted(found, key=lambda s: (ranks[s], -self._hits[s], self.seconds(s), s))

    def selectors(self, gone: Collection[str]) -> tuple[list[str], int]:
        """What to give `tr`, in the order of the whole run, and how many known tests that omits.

        Args:
            gone: The files that no longer exist.
        """
        record, chosen = self.record, []
        spared = {suite for test, suite in record.tests.items() if test not in self.tests}
        if not spared:
            raise Everything("the changes reach every test")
        for file, tests in record.by_file.items():
            ours = [test for test in tests if test in self.tests]
            if not ours or file in gone:
                continue
            suite = record.suites[number := record.tests[ours[0]]]
            if suite.name != "." and (suite.files_unknown or number not in spared):
                chosen.append(suite.name)
            elif suite.files_unknown:
                raise Everything("the test command does not say which file each test is in")
            elif file in self.files or len(ours) == len(tests):
                chosen.append(file)
            else:
                chosen += _with_cases(ours, tests)
        chosen += sorted(self.files - record.by_file.keys() - set(gone))
        running = record.selected([*chosen, *gone])
        return list(dict.fromkeys(chosen)), len(record.tests) - len(running)


def _with_cases(chosen: list[str], tests: list[str]) -> list[str]:
    """The ids, with a test in place of its cases where most are chosen or their names vary."""
    cases, ours = Counter(map(_without_case, tests)), Counter(map(_without_case, chosen))
    whole = {test for test, count in ours.items() if 2 * count >= cases[test]}
    whole |= {_without_case(test) for test in chosen if "0x" in test}
    return [plain if (plain := _without_case(test)) in whole else test for test in chosen]


def _without_case(test: str) -> str:
    file, mark, name = test.partition("::")
    return file + mark + (name.partition("[")[0] or name) if name.endswith("]") else test
