"""`only`: the tests that failed, or that the changes can reach. In doubt, all of them."""

from dataclasses import dataclass, field

from tar_toolkit.runners import Affected, Suite, file_of, selectors
from tar_toolkit.text import count
from tar_toolkit.workspace import Tree
from tarloop import Context

from .history import History


@dataclass(frozen=True)
class Choice:
    select: list[str]
    """Empty for all tests, unless `is_nothing`."""
    notes: list[str] = field(default_factory=list)
    is_narrowed: bool = False
    is_nothing: bool = False
    left_out: int = 0


def affected_tests(affected: Affected, select: list[str]) -> Choice:
    """Of the selected tests, those that the changes reach."""
    if affected.everything:
        return _all(select, "affected", affected.everything)
    chosen, left_out = _overlap(affected.select, select), affected.left_out
    if select:
        wanted, running = set(select), set(chosen)
        holders = (selectors(test) for test in affected.seconds)
        left_out = sum(not wanted.isdisjoint(own) and running.isdisjoint(own) for own in holders)
    rest = f"{count(left_out, 'test')} left out"
    if chosen:
        note = f"Only the tests that the changes reach or that failed ran: {rest}."
        return Choice(chosen, [f"{note} Run all before you finish."], True, left_out=left_out)
    note = f"No change since the tests last ran reaches any of them, so none ran: {rest}."
    return Choice([], [note], True, is_nothing=True, left_out=left_out)


def failed_tests(
    ctx: Context, history: History, suites: list[Suite], tree: Tree, select: list[str]
) -> Choice:
    """Of the selected tests, those that failed or did not get to run when last tried."""
    if not history.memory.tests:
        return _all(select, "failed", "no earlier run is known")
    if history.memory.broken:
        return _all(select, "failed", "the last run broke off")
    failing, test_files = [], {file for suite in suites for file in suite.files}
    for test in history.failing():
        path = file_of(test)
        is_helper = path == test and path in tree.files and path not in test_files
        if is_helper or path.startswith(("/", "..")):
            return _all(select, "failed", f"any test may depend on {path}")
        if (ctx.workspace / path).exists():
            failing.append(test)
    if not (chosen := _overlap(failing, select)):
        return _all(select, "failed", "none is failing")
    return Choice(chosen, ["Only the tests that last failed ran. Run all before you finish."], True)


def _all(select: list[str], only: str, reason: str) -> Choice:
    return Choice(select, [f"Not narrowed to {only} tests, since {reason}."])


def _overlap(tests: list[str], select: list[str]) -> list[str]:
    """What both lists select, with nothing twice."""
    ours, theirs = set(tests), set(select)
    if select:
        ours = {test for test in tests if not theirs.isdisjoint(selectors(test))} | {
            selector for selector in select if not ours.isdisjoint(selectors(selector))
        }
    return sorted(test for test in ours if ours.isdisjoint(selectors(test)[1:]))
