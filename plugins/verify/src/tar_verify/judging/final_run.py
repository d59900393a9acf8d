"""Runs the tests on the final files: the likeliest to fail first, and with an eye for a hang."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from tar_toolkit.languages import is_test_file, language_of
from tar_toolkit.runners import PASSING, Affected, RunRequest, Watch, file_of
from tarloop import events

from . import hangs, names
from .bench import Bench
from .results import Results
from .versions import Versions

QUICK_SUITE_S = 3.0
"""A suite that ends sooner gains nothing from running some of its tests first."""
_SCOUT_SHARE = 0.1
_MOST_GUESSED_SHARE = 0.34

Scouted = Callable[[Results, list[str]], Awaitable[bool]]
"""Takes the results of the first tests and their selectors. True if they settle the verdict."""


class FinalRun:
    """Args:
    known: What the last recorded run tells of the tests.
    """

    def __init__(
        self, bench: Bench, versions: Versions, scope: Sequence[str], known: Affected
    ) -> None:
        self._bench, self._change, self._versions = bench, bench.change, versions
        self._scope, self._known = list(scope), known
        self.watch = Watch(frozenset(filter(self._is_watched, self._change.paths)))
        self.start = versions.kept(self._change.first) or Results()
        """A run of all the tests on the start, if there is one. It tells how long they may take."""

    async def run(self, settles: Scouted, prepare: Scouted) -> Results:
        """Return the results of all the tests, or of the first ones if `settles` says so.

        Args:
            prepare: Does, from the first tests' results, what work it can while the others run.
        """
        select, seconds = self._first_tests(), self._known.whole_seconds
        is_isolated = await self._bench.is_isolated()
        if not select or (seconds < QUICK_SUITE_S if seconds else not is_isolated):
            return await self._all()
        may_start = asyncio.Event()

        async def scout() -> Results | None:
            if not seconds:  # It may be a quick suite after all.
                may_start.set()
                await asyncio.sleep(QUICK_SUITE_S / 2)
            first = await self.recorded(select, is_aside=True, fail_fast=True)
            if await settles(first, select):
                return first
            may_start.set()
            if is_isolated:
                await prepare(first, select)
            return None

        async def rest() -> Results:
            patience = _SCOUT_SHARE * seconds + QUICK_SUITE_S if seconds and is_isolated else None
            await asyncio.wait([waiting], timeout=patience)
            return await self._all()

        waiting = asyncio.ensure_future(may_start.wait())
        scouting, whole = asyncio.ensure_future(scout()), asyncio.ensure_future(rest())
        try:
            await asyncio.wait([scouting, whole], return_when=asyncio.FIRST_COMPLETED)
            return (scouting.done() and scouting.result()) or await whole
        finally:
            if pending := [task for task in (waiting, scouting, whole) if task.cancel()]:
                await asyncio.wait(pending)

    async def recorded(
        self,
        select: Sequence[str],
        limit_s: float | None = None,
        is_aside: bool = False,
        fail_fast: bool = False,
    ) -> Results:
        """Run tests on the final files, and record which changed lines they execute."""
        request = RunRequest(self.watch, fail_fast=fail_fast, is_aside=is_aside)
        run = asyncio.ensure_future(self._bench.test_final(select, limit_s, request))
        try:
            began, usual = time.monotonic(), None if select else self._known.whole_seconds
            while not is_aside and not (await asyncio.wait([run], timeout=1))[0]:
                done = min(time.monotonic() - began, 0.99 * usual) if usual else None
                await self._bench.ctx.emit(events.Progress(text="testing", done=done, total=usual))
            return await run
        finally:
            if run.cancel():
                await asyncio.wait([run])

    async def _all(self) -> Results:
        limit = self._bench.ctx.settings.tool_timeout_s
        if hangs.patience(self.start) == math.inf and (results := await self._unless_hung()):
            return results
        patience = hangs.patience(self.start)
        results = await self.recorded(self._scope, min(patience, limit))
        if results.timed_out and patience < limit and not await self._is_hung(results):
            results = await self.recorded(self._scope)
        return replace(results, is_whole=True)

    async def _unless_hung(self) -> Results | None:
        """None if the tests go on for much longer than they take on the start."""
        began, run = time.monotonic(), asyncio.ensure_future(self.recorded(self._scope))
        usual = hangs.GRACE_S + hangs.FACTOR * (self._known.whole_seconds or 0)
        tasks = [run]
        try:
            await asyncio.wait(tasks, timeout=usual)
            if not run.done() and self._change.paths and await self._bench.is_isolated():
                tasks.append(asyncio.ensure_future(self._test_start()))
                await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                left = began + hangs.patience(self.start) - time.monotonic()
                if left < math.inf and not (await asyncio.wait([run], timeout=max(left, 0)))[0]:
                    return None
            results = await run
            if results.timed_out and self._change.paths:
                await self._test_start()
            return replace(results, is_whole=True)
        finally:
            if pending := [task for task in tasks if task.cancel()]:
                await asyncio.wait(pending)

    async def _test_start(self) -> Results:
        self.start = await self._versions.test(self._change.first, self._scope)
        return self.start

    async def _is_hung(self, results: Results) -> bool:
        """New or repaired tests may have used up the time before a quick one began."""
        start = self.start
        if not hangs.were_quick(results.running, start, self._change.paths):
            return False
        if all(start.outcomes.get(test) in PASSING for test in results.having(*PASSING)):
            return True
        return (await self._bench.test_final(results.running, hangs.patience(start))).timed_out

    def _is_watched(self, path: str) -> bool:
        return bool(language_of(path)) and path in self._change.now.files

    def _first_tests(self) -> list[str]:
        """Those that the record says are likeliest to fail. Without one, a guess by names."""
        known, chosen = self._known, list[str]()
        if not known.whole_seconds:
            chosen = self._guessed()
        else:
            left, by_file = _SCOUT_SHARE * known.whole_seconds, dict[str, float]()
            for test, seconds in known.seconds.items():
                by_file[file_of(test)] = by_file.get(file_of(test), 0) + seconds
            for one in known.likely:
                if (cost := known.seconds.get(one, by_file.get(one, 0))) <= left:
                    left -= cost
                    chosen.append(one)
        scope = self._scope
        chosen = [one for one in chosen if not scope or any(names.within(one, s) for s in scope)]
        return [] if set(chosen) >= set(scope) and scope else chosen

    def _guessed(self) -> list[str]:
        """The changed test files, and those that are named after a changed source."""
        change = self._change
        tests = [path for path in change.now.files if language_of(path) and is_test_file(path)]
        stems = {names.plain_stem(path) for path in self.watch.files if not is_test_file(path)}
        found = [
            path
            for path in tests
            if (subject := names.subject_of(path)) is not None
            if path in self.watch.files or subject in stems
        ]
        return found if len(found) <= _MOST_GUESSED_SHARE * len(tests) else []
