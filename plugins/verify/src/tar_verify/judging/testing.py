"""Judges by the tests: whether they pass, whether they were bent, and what they show."""

import asyncio
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tar_toolkit.languages import installed, language_of
from tar_toolkit.runners import FAILING, PASSING, Affected, Dependencies, Recording, file_of
from tar_toolkit.text import some
from tarloop import in_thread

from ..pieces.model import Piece
from ..pieces.splitting import Splitter
from ..settings import VerifySettings
from . import hangs, names
from .bench import Bench
from .choosing import Chooser
from .drivers import run_by_own_commands
from .evidence import Checked, Evidence, never_ran
from .failures import Failures
from .final_run import FinalRun
from .gaps import Gaps
from .judgement import Judgement
from .known_tests import KnownTests
from .material import Material
from .reach import Reach
from .results import SKIPPED, Results
from .trials import Standing, Trials
from .versions import Versions

_GIT = re.compile(r"\bgit\b", re.I)
_GRACE_S = 15


@dataclass
class _Comparison:
    """The final run beside those of the other versions."""

    chooser: Chooser
    material: Material
    product: list[Piece]
    others: list[Piece]
    original: Results | None = None
    """The tests of the start on the final product, if the tests have changed."""
    earlier: Results | None = None
    """The final tests on the product of the start, if that has changed."""


