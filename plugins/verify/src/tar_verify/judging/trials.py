"""Undoes and breaks each piece of a change, and sees whether the tests notice."""

import asyncio
import time
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Literal

from tar_toolkit.runners import FAILING, PASSING, file_of
from tarloop import events

from ..pieces.model import Piece, Variant
from ..pieces.trees import parse
from ..settings import VerifySettings
from .bench import Bench
from .choosing import Chooser
from .results import Results, function_of

_ONCE_SETTLED = 4
"""How many variants are tried once more of them would not change the verdict."""
_SLOWER, _GRACE_S = 5, 10
Fate = Literal["caught", "survived", "broken", "unknown"]
"""`broken` is for a variant that does not build or load, which says nothing of the tests."""


@dataclass
class _Trial:
    """What is known of one variant."""

    passed: set[str] = field(default_factory=set)
    """The tests that did not notice it."""
    caught_by: set[str] = field(default_factory=set)
    is_broken: bool = False
    is_counted: bool = False


@dataclass(frozen=True)
class Standing:
    """What the trials showed of a piece."""

    state: Literal["pinned", "run", "survived", "untried"]
    survivor: Variant | None = None
    left_out: int = 0
    """How many of its variants were not tried."""


class Trials:
    """It may be asked again with more tests, and then runs only what is still open.

    Args:
        final: The content of the final files that variants change.
    """

    def __init__(self, bench: Bench, final: Mapping[str, bytes]) -> None:
        self._bench, self._final = bench, final
        settings = bench.settings(bench.change.first).section(VerifySettings)
        self.most, self.most_seconds = settings.mutants, settings.mutant_seconds
        self._trials: dict[Variant, _Trial] = {}
        self._confirmed: set[str] = set()
        self.unreliable: set[str] = set()
        """The tests that fail on the final files too, when they run without the others."""
        self._deadline, self._allowed, self._side_by_side = 0.0, 0, 1

    @property
    def tried(self) -> int:
        """How many variants were run."""
        return sum(trial.is_counted for trial in self._trials.values())

    @property
    def caught(self) -> int:
        """How many variants a test noticed."""
        return sum(bool(one.caught_by) for one in self._trials.values())

    def take(self, variant: Variant, results: Results, chooser: Chooser) -> None:
        """Take in a run of some tests on a variant."""
        trial, final = self._trials.setdefault(variant, _Trial()), chooser.final
        passing = chooser.coverage.passing - self.unreliable
        functions = set(map(function_of, passing))
        failed = [*results.having(*FAILING), *(results.running if results.timed_out else ())]
        known = (t for t in failed if t not in self.unreliable and t not in final.causes)
        trial.caught_by |= {t for t in known if "::" in t and function_of(t) in functions}
        if results.timed_out and not trial.caught_by:  # Its runner names only the file.
            trial.caught_by |= {t for t in passing if file_of(t) in results.running}
        # A step of a test script, such as a linter, has no say on what the tests notice.
        unloaded = (
            t for t in results.causes if "::" not in t and not self._bench.packs.is_manifest(t)
        )
        trial.is_broken |= results.crashed or any(unloaded)
        trial.is_broken |= bool(results.causes) and not any("::" in t for t in results.outcomes)
        trial.passed |= set(results.having(*PASSING, "xfailed")) - set(failed)
        if results.is_whole:
            self._confirmed |= trial.caught_by

    async def judge(
        self, pieces: Sequence[Piece], chooser: Chooser, is_shown: bool, is_settled: bool
    ) -> dict[Piece, Standing]:
        """Return the standing of each piece.

        Args:
            is_shown: Whether a test fails when the whole change is undone. If none does, one that
                fails without a single piece shows only that the others need it.
            is_settled: Whether the change is known to be untested, so that a few trials will do.
        """
        self._allowed = min(self.most, _ONCE_SETTLED) if is_settled else self.most
        self._side_by_side = max(1, await self._bench.at_once() // (len(pieces) or 1))
        self._deadline = time.monotonic() + self.most_seconds
        standings = await asyncio.gather(*(self._judge(one, chooser, is_shown) for one in pieces))
        return dict(zip(pieces, standings, strict=True))

    async def confirm(self, others: Set[str], chooser: Chooser, in_view: bool) -> bool:
        """Run the tests that noticed something on the final files. False if any fails there.

        Args:
            others: More tests that failed on another version, and are to be confirmed.
            in_view: Run them in a view, as they may have failed only for what one lacks.
        """
        caught = (sorted(trial.caught_by)[:1] for trial in self._trials.values())
        doubted = {test for some in caught for test in some} - self._confirmed
        if not (doubted := doubted | (others - self.unreliable)):
            return True
        functions = set(map(function_of, doubted))
        wanted = {test for test in chooser.coverage.passing if function_of(test) in functions}
        select, bench = chooser.selectors(wanted), self._bench
        run = bench.test(bench.change.final, select) if in_view else bench.test_final(select)
        results = await run
        passed = set(map(function_of, results.having("passed")))
        failed = (functions - passed) | {function_of(t) for t in wanted if t in results.causes}
        unreliable = {test for test in (*wanted, *doubted) if function_of(test) in failed}
        self._confirmed |= doubted - unreliable
        self.unreliable |= unreliable
        for trial in self._trials.values():
            trial.caught_by -= unreliable
        return not unreliable

    async def _judge(self, piece: Piece, chooser: Chooser, is_shown: bool) -> Standing:
        if not piece.undo:
            return Standing("run")
        # An exit code cannot tell a failed test from a mutant that does not build.
        is_opaque = chooser.coverage.reaching(piece) <= set(chooser.final.exit_code_only)
        mutants = [] if is_opaque else list(dict.fromkeys([*piece.parts, *piece.mutants]))
        fates: list[Fate] = []
        may_pin = is_shown and mutants and not piece.is_new
        if may_pin and await self._try(piece, piece.undo, chooser, is_thorough=False) == "caught":
            mutants, fates = piece.parts, ["caught"]
        for first in range(0, len(mutants), self._side_by_side):
            some = mutants[first : first + self._side_by_side]
            found = await asyncio.gather(*(self._try(piece, one, chooser) for one in some))
            if "survived" in found:
                return self._survived(some[found.index("survived")])
            fates += found
        if "caught" in fates:
            return Standing("pinned", left_out=fates.count("unknown"))
        match await self._try(piece, piece.undo, chooser):
            case "survived" if "unknown" not in fates:
                return self._survived(piece.undo)
            case "survived" | "unknown":
                return Standing("untried")
            case "broken" if piece.form == "parsed":  # The compiler needs it.
                return Standing("untried" if "unknown" in fates else "run")
        return Standing("pinned")

    def _survived(self, variant: Variant) -> Standing:
        self._allowed = min(self._allowed, max(self.tried, _ONCE_SETTLED))
        return Standing("survived", variant)

    async def _try(
        self, piece: Piece, variant: Variant, chooser: Chooser, is_thorough: bool = True
    ) -> Fate:
        """Run a sample of the tests that reach a variant and, if thorough, then all the others."""
        coverage, trial = chooser.coverage, self._trials.setdefault(variant, _Trial())
        places = variant.anchors or piece.lines.values()
        reaching = coverage.tests_at(piece.path, places) if variant.anchors else None
        tests = (reaching or coverage.reaching(piece)) & coverage.passing - self.unreliable
        direct = coverage.tests_at(piece.path, places, is_direct=True)
        near = coverage.users(piece.path, is_direct=True)
        useful = {test for one in self._trials.values() for test in one.caught_by}
        for is_sample in (True, False)[: 1 + is_thorough]:
            left = tests - trial.passed
            if trial.caught_by or trial.is_broken or not left:
                break
            if is_sample and trial.passed & tests:
                continue
            ranks = (left & useful, left & direct, left & near, left)
            if not await self._run(variant, chooser.sample(*ranks) if is_sample else left, chooser):
                return "unknown"
        if trial.caught_by:
            return "caught"
        if trial.is_broken:
            return "broken" if piece.form == "parsed" else "caught"
        return "survived" if tests <= trial.passed else "unknown"

    async def _run(self, variant: Variant, tests: Iterable[str], chooser: Chooser) -> bool:
        """False if the budget is spent, or the run gave no answer."""
        trial, files, wanted = self._trials[variant], variant.applied(self._final), set(tests)
        for path, data in files.items():
            if data is not None and not parse(path, data) and parse(path, self._final[path]):
                trial.is_broken = True
                return True
        async with self._bench.turn():
            is_spent = self.tried >= self._allowed
            if (is_spent and not trial.is_counted) or time.monotonic() > self._deadline:
                return False
            trial.is_counted = True
            progress = events.Progress(text=f"trying mutant {self.tried}")
            await self._bench.ctx.emit(progress)
            coverage, select = chooser.coverage, chooser.selectors(wanted, by_name=True)
            spent = chooser.final.seconds - coverage.total_seconds
            usual = max(spent, 1) + sum(map(coverage.seconds, wanted))
            limit = _SLOWER * usual + _GRACE_S
            results = await self._bench.test_with(files, select, limit, fail_fast=True)
            if select and not (results.problems or results.having(*PASSING, *FAILING)):
                # The tests are named after what changed, or the runner cannot find them by name.
                whole_files = chooser.selectors(set(map(file_of, wanted)), by_name=True)
                results = await self._bench.test_with(files, whole_files, limit, fail_fast=True)
        is_whole = chooser.final.is_whole and (not select or wanted >= coverage.passing)
        self.take(variant, results.as_whole() if is_whole else results, chooser)
        if trial.caught_by or trial.is_broken:
            return True
        if results.problems or not results.having(*PASSING, *FAILING):
            return False
        trial.passed |= wanted  # Some may have other names there, or fail only when apart.
        return True
