"""Judges by `cc`: syntax, the project's own imports, and the build."""

import posixpath
import stat
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from typing import Any

from tar_toolkit.checking import Checkers
from tar_toolkit.diagnostics import Diagnostic, Report, new_diagnostics
from tar_toolkit.languages import Language, language_of, matches
from tar_toolkit.snapshots import mode_of
from tar_toolkit.text import count, some
from tarloop import CannotCheck, Context

from ..bench import Bench
from ..change import Version
from ..judgement import Finding
from .reports import (
    FIX,
    RESTORE,
    Outcome,
    as_advice,
    as_lines,
    errors_in,
    report_on,
    unenforced,
    written,
)
from .suppressions import Silencers

_MOST_NAMED = 200
_NEVER_BUILT = ("*.md", "*.rst", "*.txt", "*.yml", "*.yaml", ".*")


class Compiler:
    """One pack's compiler."""

    def __init__(
        self,
        bench: Bench,
        pack: Language,
        settings: Sequence[str],
        has_own_types: Callable[[str], Awaitable[bool]],
    ) -> None:
        """Args:
        settings: The changed files that hold settings of this pack's checkers.
        has_own_types: Whether a type checker of the project's has judged the file at a path.
        """
        self._bench, self._change, self._pack = bench, bench.change, pack
        self._checkers: Checkers = pack.load("checkers")
        self._settings = [] if self._checkers.compiles_apart else settings
        self._has_own_types = has_own_types
        self._sources = [path for path in self._change.paths if language_of(path) is pack]

    def is_needed(self) -> bool:
        """A build may take in files of any kind, from where its manifest lies."""
        change = self._change
        if self._sources or self._settings or self._checkers.compiles_apart:
            return bool(self._sources or self._settings)
        others = (p for p in change.paths if not language_of(p) and not matches(p, _NEVER_BUILT))
        return any(
            f"{path[: end + 1]}{manifest}" in change.now.files
            for path in others
            for end in (-1, *(at for at, character in enumerate(path) if character == "/"))
            for manifest in self._pack.manifests
        )

    async def judge(self, silencers: Silencers) -> Outcome:
        change, outcome = self._change, Outcome()
        final = await self._report(change.final)
        if any(row.state == "ran" for row in final.checks):
            outcome.ran.append("compile")
        if errors := await self._new(final, outcome):
            text = f"The change adds {count(len(errors), 'compile error')}."
            outcome.failures.append(Finding(text, as_lines(errors), FIX))
            return outcome
        # Of a build with many projects, only those matter that the change lies in.
        if failed := [
            f"{row.language}: {row.reason}"
            for row in final.checks
            if row.state == "failed"
            if row.project == "." or any(p.startswith(f"{row.project}/") for p in change.paths)
        ]:
            text = "The code could not be compiled."
            outcome.doubts.append(Finding(text, list(dict.fromkeys(failed)), kind="not-run"))
            return outcome
        restored = change.restoring(self._settings)
        if self._settings and (errors := await self._new(await self._report(restored), Outcome())):
            text = f"The code compiles only with the changes to {some(self._settings, 3)}."
            outcome.doubts.append(Finding(text, as_lines(errors), RESTORE, "tests-changed"))
        is_silenced = not silencers.of_files.keys().isdisjoint(self._sources)
        if silencers.bare and is_silenced and not self._checkers.compiles_apart:
            errors = await self._new(await self._report(silencers.bare), Outcome())
            outcome.add(silencers.judge(errors))
        return outcome

    async def _new(self, report: Report, outcome: Outcome) -> list[Diagnostic]:
        """The new errors that count. The others become advice."""
        packs = self._bench.packs
        now = [one for one in errors_in(report) if not packs.of(one.path).excuse(one)]
        if not now:
            return []
        start = await self._report(self._change.first)
        old = errors_in(start)
        new = sorted(new_diagnostics(old, now), key=lambda one: (one.path, one.line))
        typed = list(filter(self._checkers.is_type_error, new))
        excused = {one for one in typed if await self._has_own_types(one.path)}
        lax = [one for one in unenforced(old, typed) if one not in excused]
        outcome.advisories += as_advice(lax, "compile")
        excused.update(lax)
        new = [one for one in new if one not in excused]
        if reason := next((row.reason for row in start.checks if row.state == "failed"), ""):
            sure = written(new, self._change)
            if new and not sure:
                raise CannotCheck(f"It is not known which errors are new: {reason}")
            return sure
        return new

    async def _report(self, version: Version) -> Report:
        files, report = version.snapshot.files, Report()
        named = [p for p in self._sources if p in files and not stat.S_ISLNK(mode_of(files[p]))]
        if self._is_narrow():
            calls = [{"paths": paths}] if (paths := named + self._thinned) else []
        else:
            calls = self._whole(named)
        for arguments in calls:
            run = partial(_compile, arguments=arguments)
            report.add(await report_on(self._bench, version, run, "cc", arguments))
        return report

    def _is_narrow(self) -> bool:
        files = self._change.now.files
        return (
            self._checkers.compiles_apart
            and len(self._sources) <= _MOST_NAMED
            and not any(stat.S_ISLNK(mode_of(files[p])) for p in self._sources if p in files)
            and "" not in self._thinned
        )

    @cached_property
    def _thinned(self) -> list[str]:
        """The nearest folder that is left of each deleted source. Its check finds the importers."""
        change, found = self._change, set()
        for folder in {posixpath.dirname(p) for p in self._sources if p not in change.now.files}:
            while folder and not any(path.startswith(f"{folder}/") for path in change.now.files):
                folder = posixpath.dirname(folder)
            found.add(folder)
        return sorted(found)

    def _whole(self, named: Sequence[str]) -> list[dict[str, Any]]:
        hidden = list(filter(self._change.tree.ignores, named))
        language = next(iter(self._pack.dialects), self._pack.name)
        return [{"language": language}, *[{"paths": hidden}] * bool(hidden)]


async def _compile(ctx: Context, arguments: dict[str, Any]) -> Report:
    result = await ctx.call("cc", arguments)
    if "checks" not in result.data:
        raise CannotCheck(result.text)
    return Report.from_data(result.data)