class Testing:
    """Args:
    fresh: A run of the selected tests on the workspace as it is now.
    only_affected: Run only the tests that the change can reach.
    """

    def __init__(
        self, bench: Bench, found: Judgement, fresh: Results | None, only_affected: bool
    ) -> None:
        self._bench, self._change, self._found = bench, bench.change, found
        self._fresh, self._only_affected = fresh, only_affected
        self._scope = found.select
        self._splitter = Splitter(bench.change, bench.packs)
        self._pieces: dict[tuple[str, ...], list[Piece]] = {}
        self._trials = Trials(bench, self._splitter.final)
        self._versions = Versions(bench, found.select)

    async def judge(self, checked: Checked, has_failed: Callable[[], bool]) -> Material:
        """Add to the judgement all that tests can tell. Return the change's files by their part.

        Args:
            has_failed: Whether the checkers have failed the change, so that no mutant is needed.
        """
        try:
            return await self._judge(checked, has_failed)
        finally:
            await self._versions.close()

    async def _judge(self, checked: Checked, has_failed: Callable[[], bool]) -> Material:
        bench, change, found = self._bench, self._change, self._found
        known = await bench.ctx.service(Dependencies).affected(change.now, change.start)
        is_narrowed = self._narrow(known)
        is_source = all(language_of(p) and not names.is_named_for_tests(p) for p in change.paths)
        if is_source and not change.strays:
            self._versions.lay_over_final(change.first, change.paths)
        run = FinalRun(bench, self._versions, self._scope, known)
        failures = Failures(bench, found, self._versions, run, self._scope)
        if is_narrowed and not self._scope:
            final = Results(is_whole=True, recording=_nothing_ran())
        else:
            final = self._reused(run) or await run.run(failures.are_certain, self._prepare)
        if not found.failures:
            final = await failures.judge(final)
        self._describe(final, known, is_narrowed)
        if found.failures:
            material = await in_thread(lambda: self._material(Chooser(bench, final, self._scope)))
            found.review = await in_thread(material.to_review)
            return material
        self._versions.keep(change.final, final)
        compared = await self._compare(final, self._scope)
        material = compared.material
        found.review = await in_thread(material.to_review)
        gaps = Gaps(bench, found, material, compared.chooser)
        found.needs_tests = bool(compared.product or compared.others)
        needs_run = found.needs_tests or bool(material.restored) or not change.paths
        is_complete = gaps.judge_run(failures.start, needs_run and not is_narrowed)
        await gaps.judge(compared.original, compared.earlier)
        if not final.problems:
            await in_thread(lambda: Reach(bench, material, compared.original, final).judge(found))
        if is_complete and not has_failed():
            await self._evidence(compared, checked)
        found.proven.add("tests")
        return material

    def _narrow(self, known: Affected) -> bool:
        """Limit the scope to the affected tests, if that was asked for and is known."""
        if not self._only_affected or known.everything or self._found.select:
            return False
        self._scope, self._found.left_out = known.select, known.left_out
        self._versions = Versions(self._bench, known.select)
        return True

    def _reused(self, run: FinalRun) -> Results | None:
        """The model's own run stands, if it recorded all that has changed."""
        fresh = self._fresh
        if not fresh or self._scope != self._found.select or not run.watch.files <= fresh.watched:
            return None
        return fresh.as_whole() if fresh.recording or not self._change.paths else None

    def _describe(self, final: Results, known: Affected, is_narrowed: bool) -> None:
        found, scope = self._found, "all"
        if found.failures and not final.is_whole:
            scope = "stopped at the first failures"
        elif found.select:
            scope = f"only {some(found.select, 3)}"
        elif is_narrowed:
            scope = f"only the affected ({known.left_out:,} left out)"
        elif self._only_affected:
            scope = f"all, since {known.everything}"
        found.checks.insert(0, f"tests, {scope}: {final.summary()}")
        timed = final.recording.seconds if final.recording else {}
        found.has_tests, found.is_whole = bool(final.outcomes), final.is_whole
        found.slowest = dict(sorted(timed.items(), key=lambda pair: -pair[1])[:3])

    async def _prepare(self, first: Results, select: list[str]) -> bool:
        """Start on the other versions and the mutants, from the tests that ran first."""
        if not (first.causes or first.problems) and first.having(*PASSING):
            compared = await self._compare(first, select, is_early=True)
            await self._standings(compared)
        return False

    def _material(self, chooser: Chooser) -> Material:
        change, packs = self._change, self._bench.packs
        settings = self._bench.settings(change.first)
        drivers = run_by_own_commands(settings, change.before)
        section = settings.section(VerifySettings)
        tests = KnownTests(change, packs, section, chooser.final.outcomes, drivers)
        return Material(change, packs, tests, chooser.coverage.readers)

    def _split(self, chooser: Chooser) -> _Comparison:
        material = self._material(chooser)
        built = set(chooser.final.written)  # The tests' own build makes them anew.
        paths = tuple(path for path in material.to_exercise() if path not in built)
        if paths not in self._pieces:
            self._pieces[paths] = self._splitter.pieces_of(paths)
        product = [piece for piece in self._pieces[paths] if piece.path in material.product]
        others = [piece for piece in self._pieces[paths] if piece not in product]
        return _Comparison(chooser, material, product, others)

    async def _compare(
        self, final: Results, scope: Sequence[str], is_early: bool = False
    ) -> _Comparison:
        compared = await in_thread(lambda: self._split(Chooser(self._bench, final, scope)))
        if final.outcomes or compared.material.restored:
            compared.original, compared.earlier = await asyncio.gather(
                self._original(compared, is_early), self._earlier(compared)
            )
        return compared

    async def _original(self, compared: _Comparison, is_early: bool) -> Results | None:
        """The changed tests run as they were, and so do those that use another restored file."""
        chooser, material, change = compared.chooser, compared.material, self._change
        if not (material.restored or change.strays):
            return None
        coverage, version = chooser.coverage, material.old_tests()
        needed: set[str] = set()
        needs_all = bool(change.strays) or chooser.is_quick()
        for path in material.restored:
            if material.holds_tests(path):
                needed |= {path, *coverage.users(path, is_direct=True)}
            elif names.steers_runner(path) or path not in change.now.files:
                needs_all = True
            elif coverage.measures(path):
                needed |= coverage.users(path) | (coverage.readers(path) or set())
            elif (readers := coverage.readers(path)) is None or self._bench.packs.is_manifest(path):
                needs_all = True
            else:
                needed |= readers | coverage.partial
        if needs_all:
            limit = self._limit(compared)
            return None if is_early else await self._versions.test(version, self._scope, limit)
        if not self._versions.has_run(version):
            needed.update(chooser.sample(self._reaching(compared, is_direct=True)))
        needed = {one for one in needed if file_of(one) in version.snapshot.files}
        if not needed:
            return Results()
        return await self._versions.test(version, chooser.selectors(needed), self._limit(compared))

    def _limit(self, compared: _Comparison) -> float:
        """A test that fails may leave a server open, and its runner would wait for that."""
        patience = hangs.FACTOR * compared.chooser.final.seconds + _GRACE_S
        return min(self._bench.ctx.settings.tool_timeout_s, patience)

    async def _earlier(self, compared: _Comparison) -> Results | None:
        """The tests that reach the change run without it: the changed and skipped, and a sample."""
        chooser, material = compared.chooser, compared.material
        final, version = chooser.final, material.old_product()
        if not (compared.product or material.changes_dependencies):
            return None
        kept = self._versions.kept(version)
        if kept and not final.causes and kept.outcomes.items() <= final.outcomes.items():
            return kept
        reaching = self._reaching(compared) if compared.product else set(final.outcomes)
        direct = self._reaching(compared, is_direct=True)
        skipped = set(final.having(*SKIPPED))
        needed = {t for t in reaching if t in skipped}
        needed |= {t for t in direct or reaching if file_of(t) in material.restored}
        if chooser.is_quick() or not reaching:
            needed = set(final.outcomes) if chooser.is_quick() else skipped
        elif not self._versions.has_run(version):
            needed.update(chooser.sample(direct, reaching))
        if not needed:
            return await self._versions.so_far(version) if self._versions.has_run(version) else None
        if not material.changes_dependencies and all(map(language_of, material.product)):
            self._versions.lay_over_final(version, material.product)
        return await self._versions.test(version, chooser.selectors(needed), self._limit(compared))

    def _reaching(self, compared: _Comparison, is_direct: bool = False) -> set[str]:
        coverage = compared.chooser.coverage
        return set[str]().union(*(coverage.reaching(one, is_direct) for one in compared.product))

    def _shown_by(self, compared: _Comparison) -> list[str]:
        """The passing tests that ran the change, and fail without it.

        If a changed file cannot be loaded there, that speaks only for its new tests.
        """
        earlier, original, coverage = compared.earlier, compared.original, compared.chooser.coverage
        if earlier is None or (compared.product and not any(p.undo for p in compared.product)):
            return []  # A mere rename repairs nothing.
        ran: set[str] = set()
        for piece in compared.product:
            ran |= coverage.reaching(piece, is_direct=True) or coverage.reaching(piece)

        def fails(test: str) -> bool:
            if compared.product and test not in ran:
                return False
            if test in earlier.outcomes and earlier.outcomes[test] != "not_run":
                return earlier.outcomes[test] in FAILING
            if any(names.within(test, one) for one in earlier.running):
                return True
            is_old = original and test in original.outcomes
            if is_old and file_of(test) in compared.material.restored:
                return False
            return earlier.crashed or earlier.outcome_for(test) in FAILING

        passed = compared.chooser.final.having("passed")
        bent = original.causes if original else ()
        return [
            t for t in passed if fails(t) and t not in self._trials.unreliable and t not in bent
        ]

    async def _standings(self, compared: _Comparison) -> dict[Piece, Standing]:
        chooser, earlier, coverage = compared.chooser, compared.earlier, compared.chooser.coverage
        shown = self._shown_by(compared)
        if not coverage.partial.isdisjoint(shown):
            unrun = (one for one in compared.product if not coverage.reaching(one, is_direct=True))
            coverage.doubt(one.path for one in unrun if not coverage.users(one.path))
        pieces = [one for one in compared.product if not never_ran(one, coverage)]
        undos = [one.undo for one in compared.product if one.undo]
        start = self._change.start.files
        is_alike = all(one.form == "parsed" or one.path in start for one in compared.product)
        if earlier and len(undos) == 1 and is_alike and not compared.material.changes_dependencies:
            self._trials.take(undos[0], earlier, chooser)  # It is the whole change.
        is_shown = bool(shown or (earlier and (earlier.causes or earlier.crashed)))
        is_settled = len(pieces) < len(compared.product)
        return await self._trials.judge(pieces, chooser, is_shown, is_settled)

    async def _evidence(self, compared: _Comparison, checked: Checked) -> None:
        found, trials, earlier = self._found, self._trials, compared.earlier or Results()
        for _ in range(3):
            standings, shown = await self._standings(compared), self._shown_by(compared)
            # The start ran in a view, and may have failed only for what that lacks.
            causes = " ".join((*earlier.causes.values(), *earlier.problems))
            is_opaque = not set(shown).isdisjoint(earlier.exit_code_only)
            in_view = bool(shown and (is_opaque or _GIT.search(causes)))
            doubted = set(shown) if in_view or not earlier.is_whole else set()
            if await trials.confirm(doubted, compared.chooser, in_view):
                break
        else:
            standings = {piece: Standing("untried") for piece in standings}
        found.fixed = self._shown_by(compared)
        if found.fixed:  # Then the model has evidently been at work on the failing tests.
            found.doubts = [
                replace(one, advice="") if one.kind == "still-failing" else one
                for one in found.doubts
            ]
        evidence = Evidence(self._change, found, compared.chooser.coverage)
        await evidence.judge(compared.product, compared.others, standings, trials, checked)
        evidence.judge_unstarted(compared.chooser.final)
        if compared.chooser.final.sandbox_skips:  # The tests may be there, and only need a grant.
            found.doubts = [
                replace(d, advice="") if d.kind == "untested" else d for d in found.doubts
            ]
        if excluded := sorted(self._splitter.excluded):
            found.checks.append(f"excluded from coverage: {some(excluded, 3)}")


def _nothing_ran() -> Recording:
    return Recording(languages={pack.name for pack in installed()})
