"""Tells the tests that the change broke from those that are flaky or failed before."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from tar_toolkit.runners import FAILING, PASSING
from tar_toolkit.text import count, some

from . import hangs, names
from .bench import Bench
from .choosing import Chooser
from .final_run import FinalRun
from .judgement import Finding, Judgement
from .results import Results
from .versions import Versions

_MOST_RERUN = 50


class Failures:
    """The start runs only the tests that fail now, unless that leaves the blame open."""

    def __init__(
        self, bench: Bench, found: Judgement, versions: Versions, run: FinalRun, scope: list[str]
    ) -> None:
        self._bench, self._change, self._found = bench, bench.change, found
        self._versions, self._run, self._scope = versions, run, scope
        self.start = Results()
        """What is known of the start."""

    async def are_certain(self, first: Results, select: list[str]) -> bool:
        """Return whether a run of a few tests shows a failure that the whole suite would too.

        It must fail again, and pass on the start when run in the same way.
        """
        if first.blocked or not (failing := first.having(*FAILING)[:_MOST_RERUN]):
            return False
        chooser = Chooser(self._bench, first, select)
        again = chooser.selectors(failing) if all("::" in t for t in failing) else select
        now, start = await asyncio.gather(
            self._bench.test_final(again), self._versions.test(self._change.first, again)
        )
        passed = start.having("passed")
        broken = [
            test
            for test in failing
            if now.outcomes.get(test) in FAILING and test not in start.causes
            if any(names.within(one, test) for one in passed)
            or ("::" not in test and passed and not (start.causes or start.problems))
        ]
        if broken:
            self.start = start
            self._fail(first, broken)
        return bool(broken)

    async def judge(self, final: Results) -> Results:
        """Note the failures and doubts. Return the results, with the flaky tests marked."""
        change = self._change
        failing = [] if final.blocked else final.having(*FAILING)
        if not (change.paths or change.strays):
            self.start = final = await self._rerun(final, failing)
        elif failing or (final.problems and not final.timed_out):
            final, self.start = await asyncio.gather(
                self._rerun(final, failing), self._on_start(final, failing)
            )
        self._note(final)
        return final

    async def _on_start(self, final: Results, failing: Sequence[str]) -> Results:
        first, select = self._change.first, self._scope
        if failing and not final.problems and all("::" in test for test in failing):
            select = Chooser(self._bench, final, self._scope).selectors(failing)
        start = await self._versions.test(first, select)
        # One that fails there in another way may fail only for want of the tests before it.
        differs = any(_cause(start, t) not in ("", _cause(final, t)) for t in failing)
        return await self._versions.test(first, self._scope) if differs or start.problems else start

    async def _rerun(self, results: Results, failing: Sequence[str]) -> Results:
        """Tests that fail are tried alone, and then with the rest, on which they may depend."""
        if not 0 < len(failing) <= _MOST_RERUN or any("::" not in test for test in failing):
            return results
        for select in (failing, self._scope):
            again = await self._bench.test_final(select)
            if not (passed := [test for test in failing if again.outcomes.get(test) in PASSING]):
                return results
        # These ran with no recorder. One that fails whenever there is one is not flaky.
        watched = await self._run.recorded(passed, is_aside=True) if results.recording else again
        once_more = await self._bench.test_final(passed) if watched.causes else watched
        disturbed = {test for test in watched.causes if once_more.outcomes.get(test) == "passed"}
        outcomes = {test: "passed" if test in disturbed else "flaky" for test in passed}
        written = [*results.written, *again.written]
        return replace(results, outcomes=results.outcomes | outcomes, written=written)

    def _is_new(self, test: str) -> bool:
        start = self.start
        if self._found.select:
            return True
        if (outcome := start.outcome_for(test)) is not None:
            return outcome not in (*FAILING, "not_run")
        loaded = "::" not in test and any(names.within(file, test) for file in start.files)
        return loaded or (start.ran and not start.problems)

    def _fail(self, final: Results, failing: list[str]) -> None:
        found = self._found
        number = count(len(failing), "required test" if found.select else "test")
        text = f"{number} failed" + ("." if found.select else ", and did not at the start.")
        if not any("::" in test for test in failing):
            is_step = all(map(self._bench.packs.is_manifest, failing))
            text = "A step of the test script failed." if is_step else "Tests cannot be loaded."
        found.failing = failing
        found.failures.append(Finding(text, final.explain(failing), "Fix the cause."))

    def _note(self, final: Results) -> None:
        found, start = self._found, self.start
        failing = [] if final.blocked else final.having(*FAILING)
        found.still_failing = [test for test in failing if start.outcome_for(test) in FAILING]
        found.flaky = final.having("flaky")
        if new := list(filter(self._is_new, failing)):
            self._fail(final, new)
        if hang := hangs.hang_in(final, self._run.start):
            found.failing += [test for test in final.running if "::" in test]
            found.failures.append(hang)
        if final.crashed and (found.select or (start.ran and not start.problems)):
            found.failures.append(Finding("The test run broke.", final.problems, "Fix the cause."))
        if older := sorted(set(failing).difference(found.failing)):
            known = set(older) <= set(found.still_failing)
            when = "as at the start" if known else "perhaps at the start too"
            text = f"{count(len(older), 'test')} failed, {when}: {some(older, 3)}."
            advice = "Fix these if they are your task, or else answer again."
            found.doubts.append(Finding(text, final.explain(older), advice, "still-failing"))


def _cause(results: Results, test: str) -> str:
    """Why a test failed, without the place, which moves with any edit above it."""
    return results.causes.get(test, "").partition(": ")[2][:200]
