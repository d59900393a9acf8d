"""Judges by the compiler and by the project's own checks. docs/checks.md has the rules."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Awaitable, Sequence
from itertools import chain

from tar_toolkit.checking import ProjectCheck, find_checks
from tar_toolkit.languages import Language, installed, language_of
from tar_toolkit.snapshots import mode_of
from tar_toolkit.text import some
from tarloop import TarloopError, in_thread

from .bench import Bench
from .change import Version
from .checks.advice import advise
from .checks.chosen import Chosen
from .checks.compiler import Compiler
from .checks.reports import Outcome
from .checks.suppressions import Silencers
from .commands import ListedChecks
from .dependencies import judge_dependencies
from .judgement import Finding, Judgement
from .material import Material
from .syntax import judge_syntax

ADVICE_S = 1.0
"""How long a cold command waits for advice on a large tree, once the other checks are done."""
LARGE_TREE = 2_000
"""With fewer files than this, advice is hardly slower than the tests that it runs beside."""
_AT_ONCE = 4
_MOST_ASKED = 20
_NO_PROGRAM = b"\n}]) ( [ { \" ' <script> this is no program\n"


class Code:
    def __init__(self, bench: Bench, found: Judgement) -> None:
        self._bench, self._change, self._found = bench, bench.change, found
        self._listed = ListedChecks(bench)
        self._chosen: list[Chosen] = []
        self._silencers = Silencers({}, {}, None)
        self._settings: dict[Language, list[str]] = {}
        self._judging: dict[Chosen, asyncio.Future[Outcome]] = {}
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._analysed = asyncio.Event()

    async def analyse_final(self) -> Outcome:
        """It needs to know nothing of the tests, and so can run while they do."""
        outcome, work, advising = Outcome(), [], []
        try:
            await in_thread(self._prepare)
            packs = [one for one in installed("checkers") if self._has_sources(one)]
            work = [asyncio.ensure_future(_guarded(self._compile(pack))) for pack in packs]
            for one in self._chosen:
                if one.is_needed() and not one.check.is_compiler:
                    self._start(one)
            advising = [asyncio.ensure_future(self._advise(pack)) for pack in packs]
            others = self._listed.judge(), self._data_files(), judge_dependencies(self._bench)
            work += (asyncio.ensure_future(_guarded(one)) for one in others)
            parts = await asyncio.gather(*work)
            own = await asyncio.gather(*self._judging.values())
            for part in (*parts[: len(packs)], *own, *parts[len(packs) :]):
                outcome.add(part)
            if advising:
                is_large = len(self._change.now.files) > LARGE_TREE
                is_hurried = is_large and self._bench.ctx.toolbox.one_shot
                await asyncio.wait(advising, timeout=ADVICE_S if is_hurried else None)
            for task in advising:
                late = Outcome(left_out=[("too slow", "advice")])
                outcome.add(task.result() if task.done() else late)
        except TarloopError as error:
            outcome.doubts.append(_unchecked(error))
        finally:
            tasks = *work, *advising, *self._judging.values()
            if pending := [one for one in tasks if one.cancel()]:
                await asyncio.wait(pending)
            self._analysed.set()
        return outcome

    async def judge(self, final: Outcome, material: Material) -> None:
        """Add what the checks found to the judgement."""
        found = self._found
        if not final.failures:
            final.add(await _guarded(self._listed.under_old_settings(material.product)))
        found.failures[:0] = final.failures
        found.doubts += final.doubts
        found.advisories += dict.fromkeys(final.advisories)
        reasons = defaultdict(list)
        for reason, name in dict.fromkeys(final.left_out):
            reasons[reason].append(name)
        parts = [some(dict.fromkeys(final.ran), 8)] * bool(final.ran)
        parts += (f"{reason}: {some(names)}" for reason, names in reasons.items())
        found.checks += [f"checks: {'; '.join(parts)}"] * bool(parts)
        places = self._silencers.places()
        if silenced := [f"{path}:{line}" for path, line in places if self._is_checked(path)]:
            found.checks.append(f"new comments that silence checks: {some(silenced, 4)}")
        found.proven.add("code")

    async def checked(self, paths: Sequence[str]) -> set[str]:
        """Those of these changed files that a check of the project reads, and finds fault with
        once they are spoiled. A formatter does not count. It waits for `analyse_final`."""
        await self._analysed.wait()
        paths = [path for path in paths if path in self._change.now.files]
        chosen = [one for one in self._chosen if one.decides]
        read: set[str] = set()
        if not paths or not (self._listed.passed or any(one.may_read(paths) for one in chosen)):
            return read
        try:
            spoiled = await in_thread(lambda: self._spoiled(paths))
            for one in chosen:
                read |= await one.reads(spoiled, paths)
            if read.issuperset(paths) or (named := await self._listed.faults(spoiled)) is None:
                return read
            if len(paths) == 1:
                return set(paths)
            read |= named.intersection(paths)
            # A command may stop at its first error, or name no file.
            for path in [path for path in paths if path not in read][:_MOST_ASKED]:
                if await self._listed.faults(self._spoiled([path])) is not None:
                    read.add(path)
        except TarloopError:
            pass
        return read

    def _is_checked(self, path: str) -> bool:
        """Whether anything that heeds comments has judged this source."""
        pack = language_of(path)
        if pack and pack.has("checkers") and not pack.load("checkers").compiles_apart:
            return True
        own = (one.decides and one.may_read([path]) for one in self._chosen)
        return bool(self._listed.passed) or any(own)

    def _spoiled(self, paths: Sequence[str]) -> Version:
        change = self._change
        contents = {
            path: change.snapshots.keep(
                mode_of(change.now.files[path]), _NO_PROGRAM + change.new(path).encode()
            )
            for path in paths
        }
        return change.version(change.now.with_files(contents))

    def _prepare(self) -> None:
        bench, change = self._bench, self._change
        if not change.paths:
            return
        for pack, conventions in bench.packs.conventions.items():
            self._settings[pack] = [
                path
                for path in change.paths
                if conventions.checker_part(path, change.old(path))
                != conventions.checker_part(path, change.new(path))
            ]
        folders = self._projects()
        checks = find_checks(change.before, folders)
        is_same = not checks or all(
            language_of(path) and path not in {one.source for one in checks}
            for path in change.paths
        )
        later: list[ProjectCheck] = checks if is_same else find_checks(change.after, folders)
        self._chosen = [Chosen(bench, one, later, self._settings[one.pack]) for one in checks]
        self._silencers = Silencers.of(bench)

    def _has_sources(self, pack: Language) -> bool:
        paths = chain(self._change.paths, self._change.now.files)
        return any(path.endswith(pack.suffixes) for path in paths)

    def _projects(self) -> list[str]:
        """The folders with a manifest that hold a changed file."""
        folders = level = set(map(posixpath.dirname, self._change.paths))
        while level := set(map(posixpath.dirname, level)) - folders:
            folders = folders | level
        names = [name for pack in installed() for name in pack.manifests]
        files = self._change.start.files
        return sorted(one for one in folders if any(f"{one}/{name}" in files for name in names))

    def _start(self, chosen: Chosen) -> Awaitable[Outcome]:
        async def judge() -> Outcome:
            async with self._turns:
                return await chosen.judge(self._silencers)

        if chosen not in self._judging:
            self._judging[chosen] = asyncio.ensure_future(_guarded(judge()))
        return self._judging[chosen]

    async def _compile(self, pack: Language) -> Outcome:
        async def has_own_types(path: str) -> bool:
            own = [
                one
                for one in self._chosen
                if one.check.pack is pack and one.check.checker.check == "types"
                if one.check.inside(path) is not None
            ]
            if any(one.check.is_compiler for one in own):
                return False
            await asyncio.gather(*map(self._start, own))
            return any(one.decides for one in own)

        compiler = Compiler(self._bench, pack, self._settings.get(pack, ()), has_own_types)
        return await compiler.judge(self._silencers) if compiler.is_needed() else Outcome()

    async def _advise(self, pack: Language) -> Outcome:
        own = [one for one in self._chosen if one.check.pack is pack and one.is_needed()]
        kinds = {
            one.check.checker.check
            for one in own
            if not one.check.checker.formats and (await one.program()).path
        }
        return await advise(self._bench, pack, kinds)

    async def _data_files(self) -> Outcome:
        return await in_thread(lambda: judge_syntax(self._change))


async def _guarded(work: Awaitable[Outcome]) -> Outcome:
    try:
        return await work
    except TarloopError as error:
        return Outcome(doubts=[_unchecked(error)])


def _unchecked(error: TarloopError) -> Finding:
    return Finding("The code could not be checked.", [str(error)], kind="not-run")
