"""Decides whether the tests exercise the change: whether they run it, and notice it."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from itertools import groupby

from tar_toolkit.languages import language_of
from tar_toolkit.runners import file_of
from tar_toolkit.text import count, some

from ..pieces.model import Piece, quoted
from .change import Change
from .coverage import Coverage
from .judgement import Finding, Judgement, Mark
from .results import Results
from .trials import Standing, Trials

Checked = Callable[[Sequence[str]], Awaitable[set[str]]]
"""Gives those of some files that a passing check of the project's reads."""


def never_ran(piece: Piece, coverage: Coverage) -> list[int]:
    """Return the lines of a piece that no passing test is known to have run or read."""
    if piece.form == "data" or not coverage.measures(piece.path):
        return [] if coverage.reaching(piece) & coverage.passing else list(piece.lines)
    if piece.form == "unparsed":  # Without a tree, only a line of code can be said not to run.
        is_gone = piece.is_deletion and piece.undo and not piece.undo.splices[0].end
        if is_gone:
            return []
    return [line for line, place in piece.lines.items() if not coverage.ran(piece.path, place)]


class Evidence:
    """Puts what the recording and the trials showed into findings, and marks each changed line."""

    def __init__(self, change: Change, found: Judgement, coverage: Coverage) -> None:
        self._change, self._found, self._coverage = change, found, coverage

    async def judge(
        self,
        product: Sequence[Piece],
        others: Sequence[Piece],
        standings: Mapping[Piece, Standing],
        trials: Trials,
        checked: Checked,
    ) -> None:
        """Args:
        others: The pieces of files outside the product. They need only be run or read.
        standings: Of the product's pieces that ran in full.
        """
        coverage, missed = self._coverage, dict[Piece, list[int]]()
        for piece in product:
            missed[piece] = never_ran(piece, coverage)
        for piece in others:
            is_known = coverage.measures(piece.path) or coverage.readers(piece.path)
            missed[piece] = never_ran(piece, coverage) if is_known else list(piece.lines)
        survivors = {p: one.survivor for p, one in standings.items() if one.survivor}
        # What no pack runs may be left to a check of the project's, as a Dockerfile to its linter.
        doubted = (piece for piece in missed if missed[piece] or piece in survivors)
        unread = (p.path for p in doubted if p.form != "parsed" and not coverage.readers(p.path))
        read = await checked(list(dict.fromkeys(unread)))
        for piece, lines in missed.items():
            state = standings[piece].state if piece in standings else "run"
            is_unseen = not coverage.measures(piece.path) and not coverage.readers(piece.path)
            if state in ("survived", "untried") and is_unseen:
                self._mark(piece, piece.lines, "unknown")
            else:
                self._mark(piece, piece.lines, "pinned" if state == "pinned" else "run")
            self._mark(piece, lines, "run" if piece.path in read else "never_run")
        self._never_run({p: lines for p, lines in missed.items() if lines and p.path not in read})
        self._unnoticed([piece for piece in survivors if piece.path not in read], standings)
        self._untried(standings, trials)

    def judge_unstarted(self, final: Results) -> None:
        """Code that never ran is not merely untested while some tests cannot even start."""
        found = self._found
        unstarted = [test for test in final.having("error") if test in found.still_failing]
        unrun = [path for path, marks in found.lines.items() if "never_run" in marks.values()]
        if unstarted and (unrun := [path for path in unrun if language_of(path)]):
            text = f"Tests that cannot start may cover {some(unrun, 3)}: {some(unstarted, 3)}."
            ways = "Give them what they lack. If that is a package, `dep install` can add it."
            found.doubts.append(Finding(text, [ways], kind="not-run"))

    def _mark(self, piece: Piece, lines: Iterable[int], mark: Mark) -> None:
        """Of two pieces on one line, the one with less evidence marks it."""
        marks, order = self._found.lines.setdefault(piece.path, {}), list(_WEAKEST_FIRST)
        for line in lines:
            marks[line] = min(mark, marks.get(line, mark), key=order.index)

    def _never_run(self, missed: Mapping[Piece, list[int]]) -> None:
        code, files = defaultdict[str, set[int]](set), dict[str, None]()
        removed = {(p.path, p.line) for p in missed if p.is_deletion}
        for piece, lines in missed.items():
            if piece.form == "parsed" or self._coverage.measures(piece.path):
                code[piece.path].update(lines)
            else:
                files[piece.path] = None
        places, evidence = [], []
        for path, numbers in code.items():
            source = self._change.new(path).split("\n")
            for first, last in _ranges(numbers):
                places.append(place := f"{path}:{first}" + f"-{last}" * (last > first))
                text = quoted("\n".join(source[first - 1 : last]).encode(errors="replace"))
                what = "code was removed beside " * ((path, first) in removed)
                evidence.append(f"{place}: {what}{text}")
        if places:
            advice = "Add a test that runs these lines, and asserts on what they do."
            text = f"No test runs {some(places, 3)}."
            self._found.doubts.append(Finding(text, evidence, advice, "untested"))
        if files:
            text = f"No test or check is seen to read {some(files, 3)}."
            ways = "Add a test that needs the change, or list a check under [verify] checks."
            self._found.doubts.append(Finding(text, [ways], kind="untested"))

    def _unnoticed(self, pieces: Sequence[Piece], standings: Mapping[Piece, Standing]) -> None:
        survivors = [(piece, one) for piece in pieces if (one := standings[piece].survivor)]
        self._found.survivors = [
            {"path": piece.path, "line": one.line, "change": one.description}
            for piece, one in survivors
        ]
        if survivors:
            places = dict.fromkeys(f"{piece.path}:{one.line}" for piece, one in survivors)
            text = f"No test notices a change at {some(places, 3)}."
            evidence = [
                f"{piece.path}:{one.line}: the tests also pass {one.description}"
                for piece, one in survivors
            ]
            near = {t for p, _ in survivors for t in self._coverage.reaching(p, is_direct=True)}
            files = sorted({file_of(test) for test in near if language_of(file_of(test))})
            where = f", such as in {some(files, 2)}" * bool(files)
            advice = f"Add a test or an assertion that tells the two versions apart{where}."
            self._found.doubts.append(Finding(text, evidence, advice, "untested"))

    def _untried(self, standings: Mapping[Piece, Standing], trials: Trials) -> None:
        found = self._found
        untried = [piece for piece, one in standings.items() if one.state == "untried"]
        left_out = len(untried) + sum(one.left_out for one in standings.values())
        # One that does not build counts for nothing, and nor does the undoing of a refactor.
        tried = trials.caught + sum(bool(one.survivor) for one in standings.values())
        found.mutants = {"tried": tried, "caught": trials.caught, "left_out": left_out}
        if untried and "untested" not in found.kinds:
            places = some((f"{piece.path}:{piece.line}" for piece in untried), 3)
            budget = f"{count(trials.most, 'mutant')} or {trials.most_seconds:g} s"
            ways = f"The budget is {budget}. Raise mutants or mutant_seconds under [verify]."
            text = f"It was not tried whether tests notice {places}."
            found.doubts.append(Finding(text, [ways], kind="untested"))


_WEAKEST_FIRST: tuple[Mark, ...] = ("never_run", "unknown", "run", "pinned")


def _ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    runs = groupby(enumerate(sorted(numbers)), lambda pair: pair[1] - pair[0])
    return [(run[0][1], run[-1][1]) for run in (list(pairs) for _, pairs in runs)]
