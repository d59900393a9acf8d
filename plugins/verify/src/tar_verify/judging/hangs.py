"""Tells tests that hang from tests that are slow, by how long an earlier run took."""

import math
from collections.abc import Collection, Sequence

from tar_toolkit.runners import FAILING, file_of
from tar_toolkit.text import some

from . import names
from .judgement import Finding
from .results import SKIPPED, Results

FACTOR, GRACE_S = 10, 60


def patience(earlier: Results) -> float:
    """How long the same tests may take. Endless unless they all ran, and were timed."""
    whole = earlier.outcomes and earlier.seconds and not earlier.problems
    loaded = all("::" in test for test in earlier.having(*FAILING))
    return FACTOR * earlier.seconds + GRACE_S if whole and loaded else math.inf


def were_quick(running: Sequence[str], earlier: Results, changed: Collection[str]) -> bool:
    """Whether these tests or files passed as they are. A fix may let any other run for long."""

    def passed(one: str) -> bool:
        outcomes = {how for test, how in earlier.outcomes.items() if names.within(test, one)}
        return outcomes.difference(SKIPPED) == {"passed"} and file_of(one) not in changed

    return bool(running) and all(map(passed, running))


def hang_in(now: Results, earlier: Results) -> Finding | None:
    if now.timed_out and patience(earlier) < math.inf and now.seconds > FACTOR * earlier.seconds:
        where = f" in {some(now.running, 3)}" if now.running else ""
        times = f"Stopped after {now.seconds:.0f} s. At the start all took {earlier.seconds:.1f} s."
        return Finding(f"The tests hang{where}.", [times], "Fix the cause.")
    return None
