"""Judges by the compilers and analysers: what is new, what was silenced, and what they miss."""

import asyncio
import stat
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap
from typing import Any

from tar_toolkit.diagnostics import Coverage, Diagnostic, Report, Uncovered, new_diagnostics
from tar_toolkit.snapshots import Snapshot
from tar_toolkit.snapshots.contents import mode_of
from tar_toolkit.wording import count, some
from tarloop import CannotCheck, TarloopError, in_thread

from . import manifests, names
from .baselines import Baselines
from .bench import Bench
from .change import Version
from .dependencies import judge_dependencies
from .intent import SILENCER, Intent
from .judgement import Finding, Judgement
from .syntax import judge_syntax

_MOST_NAMED = 200
_PARTS = ("types", "security")
_LANGUAGES = {"python": "python", "typescript": "node", "go": "go"}


@dataclass(frozen=True)
class Analysis:
    errors: list[Diagnostic]
    checks: list[Coverage]
    uncovered: list[Uncovered]


class Code:
    def __init__(self, bench: Bench, found: Judgement) -> None:
        self._bench, self._change, self._found = bench, bench.change, found
        self._languages = set(filter(None, map(names.language_of, bench.change.paths)))
        self._intent = Intent(bench.change)

    async def analyse_final(self) -> Analysis | TarloopError:
        """It needs to know nothing of the tests, and so can run while they do."""
        try:
            return await self._analyse(self._change.final, self._change.is_in_place)
        except TarloopError as error:
            return error

    async def judge(self, final: Analysis | TarloopError, product: Set[str]) -> None:
        found = self._found
        # A guess that a file belongs to the tests must not spare it these checks.
        suspects = [
            path
            for path in self._change.paths
            if not (names.is_test_file(path) or names.steers_runner(path)) or path in product
        ]
        await in_thread(lambda: judge_syntax(self._change, found))
        try:
            if isinstance(final, TarloopError):
                raise final
            self._describe(final)
            self._coverage(final, [p for p in suspects if p in product or names.is_other_code(p)])
            await self._errors(final)
            if not found.failures:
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
        async with self._bench.open(None if in_place else version) as (call, *_):
            results = await asyncio.gather(*starmap(call, calls))
        report = Report()
        for result in results:
            if "checks" not in result.data:
                raise CannotCheck(result.text)
            errors = [one for one in result.data["diagnostics"] if one["severity"] == "error"]
            report.add(Report.from_data(result.data | {"diagnostics": errors}))
        # The compilers of TypeScript and Go report to both tools.
        typed = {_place(one) for one in report.diagnostics if one.check == "types"}
        distinct = [d for d in report.diagnostics if d.check != "compile" or _place(d) not in typed]
        # Each of Python's analysers has its own words for what the compiler has refused.
        refused = {one.path for one in distinct if one.check == "compile"}
        distinct = [d for d in distinct if d.code != "invalid-syntax" or d.path not in refused]
        return Analysis(distinct, report.checks, report.uncovered)

    def _calls(self, version: Version, part: str) -> list[tuple[str, dict[str, Any]]]:
        """Types break at a distance. Security errors are new only where files or rules changed."""
        change, files = self._change, version.snapshot.files
        sources = [
            path
            for path in filter(names.language_of, change.paths)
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
        change = self._change
        return [
            path
            for path in change.paths
            if not names.language_of(path) or ".config." in path or ".eslintrc" in path
            if manifests.for_checkers(path, change.old(path))
            != manifests.for_checkers(path, change.new(path))
        ]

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
        changed = set(self._change.paths)
        parts = {"security" if one.check == "security" else "types" for one in now.errors}
        then = [await self._earlier(start, part) for part in sorted(parts)]
        old = [error for analysis in then for error in analysis.errors]
        new = [one for one in new_diagnostics(old, now.errors) if not self._intent.is_meant(one)]
        # Where ty gives up on a cycle, what it says varies from run to run.
        new = [one for one in new if "Divergent" not in one.message or one.path in changed]
        kinds = {(names.language_of(one.path), one.check) for one in new}
        for row in (row for analysis in then for row in analysis.checks):
            if row.state == "failed" and (_LANGUAGES.get(row.language), row.check) in kinds:
                raise CannotCheck(f"It is not known which errors are new: {row.reason}")
        return sorted(new, key=lambda one: (one.check != "compile", one.path, one.line))

    async def _errors(self, final: Analysis) -> None:
        found, changed = self._found, set(self._change.paths)
        if new := await self._new(self._change.first, final):
            kinds = " or ".join(sorted({one.check.removesuffix("s") for one in new}))
            text = f"The change adds {count(len(new), f'{kinds} error')}."
            found.failures.insert(0, Finding(text, _lines(new), "Fix the cause."))
        elif broken := [
            one
            for one in final.errors
            if one.check == "compile" and self._touches(names.language_of(one.path))
            if one.path in changed or not names.is_sample(one.path)
            if not self._intent.is_meant(one)
        ]:
            paths = list(dict.fromkeys(one.path for one in broken))
            text = f"Files do not compile, as at the start: {some(paths, 3)}."
            advice = "" if changed.isdisjoint(paths) else "Fix the cause."
            found.doubts.append(Finding(text, _lines(broken), advice))
        meant = sum(one.path in changed and self._intent.is_meant(one) for one in final.errors)
        optional = (one for one in final.errors if one.path in changed)
        if places := [f"{d.path}:{d.line}" for d in optional if self._intent.is_optional(d)]:
            found.checks.append(f"taken for optional imports: {some([*dict.fromkeys(places)])}")
        if older := len(final.errors) - len(new) - meant:
            found.checks.append(f"left as they were: {count(older, 'older error')}")

    def _touches(self, language: str | None) -> bool:
        """Whether the check is about this language. With no code changed, it is about all."""
        return not self._languages or language in self._languages

    async def _silenced(self, product: Sequence[str]) -> None:
        """Check again under the checkers' settings of the start, with no comment heeded."""
        change = self._change
        commented = [
            path
            for path in filter(names.language_of, product)
            if not _silencers(change.new(path)) <= _silencers(change.old(path))
        ]
        settings = self._settings
        if not commented and not settings:
            return
        now = await self._analyse(self._bare(change.restoring(settings).snapshot, commented))
        if hidden := await self._new(self._bare(change.start, commented), now):
            causes = some(commented + settings, 3)
            text = f"Comments or settings in {causes} hide {count(len(hidden), 'new error')}."
            advice = "Fix the errors instead of silencing them, or say why they are wrong."
            self._found.doubts.append(Finding(text, _lines(hidden), advice))

    def _bare(self, snapshot: Snapshot, paths: Sequence[str]) -> Version:
        snapshots, contents = self._change.snapshots, {}
        for path in filter(snapshot.files.__contains__, paths):
            text = snapshots.read(snapshot.files[path]).decode("latin-1")
            bare = SILENCER.sub(lambda mark: "#" * mark[0].endswith("no_type_check"), text)
            contents[path] = snapshots.keep(mode_of(snapshot.files[path]), bare.encode("latin-1"))
        return self._change.version(snapshot.with_files(contents))

    def _coverage(self, final: Analysis, product: Sequence[str]) -> None:
        found, files = self._found, self._change.now.files
        present = [path for path in product if path in files]
        gaps = {one.path: one.reason for one in final.uncovered}
        checked = {_LANGUAGES.get(r.language) for r in final.checks if r.check != "security"}
        for path in present:
            language = names.language_of(path)
            is_script = not language and self._change.new(path).startswith("#!")
            if is_script or names.is_other_code(path) or (language and language not in checked):
                gaps.setdefault(path, "no checker reads it")
            elif language and stat.S_ISLNK(mode_of(files[path])):
                gaps[path] = "it is a link"
        if missed := [path for path in present if path in gaps]:
            evidence = [f"{path}: {gaps[path]}" for path in missed]
            found.doubts.append(Finding(f"No checker covers {some(missed, 3)}.", evidence))
        if plain := [path for path in present if path not in gaps and not names.language_of(path)]:
            found.checks.append(f"not code, so checked only through the tests: {some(plain)}")
        languages = set(map(names.language_of, self._change.paths))
        failed = [
            f"{row.language} {row.check}: {row.reason}"
            for row in final.checks
            if row.state == "failed"
            if _LANGUAGES.get(row.language) in languages or None in languages or not languages
        ]
        if failed:
            found.doubts.append(Finding("Some checks could not run.", list(dict.fromkeys(failed))))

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
            if self._touches(_LANGUAGES.get(row.language))
            if not paths or any(names.within(path, row.project) for path in paths)
        }
        self._found.checks += ["; ".join(parts)] * bool(parts)
        self._found.checks += [f"not checked: {some(sorted(absent))}"] * bool(absent)


def _silencers(text: str) -> set[tuple[str, int]]:
    """Each line that silences a checker, and which of its kind it is."""
    lines = text.split("\n") if SILENCER.search(text) else []
    found: set[tuple[str, int]] = set()
    seen: dict[str, int] = {}
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if SILENCER.search(line):
            alone = line.lstrip().startswith(("#", "//", "/*", "@"))
            key = line.strip() + following.strip() * alone
            seen[key] = seen.get(key, 0) + 1
            found.add((key, seen[key]))
    return found


def _place(one: Diagnostic) -> object:
    return one.path, one.line, one.column, one.code


def _lines(errors: Sequence[Diagnostic]) -> list[str]:
    return [
        f"{d.path}:{d.line}:{d.column}: {f'[{d.code}] ' if d.code else ''}{d.message}"
        for d in errors
    ]
