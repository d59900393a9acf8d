"""What runs of the tests leave unproven, although nothing newly fails."""

import re
from collections.abc import Sequence

from tar_toolkit.wording import some

from . import names
from .change import Change
from .judgement import Finding, Judgement
from .material import Material
from .reach import missing_tests
from .results import FAILING, PASSING, SKIPPED, Results, function_of

_KNOWS_RUNNER = re.compile(
    r"""^[\ \t]*(import|from)\ (_?pytest|unittest(?!\.mock|\ import\ mock))\b | ["']_?pytest["']
    | PYTEST_\w+ | \bSkipTest\b | \bTEST_RUNNER\b | tarloop_tr | TARLOOP_
    | \bVITEST\b | JEST_WORKER_ID | NODE_TEST_CONTEXT | \bexpect\.extend\b | __vitest
    | ["'](vitest|@jest/globals|node:test)["'] | \bglobal(This)?\.(expect|test|it)\b
    | (\bassert\.|\.assert[A-Z])\w+\ *=[^=] | \btesting\.Testing\( | "-?test\.(v|run)\b""",
    re.M | re.X,
)
_LANGUAGES = {"python": "Python", "node": "JavaScript or TypeScript", "go": "Go"}
_RESTORE = "Make the tests pass as they were. If they had to change, say why in your answer."


class Gaps:
    def __init__(self, change: Change, found: Judgement, before: Results) -> None:
        self._change, self._found, self._before = change, found, before

    def weakened(self, original: Results, final: Results) -> None:
        """What the changes to the tests hide."""
        doubts = self._found.doubts
        failing = [t for t in original.having(*FAILING) if final.outcome_for(t) not in FAILING]
        if failing or (original.problems and not final.problems):
            text = (
                f"Success rests on changed tests or test settings: {some(self._found.review, 3)}."
            )
            evidence = original.explain(failing) or original.problems
            doubts.append(Finding(text, [f"as it was: {line}" for line in evidence], _RESTORE))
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

    def judge(self, original: Results, final: Results, material: Material) -> None:
        found, change = self._found, self._change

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
            changed = set(map(names.language_of, material.product))
            untested = [n for k, n in _LANGUAGES.items() if k in changed - set(final.languages)]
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
        doubt("Tests inside source files were changed", material.inseparable, _RESTORE)
        doubt("The tests wrote files as they ran", self._tampered(original, final))
        aware = [
            path
            for path in filter(names.language_of, material.product)
            if len(_KNOWS_RUNNER.findall(change.new(path)))
            > len(_KNOWS_RUNNER.findall(change.old(path)))
        ]
        doubt(
            "Source now refers to the test runner", aware, "It must act alike in and out of tests."
        )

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
                else (path in usual and (path not in change.paths or names.build_folder(path)))
            )
        ]
