"""Judges by the tests: those of the start, run on the final code, and any new ones."""

import re
from collections.abc import Callable, Set
from dataclasses import replace

from tar_toolkit.languages import is_test_file
from tar_toolkit.runners import FAILING, PASSING, file_of
from tar_toolkit.text import count, some
from tarloop import in_thread

from . import hangs, names
from .baselines import Baselines, Measured
from .bench import Bench
from .change import Version
from .gaps import Gaps
from .judgement import Finding, Judgement
from .material import Material
from .reach import Reach
from .results import Results

_MOST_RERUN = 50
_GIT = re.compile(r"\bgit\b", re.I)


class Testing:
    """Args:
    fresh: A run of the selected tests on the workspace as it is now.
    """

    def __init__(self, bench: Bench, found: Judgement, fresh: Results | None) -> None:
        self._bench, self._change, self._found, self._fresh = bench, bench.change, found, fresh
        self._select = found.select
        self._known = bench.ctx.service(Baselines)
        self.before = Results()
        self._is_from_earlier = False
        """Whether `before` was kept from another run or command."""

    async def baseline(self, again: bool = False) -> Results:
        first = self._change.first
        if self._change.paths or self._change.strays:
            key = self._bench.key(first, "tests", self._select)
            known = None if again else self._known.get(key, Results)
            self.before = known or await self._bench.test(first, self._select)
            measured = self._bench.ctx.state(Measured).keys
            if not known and (self.before.running or not self.before.problems):
                self._known.put(key, self.before)
                measured.add(key)
            self._is_from_earlier = bool(known) and not (key in measured and self._bench.sees_all)
        return self.before

    def _may_be_stale(self, final: Results) -> bool:
        """Whether the baseline must run again before the final results are compared with it.

        Tests may depend on what no key holds, such as the date or a database. So a baseline from
        earlier may confirm that all is well, but never decides who is to blame or to thank.
        """
        before = self.before
        if before.circumstances not in ("", self._bench.circumstances):
            return True
        is_quiet = not any(run.having(*FAILING) or run.problems for run in (before, final))
        is_alike = before.outcomes.items() <= final.outcomes.items()
        return self._is_from_earlier and not (is_quiet and is_alike)

    async def judge(self, material: Material, may_run_in_place: bool) -> None:
        change, found = self._change, self._found
        found.review = sorted({*material.tests, *material.mixed, *change.strays})
        has_own_tests = bool(material.restored or change.strays)
        in_place = may_run_in_place and self._bench.can_run_in_place()
        if change.paths or change.strays:
            final = await self._final(in_place and not has_own_tests)
            if self._may_be_stale(final):
                await self.baseline(again=True)
        else:
            self.before = final = await self._unchanged(in_place)
        scope = f"only {some(self._select, 3)}" if self._select else "all"
        found.checks.append(f"tests, {scope}: {final.summary()}")
        self._failures(final)
        if found.failures:
            return
        original, gaps = final, Gaps(self._bench, found, material, self.before)
        if has_own_tests:
            restored = material.old_tests()
            same = restored.snapshot.files == change.start.files
            original = self.before if same else await self._bench.test(restored, self._select)
            found.checks.append(f"tests as they were at the start: {original.summary()}")
            gaps.weakened(original, final)
        await in_thread(lambda: gaps.judge(original, final))
        reach = Reach(self._bench, material, self.before, final)
        if not final.problems:
            await in_thread(lambda: reach.judge(found))
        found.fixed = await self._fixed(original, was_in_place=in_place and not has_own_tests)
        found.proven.add("tests")
        if material.restored and material.product and not found.doubts:
            found.fixed += await self._shown_by_new_tests(material, final, set(reach.hollow))
        reach.judge_assertions(found)
        if not found.doubts:
            gaps.exit_codes(final)

    async def _fixed(self, now: Results, was_in_place: bool) -> list[str]:
        before = self.before

        def hung(test: str) -> bool:
            is_open = before.outcomes.get(test, "not_run") == "not_run"
            return is_open and any(names.within(test, one) for one in before.running)

        fixed = [
            test
            for test in now.having("passed")
            if before.crashed or before.outcome_for(test) in FAILING or hung(test)
        ]
        causes = " ".join((*before.causes.values(), *before.problems))
        is_opaque = not set(fixed).isdisjoint(now.exit_code_only)
        if fixed and was_in_place and (is_opaque or _GIT.search(causes)):
            # The start ran in a view, and may have failed only for what that lacks.
            select = self._select if is_opaque else sorted(set(map(file_of, fixed)))
            alike = await self._bench.test(self._change.final, select)
            return [test for test in fixed if alike.outcomes.get(test) == "passed"]
        return fixed

    async def _final(self, in_place: bool) -> Results:
        where = None if in_place else self._change.final
        limit, patience = self._bench.ctx.settings.tool_timeout_s, hangs.patience(self.before)
        results = self._fresh or await self._bench.test(where, self._select, min(patience, limit))
        if results.timed_out and patience < limit and not await self._hung(where, results):
            results = await self._bench.test(where, self._select)
        if results.timed_out:
            return results
        if where and not (self._fresh or results.problems or results.having(*FAILING)):
            # Once these files are committed, they are the start of the next check.
            self._known.put(self._bench.key(where, "tests", self._select), results)
        return await self._rerun(where, results, self._is_new_failure)

    async def _hung(self, where: Version | None, results: Results) -> bool:
        """New or repaired tests may have used up the time before a quick one began."""
        before = self.before
        if not hangs.were_quick(results.running, before, self._change.paths):
            return False
        if all(before.outcomes.get(test) in PASSING for test in results.having(*PASSING)):
            return True
        return (await self._bench.test(where, results.running, hangs.patience(before))).timed_out

    async def _unchanged(self, may_run_in_place: bool) -> Results:
        final = self._change.final
        where = None if may_run_in_place else final
        results = self._fresh or await self._bench.test(where, self._select)
        results = await self._rerun(where, results, lambda test: True)
        if not (self._fresh or results.problems):
            self._known.put(self._bench.key(final, "tests", self._select), results)
        return results

    async def _rerun(
        self, where: Version | None, results: Results, matters: Callable[[str], bool]
    ) -> Results:
        """Tests that fail are tried alone, and then with the rest, on which they may depend."""
        failing = list(filter(matters, results.having(*FAILING)))
        if not 0 < len(failing) <= _MOST_RERUN or results.blocked:
            return results
        if any("::" not in test for test in failing):
            return results
        for select in (failing, self._select):
            again = await self._bench.test(where, select)
            if not (flaky := [test for test in failing if again.outcomes.get(test) in PASSING]):
                return results
        return replace(results.with_flaky(flaky), written=[*results.written, *again.written])

    def _is_new_failure(self, test: str) -> bool:
        before = self.before
        if self._select:
            return True
        if (outcome := before.outcome_for(test)) is not None:
            return outcome not in (*FAILING, "not_run")
        loaded = "::" not in test and any(names.within(file, test) for file in before.files)
        return loaded or (before.ran and not before.problems)

    def _failures(self, final: Results) -> None:
        found, failing = self._found, [] if final.blocked else final.having(*FAILING)
        found.failing = list(filter(self._is_new_failure, failing))
        found.still_failing = [t for t in failing if self.before.outcome_for(t) in FAILING]
        found.flaky = final.having("flaky")
        if found.failing:
            number = count(len(found.failing), "required test" if self._select else "test")
            text = f"{number} failed" + ("." if self._select else ", and did not at the start.")
            if not any("::" in test for test in found.failing):
                text = "Tests cannot be loaded."
            found.failures.append(Finding(text, final.explain(found.failing), "Fix the cause."))
        if hang := hangs.hang_in(final, self.before):
            found.failing += [test for test in final.running if "::" in test]
            found.failures.append(hang)
        if final.crashed and (self._select or (self.before.ran and not self.before.problems)):
            found.failures.append(Finding("The test run broke.", final.problems, "Fix the cause."))
        if older := sorted(set(failing).difference(found.failing)):
            progress = any(self.before.outcome_for(t) in FAILING for t in final.having("passed"))
            known = set(older) <= set(found.still_failing)
            when = "as at the start" if known else "perhaps at the start too"
            advice = "" if progress else "Fix these if they are your task, or else answer again."
            text = f"{count(len(older), 'test')} failed, {when}: {some(older, 3)}."
            found.doubts.append(Finding(text, final.explain(older), advice))

    async def _shown_by_new_tests(
        self, material: Material, final: Results, hollow: Set[str]
    ) -> list[str]:
        """The new and changed tests that fail on the code of the start.

        One that asserts nothing must fail itself, and not because its file cannot be loaded.
        """
        change = self._change
        files = sorted(final.files.intersection(material.restored))
        is_placed = all(names.is_code(file) and file in change.now.files for file in final.files)
        tests = (*material.tests, *material.mixed)
        # A new line in a makefile also fails on the old code, but is no test.
        if not is_placed and any(names.is_code(path) or is_test_file(path) for path in tests):
            files = self._select  # A command's results need not tell which file holds a test.
        elif not files:
            return []
        version = material.old_product()
        limit = self._bench.ctx.settings.tool_timeout_s
        then = await self._bench.test(version, files, min(limit, hangs.patience(final)))
        failed = (
            t for t in final.having("passed") if then.outcome_for(t) in FAILING or t in then.running
        )
        known = set(self._found.fixed)
        shown = [
            test
            for test in failed
            if test not in known
            if test in then.outcomes or not (test in self.before.outcomes or test in hollow)
        ]
        if not shown or files == self._select or final.files == set(files):
            return shown
        # They ran apart from the other tests, and may have failed for that alone.
        apart = await self._bench.test(change.final, files, min(limit, hangs.patience(final)))
        return [test for test in shown if apart.outcome_for(test) in PASSING]
