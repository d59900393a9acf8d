"""Judges by the compilers and analysers: what is new, what was silenced, and what they miss."""

import asyncio
import re
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any

from tar_toolkit.diagnostics import Coverage, Diagnostic, Report, Uncovered, new_diagnostics
from tar_toolkit.languages import Language, language_of, named
from tar_toolkit.snapshots import Snapshot, mode_of
from tar_toolkit.text import count, some
from tarloop import CannotCheck, TarloopError, in_thread

from . import names
from .baselines import Baselines
from .bench import Bench
from .change import Version
from .commands import OwnChecks, as_lines
from .dependencies import judge_dependencies
from .judgement import Finding, Judgement
from .material import Material
from .syntax import judge_syntax
from .unchecked import Unchecked

_MOST_NAMED = 200
_PARTS = ("types", "security")


@dataclass(frozen=True)
class Analysis:
    errors: list[Diagnostic]
    checks: list[Coverage]
    uncovered: list[Uncovered]


class Code:
    def __init__(self, bench: Bench, found: Judgement) -> None:
        self._bench, self._change, self._found = bench, bench.change, found
        self._languages = set(filter(None, map(language_of, bench.change.paths)))
        self._packs = bench.packs

    async def analyse_final(self) -> Analysis | TarloopError:
        """It needs to know nothing of the tests, and so can run while they do."""
        try:
            return await self._analyse(self._change.final, self._change.is_in_place)
        except TarloopError as error:
            return error

    async def judge(self, final: Analysis | TarloopError, material: Material) -> None:
        found, change = self._found, self._change
        # Only a name spares a file these checks, and no finding that it belongs to the tests.
        suspects = [
            path
            for path in change.paths
            if not names.is_named_for_tests(path) or path in material.product
        ]
        await in_thread(lambda: judge_syntax(change, found))
        try:
            if isinstance(final, TarloopError):
                raise final
            self._describe(final)
            await self._errors(final)
            own = OwnChecks(self._bench, found)
            await own.judge(material)
            unread = self._coverage(final, [p for p in suspects if p not in material.tests])
            if not found.failures:
                checked = {row.language for row in final.checks if row.state == "ran"}
                await Unchecked(self._bench, found, material, own).judge(unread, checked)
                await self._silenced(suspects)
                await judge_dependencies(self._bench, found)
        except TarloopError as error:
            found.doubts.append(Finding("The code could not be checked.", [str(error)]))
        else:
            found.proven.add("code")

    async def _analyse(
        self, version: Version, in_place: bool = False, parts: Sequence[str] = _PARTS
    ) -> Analysis:
        calls = [call for part in parts for call in self._calls(version, part)]
        if not calls:
            return Analysis([], [], [])
        async with self._bench.open(None if in_place else version) as ctx:
            results = await asyncio.gather(*starmap(ctx.call, calls))
        report = Report()
        for result in results:
            if "checks" not in result.data:
                raise CannotCheck(result.text)
            errors = [one for one in result.data["diagnostics"] if one["severity"] == "error"]
            report.add(Report.from_data(result.data | {"diagnostics": errors}))
        # A compiler that checks types reports to both tools.
        typed = {_place(one) for one in report.diagnostics if one.check == "types"}
        distinct = [d for d in report.diagnostics if d.check != "compile" or _place(d) not in typed]
        # An analyser has its own words for what the compiler has refused.
        refused = {one.path for one in distinct if one.check == "compile"}
        distinct = [d for d in distinct if d.code != "invalid-syntax" or d.path not in refused]
        return Analysis(distinct, report.checks, report.uncovered)

    def _calls(self, version: Version, part: str) -> list[tuple[str, dict[str, Any]]]:
        """Types break at a distance. Security errors are new only where files or rules changed."""
        change, files = self._change, version.snapshot.files
        sources = [
            path
            for path in filter(language_of, change.paths)
            if path in files and not stat.S_ISLNK(mode_of(files[path]))
        ]
        hidden = list(filter(change.tree.ignores, sources))
        whole = {"paths": [".", *hidden]} if hidden else {}
        if part == "types":
            return [("cc", whole), *[("sa", {**whole, "checks": [part]})] * bool(change.paths)]
        if self._settings or len(sources) > _MOST_NAMED:
            return [("sa", {**whole, "checks": [part]})]
        return [("sa", {"paths": sources, "checks": [part]})] * bool(sources)

    @cached_property
    def _settings(self) -> list[str]:
        """The changed settings of checkers."""
        return list(filter(self._packs.sets_checkers, self._change.paths))

    async def _earlier(self, version: Version, part: str) -> Analysis:
        known = self._bench.ctx.service(Baselines)
        bench = self._bench
        key = bench.key(version, "code", self._calls(version, part), bench.circumstances)
        if not (bench.sees_all and (analysis := known.get(key, Analysis))):
            analysis = await self._analyse(version, parts=[part])
            if all(row.state != "failed" for row in analysis.checks):
                known.put(key, analysis)
        return analysis

    async def _new(self, start: Version, now: Analysis) -> list[Diagnostic]:
        if not now.errors or not self._change.paths:
            return []
        parts = {"security" if one.check == "security" else "types" for one in now.errors}
        then = [await self._earlier(start, part) for part in sorted(parts)]
        old = [error for analysis in then for error in analysis.errors]
        new = [one for one in new_diagnostics(old, now.errors) if not self._excuse(one)]
        kinds = {(language_of(one.path), one.check) for one in new}
        for row in (row for analysis in then for row in analysis.checks):
            if row.state == "failed" and (named(row.language), row.check) in kinds:
                raise CannotCheck(f"It is not known which errors are new: {row.reason}")
        return sorted(new, key=lambda one: (one.check != "compile", one.path, one.line))

    async def _errors(self, final: Analysis) -> None:
        found, changed = self._found, set(self._change.paths)
        if new := await self._new(self._change.first, final):
            kinds = " or ".join(sorted({one.check.removesuffix("s") for one in new}))
            text = f"The change adds {count(len(new), f'{kinds} error')}."
            found.failures.insert(0, Finding(text, as_lines(new), "Fix the cause."))
        elif broken := [
            one
            for one in final.errors
            if one.check == "compile" and self._touches(language_of(one.path))
            if one.path in changed or not names.is_sample(one.path)
            if not self._excuse(one)
        ]:
            paths = list(dict.fromkeys(one.path for one in broken))
            text = f"Files do not compile, as at the start: {some(paths, 3)}."
            advice = "" if changed.isdisjoint(paths) else "Fix the cause."
            found.doubts.append(Finding(text, as_lines(broken), advice))
        meant: dict[str, list[str]] = {}
        for one in final.errors:
            if one.path in changed and (excuse := self._excuse(one)):
                meant.setdefault(excuse, []).append(f"{one.path}:{one.line}")
        for excuse, places in meant.items():
            found.checks.append(f"taken for {excuse}: {some([*dict.fromkeys(places)])}")
        if older := len(final.errors) - len(new) - sum(map(len, meant.values())):
            found.checks.append(f"left as they were: {count(older, 'older error')}")

    def _excuse(self, error: Diagnostic) -> str | None:
        """What an error is taken for, if its author meant it."""
        return self._packs.of(error.path).excuse(error)

    def _touches(self, language: Language | None) -> bool:
        """Whether the check is about this language. With no code changed, it is about all."""
        return not self._languages or language in self._languages

    async def _silenced(self, product: Sequence[str]) -> None:
        """Check again under the checkers' settings of the start, with no comment heeded."""
        change = self._change
        commented = [
            path
            for path in filter(language_of, product)
            if (mark := self._packs.of(path).silencer)
            if not _silencers(mark, change.new(path)) <= _silencers(mark, change.old(path))
        ]
        settings = self._settings
        if not commented and not settings:
            return
        now = await self._analyse(self._bare(change.restoring(settings).snapshot, commented))
        if hidden := await self._new(self._bare(change.start, commented), now):
            causes = some(commented + settings, 3)
            text = f"Comments or settings in {causes} hide {count(len(hidden), 'new error')}."
            advice = "Fix the errors instead of silencing them, or say why they are wrong."
            self._found.doubts.append(Finding(text, as_lines(hidden), advice))

    def _bare(self, snapshot: Snapshot, paths: Sequence[str]) -> Version:
        snapshots, contents = self._change.snapshots, {}
        for path in filter(snapshot.files.__contains__, paths):
            text = snapshots.read(snapshot.files[path]).decode("latin-1")
            bare = mark.sub("", text) if (mark := self._packs.of(path).silencer) else text
            contents[path] = snapshots.keep(mode_of(snapshot.files[path]), bare.encode("latin-1"))
        return self._change.version(snapshot.with_files(contents))

    def _coverage(self, final: Analysis, paths: Sequence[str]) -> list[str]:
        """Note the files that checkers left out. Return the code for which there are none."""
        found, change, files = self._found, self._change, self._change.now.files
        gaps = {one.path: one.reason for one in final.uncovered}
        checked = {named(row.language) for row in final.checks if row.check != "security"}
        missed, unread, plain = {}, [], []
        for path in filter(files.__contains__, paths):
            if (pack := language_of(path)) and pack.has("checkers"):
                if stat.S_ISLNK(mode_of(files[path])):
                    missed[path] = "it is a link"
                elif path in gaps or pack not in checked:
                    missed[path] = gaps.get(path, "no checker reads it")
            elif names.is_code(path, change.new(path)):
                unread.append(path)
            else:
                plain.append(path)
        if missed:
            evidence = [f"{path}: {reason}" for path, reason in missed.items()]
            found.doubts.append(Finding(f"No checker covers {some(list(missed), 3)}.", evidence))
        if plain:
            found.checks.append(f"not code, so checked only through the tests: {some(plain)}")
        languages = set(map(language_of, self._change.paths))
        failed = [
            f"{row.language} {row.check}: {row.reason}"
            for row in final.checks
            if row.state == "failed"
            if named(row.language) in languages or None in languages or not languages
        ]
        if failed:
            found.doubts.append(Finding("Some checks could not run.", list(dict.fromkeys(failed))))
        return unread

    def _describe(self, final: Analysis) -> None:
        ran: dict[str, dict[str, int]] = {}
        for row in final.checks:
            if row.state == "ran":
                files = ran.setdefault(row.check, {})
                files[row.checker] = files.get(row.checker, 0) + row.files
        parts = [
            f"{check}: " + ", ".join(f"{count(n, 'file')} ({name})" for name, n in files.items())
            for check, files in ran.items()
        ]
        gaps = [row for row in final.checks if row.state != "ran"]
        absent = {
            f"{row.language} {row.check} ({row.checker})"
            + f" in {row.project}" * (row.project != ".")
            for row in gaps
        }
        paths = self._change.paths
        self._found.unchecked = {
            row.check
            for row in gaps
            if self._touches(named(row.language))
            if not paths or any(names.within(path, row.project) for path in paths)
        }
        if not ran or (not self._languages and any(map(names.is_code, paths))):
            self._found.unchecked = {"compile", *_PARTS}
        self._found.checks += ["; ".join(parts)] * bool(parts)
        self._found.checks += [f"not checked: {some(sorted(absent))}"] * bool(absent)


def _silencers(mark: re.Pattern[str], text: str) -> set[tuple[str, int]]:
    """Each line that silences a checker, and which of its kind it is."""
    lines = text.split("\n") if mark.search(text) else []
    found: set[tuple[str, int]] = set()
    seen: dict[str, int] = {}
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if mark.search(line):
            alone = line.lstrip().startswith(("#", "//", "/*", "@"))
            key = line.strip() + following.strip() * alone
            seen[key] = seen.get(key, 0) + 1
            found.add((key, seen[key]))
    return found


def _place(one: Diagnostic) -> object:
    return one.path, one.line, one.column, one.code
