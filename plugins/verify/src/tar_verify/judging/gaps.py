"""What runs of the tests leave unproven, although nothing newly fails."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from re import IGNORECASE, search

from tar_toolkit.languages import language_of
from tar_toolkit.runners import FAILING, PASSING, file_of
from tar_toolkit.text import some
from tarloop import in_thread

from ..settings import Kind
from . import names
from .bench import Bench
from .choosing import Chooser
from .judgement import Finding, Judgement
from .material import Material
from .results import SKIPPED, Results, function_of

_RESTORE = "Make the tests pass as they were. If they had to change, say why in your answer."


class Gaps:
    """Adds its doubts to a judgement."""

    def __init__(
        self,
        bench: Bench,
        found: Judgement,
        material: Material,
        chooser: Chooser,
    ) -> None:
        self._bench, self._change, self._packs = bench, bench.change, bench.packs
        self._found, self._material = found, material
        self._chooser, self._final = chooser, chooser.final

    def judge_run(self, start: Results, needs_tests: bool) -> bool:
        """Note what kept the final run from being whole. Return whether it can serve as evidence.

        Args:
            start: What is known of the start.
            needs_tests: Whether it is a doubt if no test ran.
        """
        found, final = self._found, self._final
        self._sandbox_skips(final)
        if final.problems or final.blocked:
            is_old = start.problems or final.blocked or not start.outcomes
            advice = "" if is_old else "They all ran at the start."
            found.doubts.append(Finding("The tests did not all run.", final.problems, advice))
            return False
        if not (ran := final.having(*PASSING, *FAILING)) and needs_tests:
            found.doubts.append(Finding("No test ran."))
            return False
        idle = [one for one in found.select if not any(names.within(test, one) for test in ran)]
        self._doubt("not-run", "No test ran for", idle)
        return True

    async def judge(self, original: Results | None, earlier: Results | None) -> None:
        """Compare the final run with the others.

        Args:
            original: The tests of the start on the final product, if they differ from the final.
            earlier: The final tests on the product of the start, if that differs.
        """
        found, change, final = self._found, self._change, self._final
        if original:
            await self._weakened(original)
        if earlier and not (final.problems or final.blocked):
            advice = "Every test that ran at the start must run now."
            lost = self._missing(earlier)
            self._doubt("tests-changed", "Tests of the start no longer run", lost, advice)
        if flaky := sorted({*found.flaky, *(original.having("flaky") if original else ())}):
            found.call_flaky(flaky)
        if self._tampered(Results(), final, original):
            start = await self._bench.test(change.first, self._chooser.scope)
            written = self._tampered(start, final, original)
            self._doubt("tests-changed", "The tests wrote files as they ran", written)
        aware = [
            path
            for path in filter(language_of, self._material.product)
            if self._references(path, change.new(path)) > self._references(path, change.old(path))
        ]
        advice = "It must act alike in and out of tests."
        self._doubt("tests-changed", "Source now refers to the test runner", aware, advice)

    def _doubt(self, kind: Kind, text: str, items: Sequence[str], advice: str = "") -> None:
        if items:
            self._found.doubts.append(Finding(f"{text}: {some(items, 3)}.", (), advice, kind))

    def _sandbox_skips(self, results: Results) -> None:
        if skips := results.sandbox_skips:
            grants = list(dict.fromkeys(skips.values()))
            text = f"Skipped because of the sandbox: {some(list(skips), 3)}. {grants[0]}"
            self._found.doubts.append(Finding(text, grants[1:]))

    async def _weakened(self, original: Results) -> None:
        """Note what the changes outside the product hide."""
        final, restored = self._final, set(self._material.restored)
        if not final.sandbox_skips:
            self._sandbox_skips(original)
        failing = [t for t in original.having(*FAILING) if final.outcome_for(t) not in FAILING]
        if failing := await self._not_for_the_view(original, failing):
            had = [t for t in original.outcomes if "::" in t]
            has = [t for t in final.having(*PASSING) if file_of(t) in original.files]
            await self._rests_on_changes(original.explain(failing), failing, len(has) < len(had))
        elif original.problems and not final.problems:
            await self._rests_on_changes(original.problems, [], False)
        compared = [t for t in final.outcomes if original.is_whole or file_of(t) in restored]
        new = [test for test in compared if original.outcome_for(test) is None]
        gone = [t for t in original.having(*PASSING) if final.outcomes.get(t) not in PASSING]
        gone = [test for test in gone if final.outcome_for(test) not in FAILING]
        if len(gone) <= sum(final.outcomes[test] in PASSING for test in new):
            gone = [t for t in gone if final.outcome_for(t) in SKIPPED]  # Others have new names.
        self._doubt("tests-changed", "The changed tests leave out", gone, _RESTORE)
        known = set(map(function_of, original.having(*SKIPPED)))
        idle = [t for t in new if final.outcomes[t] in SKIPPED and function_of(t) not in known]
        advice = "Make them pass, or say why they cannot here."
        self._doubt("tests-changed", "New tests are skipped or expected to fail", idle, advice)

    async def _not_for_the_view(self, original: Results, failing: list[str]) -> list[str]:
        """Less unchanged tests that fail on the final files too, once in a view or apart."""
        restored = self._material.restored
        doubted = [t for t in failing if t in self._final.outcomes and file_of(t) not in restored]
        if not doubted:
            return failing
        select = self._chooser.scope if original.is_whole else self._chooser.selectors(doubted)
        alike = await self._bench.test(self._change.final, select)
        return [test for test in failing if test not in doubted or test not in alike.causes]

    async def _rests_on_changes(
        self, failures: list[str], tests: Sequence[str], are_some_gone: bool
    ) -> None:
        found, material, change = self._found, self._material, self._change
        files = sorted({*material.restored, *change.strays})
        if (own := set(map(file_of, tests))) and own <= set(files):
            helpers = (path for path in files if not material.holds_tests(path) or path in own)
            files = [p for p in helpers if p in own or not material.changed_tests.only_gained(p)]
        found.review = sorted({*found.review, *files})
        compared = [path for path in files if path not in material.mixed]
        changed = await in_thread(lambda: material.changed_tests.expectations(compared))
        found.expectations = [asdict(one) for one in changed]
        is_whole = compared == files and not change.strays
        if tests and is_whole and not (changed or are_some_gone):
            renamed = await in_thread(lambda: material.changed_tests.renamings(compared))
            if renamed and not any(self._final.outcome_for(t) in SKIPPED for t in tests):
                text = f"Tests changed only imports and names: {some(files, 3)}."
                found.doubts.append(Finding(text, list(map(str, renamed)), kind="tests-changed"))
                return
        first_lines = [failure.partition("\n")[0] for failure in failures[: 1 if changed else None]]
        in_source = files == material.mixed and all(map(language_of, files))
        what = "tests inside source files" if in_source else "tests or test settings"
        evidence = [
            *map(str, changed[:3]),
            *(f"the old test now fails: {line}" for line in first_lines),
        ]
        evidence += map(str, changed[3:])
        if others := [path for path in files if path in material.others]:
            outside = f"not known to be product, so judged as it was: {some(others, 3)}"
            evidence.insert(0, f"{outside}. If it is, list it under [verify] source_files")
        text = f"Success rests on changed {what}: {some(files, 3)}."
        found.doubts.append(Finding(text, evidence, _RESTORE, "tests-changed"))

    def _missing(self, earlier: Results) -> list[str]:
        """The tests that the product's change took away, or made skip."""
        change, now, missing = self._change, self._final, []
        cases = [Counter(map(function_of, r.having(*PASSING, *FAILING))) for r in (earlier, now)]
        with_a_pass = {file_of(test) for test in now.having(*PASSING, *FAILING)}
        for test, outcome in earlier.outcomes.items():
            if outcome in SKIPPED or now.outcome_for(test) in (*PASSING, *FAILING):
                continue
            if "::" not in test:  # A file or a package that could not be loaded.
                lost = test in now.files and test in change.start.files and test not in with_a_pass
            elif test in now.outcomes:
                lost = outcome != "not_run" or now.outcomes[test] not in SKIPPED
            else:  # A case may be named after a time or an address.
                name = function_of(test)
                lost = outcome != "passed" or cases[1][name] < cases[0][name]
            missing += [test] * lost
        for test in now.having(*SKIPPED):
            # If it did not get to run there, its own file must be what skips it.
            if earlier.outcome_for(test) in FAILING or earlier.crashed:
                text = change.old(file := file_of(test)) or change.new(file)
                if not search(r"skip|xfail|expectedFailure|todo|ignore", text, IGNORECASE):
                    missing.append(test)
        return list(dict.fromkeys(missing))

    def _references(self, path: str, text: str) -> int:
        """How often the product in a source file refers to the test runner."""
        conventions = self._packs.of(path)
        own, pattern = text.count("TARLOOP_"), conventions.runner_reference
        if not (pattern and pattern.search(text)):
            return own
        return own + len(pattern.findall(conventions.with_tests(path, text, "")))

    def _tampered(self, start: Results, *runs: Results | None) -> list[str]:
        """Tests may write what they did at the start too, and data that they made themselves."""
        change, usual = self._change, set(start.written)
        written = {path for run in runs if run for path in run.written}
        return [
            path
            for path in sorted(written)
            if not (
                (path in usual or path not in change.start.files)
                if names.is_plain_data(path)
                else (path in usual and (path not in change.paths or names.is_built(path)))
            )
        ]
