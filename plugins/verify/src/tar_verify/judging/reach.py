"""What a passing run of the tests does not reach: the parts of the change that it left out."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

from tar_toolkit.wording import count, some

from . import names
from .change import Change
from .judgement import Finding, Judgement
from .material import Material
from .results import FAILING, PASSING, SKIPPED, Results, file_of, function_of
from .sources import MAX_SOURCE_CHARS, WrittenTest, defined_names, written_tests

_SKIPS = re.compile(r"skip|xfail|expectedFailure|todo", re.I)
_COLLECT = "Name and place them so that the runner collects them, or say why they cannot run."


class Reach:
    def __init__(self, change: Change, material: Material, before: Results, final: Results) -> None:
        self._change, self._material, self._before, self._final = change, material, before, final

    def judge(self, found: Judgement) -> None:
        final, doubts = self._final, found.doubts
        files = sorted(set(self._change.paths).intersection(final.left_out("file")))
        unseen = [
            f"{path}::{test.name}"
            for path, test in self._new_tests
            if path not in files and not names.is_fixture(path)
            if any(names.within(path, selector) for selector in found.select or ".")
            # A title may be computed, or stand under a condition.
            if names.language_of(path) != "node"
            or not (path in final.files or re.search(r"[$%]", test.name))
            if test.name not in self._names and test.may_assert(set())
        ]
        if missed := [*(path for path in files if not names.is_fixture(path)), *unseen]:
            text = f"New or changed tests did not run: {some(missed, 3)}."
            doubts.append(Finding(text, advice=_COLLECT))
        elif not found.select and (more := final.deselected - self._before.deselected) > 0:
            text = f"The settings deselect {count(more, 'test')} more than at the start."
            doubts.append(Finding(text, advice=_COLLECT))
        tests = sorted(
            p for p in final.files.intersection(self._material.changed) if p[-3:] == ".py"
        )
        if large := [path for path in tests if len(self._change.new(path)) > MAX_SOURCE_CHARS]:
            text = f"New tests are not looked for past {MAX_SOURCE_CHARS:,} characters"
            doubts.append(Finding(f"{text}: {some(large, 3)}."))
        if apart := self._holding_changes(final.left_out("project")):
            text = f"The tests of {some(apart, 3)} run only when selected."
            doubts.append(Finding(text, [f"Check it with --tests {apart[0]}"]))
        if not found.select and (idle := self._holding_changes(final.idle)):
            doubts.append(Finding(f"No test passed in {some(idle, 3)}, which the change touches."))
        left = final.left_out("file", "tests", "project")
        notes = [f"tests in {some(left, 3)}"] * bool(left)
        notes += [f"{final.deselected:,} deselected"] * bool(final.deselected and not found.select)
        notes += (f"`{one.detail[:80]}`" for one in final.uncovered if one.kind == "step")
        found.checks += [f"not run: {'; '.join(notes[:6])}"] * bool(notes)

    def judge_assertions(self, found: Judgement) -> None:
        """Once it is known which tests show the change."""
        if hollow := [test for test in self.hollow if test not in found.fixed]:
            if found.fixed or found.doubts:
                found.checks.append(f"new, and assert nothing: {some(hollow, 3)}")
            else:
                text = f"New tests assert nothing: {some(hollow, 3)}."
                found.doubts.append(Finding(text, advice="Assert what the code should do."))

    def _holding_changes(self, projects: Iterable[str]) -> list[str]:
        """Those with changed code that is not the own code of a project that was tested."""
        code = [path for path in self._change.paths if names.language_of(path)]
        tested = [root for root in self._final.roots if root not in self._final.idle]
        return [
            root
            for root in projects
            if not names.is_fixture(f"{root}/")
            if any(
                names.within(path, root)
                and not any(names.within(path, t) and names.within(t, root) for t in tested)
                for path in code
            )
        ]

    @cached_property
    def hollow(self) -> list[str]:
        """The new tests that passed, and that assert nothing."""
        suspects = [(path, test) for path, test in self._new_tests if not test.may_assert(set())]
        if not suspects:
            return []
        change = self._change
        own = (p for p in change.now.files if names.language_of(p) and self._material.is_support(p))
        helpers = {name for path in own for name in defined_names(change.new(path))}
        empty = {(path, test.name) for path, test in suspects if not test.may_assert(helpers)}
        passed = self._final.having("passed")
        return [test for test in passed if (file_of(test), _name(test)) in empty]

    @cached_property
    def _new_tests(self) -> list[tuple[str, WrittenTest]]:
        """Those whose name no changed file had, so a test that only moved is not among them."""
        change, old = self._change, set[str]()
        files = [path for path in self._material.changed if not names.steers_runner(path)]
        for path in files:
            old.update(t.name for t in written_tests(names.language_of(path), change.old(path)))
        return [
            (path, test)
            for path in files
            for test in written_tests(names.language_of(path), change.new(path))
            if test.name not in old
        ]

    @cached_property
    def _names(self) -> set[str]:
        return set(map(_name, self._final.outcomes))


def missing_tests(change: Change, before: Results, now: Results) -> list[str]:
    """The tests of the start that are gone, or skipped although they were not then."""
    missing = []
    cases = [Counter(map(function_of, run.having(*PASSING, *FAILING))) for run in (before, now)]
    with_a_pass = {file_of(test) for test in now.having(*PASSING, *FAILING)}
    for test, outcome in before.outcomes.items():
        if outcome in SKIPPED or now.outcome_for(test) in (*PASSING, *FAILING):
            continue
        if "::" not in test:  # A file or a package that could not be loaded.
            lost = test in change.start.files and test not in with_a_pass
        elif test in now.outcomes:
            lost = outcome != "not_run" or now.outcomes[test] not in SKIPPED
        else:  # A case may be named after a time or an address.
            name = function_of(test)
            lost = outcome != "passed" or cases[1][name] < cases[0][name]
        missing += [test] * lost
    for test in now.having(*SKIPPED):
        # If it did not get to run at the start, its own file must be what skips it.
        if before.outcome_for(test) not in SKIPPED:
            file = file_of(test)
            if file not in with_a_pass or not _SKIPS.search(change.old(file)):
                missing.append(test)
    return list(dict.fromkeys(missing))


def _name(test: str) -> str:
    """As its source has it."""
    file, _, name = test.partition("::")
    if names.language_of(file) == "node":
        return name.rpartition(" > ")[2]
    return name.partition("[")[0].rpartition("::")[2]
