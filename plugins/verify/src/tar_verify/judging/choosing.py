"""Chooses which of the final run's tests to run on another version, and how to name them."""

from collections.abc import Collection, Iterable, Sequence

from tar_toolkit.runners import file_of

from . import names
from .bench import Bench
from .coverage import Coverage
from .results import Results, function_of

SAMPLE_SHARE, LEAST_SAMPLE_S = 0.02, 0.5
"""A sample of tests may take this share of the suite's time, or else this long."""
_FEW_FILES = 3


class Chooser:
    """Args:
    scope: The selectors of the run that gave `final`. Empty for the whole suite.
    """

    def __init__(self, bench: Bench, final: Results, scope: Sequence[str]) -> None:
        self._bench, self.final, self.scope = bench, final, list(scope)
        self.coverage = Coverage(final)

    def sample(self, *ranks: Iterable[str]) -> list[str]:
        """Return as many of these tests as are quick to run, the first rank first.

        Tests of one file stay together, since loading a file costs more than most tests do.
        """
        coverage, chosen = self.coverage, dict[str, None]()
        left = max(LEAST_SAMPLE_S, SAMPLE_SHARE * coverage.total_seconds)
        changed = set(self._bench.change.paths)
        for rank in ranks:
            for test in sorted(rank, key=lambda t: (file_of(t) not in changed, file_of(t), t)):
                if test not in chosen and (not chosen or coverage.seconds(test) <= left):
                    left -= coverage.seconds(test)
                    chosen[test] = None
        return list(chosen)

    def is_quick(self) -> bool:
        """Return whether all the tests cost little more than a sample."""
        coverage, final = self.coverage, self.final
        is_small = len(final.files) <= _FEW_FILES or final.seconds <= 3 * LEAST_SAMPLE_S
        return not coverage.is_timed or (coverage.total_seconds <= LEAST_SAMPLE_S and is_small)

    def selectors(self, tests: Collection[str], by_name: bool = False) -> list[str]:
        """Return selectors for these tests and files. They are `scope` if nothing less will do.

        A test is named without its case, which may be called otherwise in another version.

        Args:
            by_name: Name them even if they are all, so that no other step of a test script runs.
        """
        final, wanted = self.final, set(tests)
        if (wanted >= final.outcomes.keys() and not by_name) or not all(
            map(self.is_selectable, wanted)
        ):
            return self.scope
        found: dict[str, None] = {}
        for file in sorted(set(map(file_of, wanted))):
            own = final.by_file.get(file, [])
            if file in wanted or wanted.issuperset(own):
                found |= dict.fromkeys(self._in_scope(file))
            else:
                found |= dict.fromkeys(function_of(test) for test in own if test in wanted)
        return list(found) or self.scope

    def is_selectable(self, test: str) -> bool:
        """Return whether a test's id leads to a file that holds it, and not to a whole project."""
        change, file = self._bench.change, file_of(test)
        is_file = file in change.now.files or file in change.start.files
        is_own = is_file and not self._bench.packs.is_manifest(file)
        return is_own and test not in self.final.exit_code_only

    def _in_scope(self, file: str) -> list[str]:
        if not self.scope or any(names.within(file, one) for one in self.scope):
            return [file]
        return [one for one in self.scope if names.within(one, file)]
