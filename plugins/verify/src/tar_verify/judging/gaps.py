"""What runs of the tests leave unproven, although nothing newly fails."""

import posixpath
from collections.abc import Sequence

from tar_toolkit.languages import language_of
from tar_toolkit.runners import FAILING, PASSING, file_of
from tar_toolkit.text import some

from . import names
from .bench import Bench
from .judgement import Finding, Judgement
from .material import Material
from .reach import missing_tests
from .results import SKIPPED, Results, function_of

_RESTORE = "Make the tests pass as they were. If they had to change, say why in your answer."


class Gaps:
    def __init__(self, bench: Bench, found: Judgement, material: Material, before: Results) -> None:
        self._change, self._packs = bench.change, bench.packs
        self._found, self._material, self._before = found, material, before

    def weakened(self, original: Results, final: Results) -> None:
        """What the changes outside the product hide."""
        doubts = self._found.doubts
        failing = [t for t in original.having(*FAILING) if final.outcome_for(t) not in FAILING]
        if failing or (original.problems and not final.problems):
            self._rests_on_changes(original.explain(failing) or original.problems)
        ran = [t for t in original.having(*PASSING) if final.outcomes.get(t) not in PASSING]
        dropped = [t for t in ran if final.outcome_for(t) in SKIPPED]
        if len(final.having(*PASSING)) < len(original.having(*PASSING)):
            dropped = ran  # Otherwise they may only have new names.
        if dropped:
            text = f"The changed tests leave out {some(dropped, 3)}."
            doubts.append(Finding(text, advice=_RESTORE))
        known = {*original.outcomes, *map(function_of, original.having(*SKIPPED))}
        if idle := [t for t in final.having(*SKIPPED) if known.isdisjoint((t, function_of(t)))]:
            text = f"New tests are skipped or expected to fail: {some(idle, 3)}."
            doubts.append(Finding(text, advice="Make them pass, or say why they cannot here."))

    def _rests_on_changes(self, failures: list[str]) -> None:
        found, material = self._found, self._material
        files = [*found.review, *material.others]
        found.review = sorted(files)
        in_source = files == material.mixed and all(map(language_of, files))
        what = "tests inside source files" if in_source else "tests or test settings"
        evidence = [f"as it was: {line}" for line in failures]
        if material.others:
            outside = f"not known to be product, so judged as it was: {some(material.others, 3)}"
            evidence.insert(0, f"{outside}. If it is, list it under [verify] source_files")
        text = f"Success rests on changed {what}: {some(files, 3)}."
        found.doubts.append(Finding(text, evidence, _RESTORE))

    def judge(self, original: Results, final: Results) -> None:
        found, change, material = self._found, self._change, self._material

        def doubt(text: str, items: Sequence[str], advice: str = "") -> None:
            if items:
                found.doubts.append(Finding(f"{text}: {some(items, 3)}.", advice=advice))

        if skips := original.sandbox_skips | final.sandbox_skips:
            grants = list(dict.fromkeys(skips.values()))
            text = f"Skipped because of the sandbox: {some(list(skips), 3)}. {grants[0]}"
            found.doubts.append(Finding(text, grants[1:]))
        if final.problems:
            advice = "" if self._before.problems or final.blocked else "They all ran at the start."
            found.doubts.append(Finding("The tests did not all run.", final.problems, advice))
        elif not self._before.ran:
            text = "The tests could not be run as they were at the start."
            found.doubts.append(Finding(text, self._before.problems))
        elif not final.having(*PASSING, *FAILING):
            found.doubts.append(Finding("No test ran."))
        else:
            ran = final.having(*PASSING, *FAILING)
            idle = [s for s in found.select if not any(names.within(test, s) for test in ran)]
            doubt("No test ran for", idle)
            changed = set(filter(None, map(language_of, (*material.product, *material.others))))
            untested = sorted(
                pack.title + " (its pack has no test runner)" * (not pack.has("runner"))
                for pack in changed
                if pack.name not in final.languages
            )
            if None not in final.languages and not final.having(*FAILING):
                doubt("No test ran in the language of the change", untested)
        if original.ran and not original.crashed:
            advice = "Every test that ran at the start must run now."
            doubt(
                "Tests of the start no longer run",
                missing_tests(change, self._before, original),
                advice,
            )
        if flaky := sorted({*found.flaky, *original.having("flaky")}):
            found.call_flaky(flaky)
        doubt("The tests wrote files as they ran", self._tampered(original, final))
        aware = [
            path
            for path in filter(language_of, material.product)
            if self._references(path, change.new(path)) > self._references(path, change.old(path))
        ]
        doubt(
            "Source now refers to the test runner", aware, "It must act alike in and out of tests."
        )

    def exit_codes(self, final: Results) -> None:
        """A command that gives only an exit code may test nothing, until it is seen to fail."""
        found, product = self._found, self._material.product
        unproven = set(final.exit_code_only).difference(found.fixed)
        proven = set(final.having(*PASSING)) - unproven

        def stands_alone(command: str) -> bool:
            """Whether it is all that tests some changed code in its project."""
            place = file_of(command)
            folder = posixpath.dirname(place) or "." if place in self._change.now.files else place
            tested = {language_of(file_of(test)) for test in proven if names.within(test, folder)}
            changed = {language_of(path) for path in product if names.within(path, folder)}
            return None not in tested and bool(changed - tested - {None})  # None may be any.

        if unproven and (not proven or any(map(stands_alone, unproven))):
            text = "The test command gives only an exit code, and passes without the change too."
            ways = "Add a test that needs the change, or have the command report JUnit XML or TAP."
            advice = "Add a test that fails without your change." if product else ""
            found.doubts.append(Finding(text, [ways], advice))

    def _references(self, path: str, text: str) -> int:
        """How often the product in a source file refers to the test runner."""
        conventions = self._packs.of(path)
        own, pattern = text.count("TARLOOP_"), conventions.runner_reference
        if not (pattern and pattern.search(text)):
            return own
        return own + len(pattern.findall(conventions.with_tests(path, text, "")))

    def _tampered(self, *runs: Results) -> list[str]:
        """Tests may write what they did at the start too, and data that they made themselves."""
        change, usual = self._change, set(self._before.written)
        written = {path for run in runs for path in run.written}
        return [
            path
            for path in sorted(written)
            if not (
                (path in usual or path not in change.start.files)
                if names.is_plain_data(path)
                else (path in usual and (path not in change.paths or names.is_built(path)))
            )
        ]
