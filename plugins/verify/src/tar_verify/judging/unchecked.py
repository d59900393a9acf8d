"""Changed code that no pack's checkers read needs other evidence, or else is a doubt."""

from collections import defaultdict
from collections.abc import Sequence

from tar_toolkit.diagnostics import Report
from tar_toolkit.languages import language_of, named
from tar_toolkit.runners import FAILING
from tar_toolkit.text import some

from . import names
from .bench import Bench
from .commands import OwnChecks
from .judgement import Finding, Judgement
from .material import Material

_MOST_ASKED = 20
_WAYS_OUT = "Add a test that fails without the change, or list a check under [verify] checks."


class Unchecked:
    """The evidence is a plugin's checker, a check of the project's, or a test that needs it."""

    def __init__(self, bench: Bench, found: Judgement, material: Material, own: OwnChecks) -> None:
        self._bench, self._change, self._found = bench, bench.change, found
        self._material, self._own = material, own

    async def judge(self, paths: Sequence[str], checked_languages: set[str]) -> None:
        """Note the evidence for each language's files, or else a doubt.

        Args:
            paths: Code in a language with no pack, or whose pack has no checkers.
            checked_languages: Those for which `cc` or `sa` reported a check that ran.
        """
        found, by_kind = self._found, defaultdict[object, list[str]](list)
        if not all(map(named, checked_languages)) and len(paths) <= _MOST_ASKED:
            paths = [path for path in paths if not await self._is_checked_by_plugin(path)]
        for path in paths:
            by_kind[language_of(path) or names.kind_of_code(path, self._change.new(path))] += [path]
        missed: list[str] = []
        for alike in by_kind.values():
            if await self._tests_need(alike):
                found.checks.append(
                    f"{_reason(alike[0])}, but tests show the change: {some(alike)}"
                )
            elif await self._own.reads(alike):
                found.checks.append(f"read by the project's checks: {some(alike)}")
            else:
                missed += alike
        if missed:
            evidence = [f"{path}: {_reason(path)}, and no test shows its change" for path in missed]
            text = f"No checker covers {some(missed, 3)}."
            found.doubts.append(Finding(text, [_WAYS_OUT, *evidence]))

    async def _is_checked_by_plugin(self, path: str) -> bool:
        change = self._change
        async with self._bench.open(None if change.is_in_place else change.final) as ctx:
            report = Report.from_data((await ctx.call("cc", {"paths": [path]})).data)
        ran = any(
            row.state == "ran" and row.files and not named(row.language) for row in report.checks
        )
        return ran and all(one.path != path for one in report.uncovered)

    async def _tests_need(self, paths: list[str]) -> bool:
        """Whether a test that shows the change fails again once these files are as they were."""
        found, product = self._found, self._material.product
        if not found.fixed or not set(paths) <= set(product):
            return False
        if paths == product:
            return True
        without = await self._bench.test(self._material.without(paths), found.select)
        return without.crashed or any(without.outcome_for(test) in FAILING for test in found.fixed)


def _reason(path: str) -> str:
    pack = language_of(path)
    return f"the {pack.title} pack has no checkers" if pack else "no pack has a checker"
