"""What our own checkers say of the changed lines, where the project has chosen none."""

from collections.abc import Sequence, Set
from contextlib import suppress

from tar_toolkit.checking import Check, Checkers, Scope
from tar_toolkit.languages import Language, is_test_file, language_of
from tarloop import TarloopError

from ..bench import Bench
from .reports import Outcome, as_advice

MOST_FILES = 20
"""For more, a checker may go through the whole project."""


async def advise(bench: Bench, pack: Language, chosen: Set[Check]) -> Outcome:
    """It never fails a change or raises a doubt, also if the checkers cannot run."""
    change, outcome = bench.change, Outcome()
    checkers: Checkers = pack.load("checkers")
    paths = [p for p in change.paths if language_of(p) is pack and not is_test_file(p)]
    # It is not worth a copy of the workspace, so a file counts only if it is there as judged.
    paths = [p for p in paths if change.now.files.get(p, "") == change.seen.files.get(p)]
    if not paths or not (kinds := checkers.advises(chosen)):
        return outcome
    if len(paths) > MOST_FILES:
        paths = paths[:MOST_FILES]
        outcome.left_out.append((f"on {MOST_FILES} files only", "advice"))
    with suppress(TarloopError):
        report = await (await Scope.of(bench.ctx, paths)).check(kinds, [pack])
        names = {row.check: row.checker for row in report.checks}
        found = list(filter(checkers.is_worth_advice, report.diagnostics))
        old = _old_lines(bench, change.paths) if found else set()
        for one in sorted(found, key=lambda one: (one.path, one.line)):
            if one.path in paths and one.source not in old:
                outcome.advisories += as_advice([one], names.get(one.check, one.check))
    return outcome


def _old_lines(bench: Bench, paths: Sequence[str]) -> set[str]:
    """A line that was in any of the changed files has at most moved."""
    sources = filter(language_of, paths)
    return {line.strip() for path in sources for line in bench.change.old(path).split("\n")}
