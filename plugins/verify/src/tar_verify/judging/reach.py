"""What a passing run of the tests does not reach: the parts of the change that it left out."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from tar_toolkit.conventions import WrittenTest, is_test_input
from tar_toolkit.languages import language_of
from tar_toolkit.runners import file_of
from tar_toolkit.text import count, some
from tarloop import CannotCheck

from . import names
from .bench import Bench
from .judgement import Finding, Judgement
from .material import Material
from .results import Results

_COLLECT = "Name and place them so that the runner collects them, or say why they cannot run."


class Reach:
    """Args:
    original: The tests of the start on the final product, if they differ from the final ones.
    """

    def __init__(
        self, bench: Bench, material: Material, original: Results | None, final: Results
    ) -> None:
        self._change, self._packs = bench.change, bench.packs
        self._material, self._final = material, final
        self._before = original if original and original.is_whole else final
        self._unread: dict[str, str] = {}
        """The files in which tests could not be looked for, each with the reason."""

    def judge(self, found: Judgement) -> None:
        final, doubts = self._final, found.doubts
        files = sorted(set(self._change.paths).intersection(final.left_out("file")))
        wholes = set(map(file_of, final.exit_code_only))

        def is_opaque(path: str) -> bool:
            """Whether a command that names no tests may have run the file."""
            return path not in final.files - wholes and any(
                whole == path or not language_of(whole) for whole in wholes
            )

        unseen = [
            f"{path}::{test.name}"
            for path, test in self._new_tests
            if path not in files and not is_test_input(path) and not is_opaque(path)
            if any(names.within(path, selector) for selector in found.select or ".")
            if test.always_runs or path not in final.files
            if test.name not in self._names
        ]
        if missed := [*(path for path in files if not is_test_input(path)), *unseen]:
            text = f"New or changed tests did not run: {some(missed, 3)}."
            doubts.append(Finding(text, advice=_COLLECT))
        elif not found.select and (more := final.deselected - self._before.deselected) > 0:
            text = f"The settings deselect {count(more, 'test')} more than at the start."
            doubts.append(Finding(text, advice=_COLLECT, kind="tests-changed"))
        if unread := sorted(final.files.intersection(self._unread)):
            doubts.append(Finding(f"{self._unread[unread[0]]}: {some(unread, 3)}."))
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

    def _holding_changes(self, projects: Iterable[str]) -> list[str]:
        """Those with changed code that is not the own code of a project that was tested."""
        code = [path for path in self._change.paths if language_of(path)]
        tested = [root for root in self._final.roots if root not in self._final.idle]
        return [
            root
            for root in projects
            if not is_test_input(f"{root}/")
            if any(
                names.within(path, root)
                and not any(names.within(path, t) and names.within(t, root) for t in tested)
                for path in code
            )
        ]

    @cached_property
    def _new_tests(self) -> list[tuple[str, WrittenTest]]:
        """Those whose name no changed file had, so a test that only moved is not among them."""
        change, material = self._change, self._material
        # A file that only defines tests may be named like anything.
        changed = (*material.tests, *material.mixed, *material.others)
        files = [path for path in changed if not names.steers_runner(path)]
        old = {test.name for path in change.paths for test in self._written(path, change.old(path))}
        return [
            (path, test)
            for path in files
            for test in self._written(path, change.new(path))
            if test.name not in old
        ]

    def _written(self, path: str, text: str) -> Sequence[WrittenTest]:
        try:
            return self._packs.of(path).written_tests(text) if language_of(path) else ()
        except CannotCheck as limit:
            self._unread[path] = str(limit)
            return ()

    @cached_property
    def _names(self) -> set[str]:
        return {name for test in self._final.outcomes for name in _names(test)}


def _names(test: str) -> tuple[str, str]:
    """What its source may call it: a title below its groups, or a function without its case."""
    name = test.partition("::")[2]
    return name.rpartition(" > ")[2], name.partition("[")[0].rpartition("::")[2]
