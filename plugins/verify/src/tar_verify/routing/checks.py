"""A run's checks: those that still hold, and the one that runs ahead while the model thinks."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from tar_toolkit.languages import language_of
from tar_toolkit.runners import FAILING, RunRequest, TestReport, Watch
from tar_toolkit.sandbox import Sandbox
from tarloop import Call, Context, Result, TarloopError

from ..judging.judgement import Finding, Judgement
from ..judging.names import within
from ..judging.receipt import errors_so_far, so_far
from ..judging.results import Results
from ..settings import VerifySettings
from ..surroundings import Surroundings
from .reuse import Watched

_HEAD_START_S = 1.0
"""A model that replies sooner leaves no time worth using."""


class Checks(Watched):
    """A run's state: what its tests and checks have shown of the files as they last were."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._around: Surroundings | None = None
        self._runs: dict[tuple[str, ...], Results] = {}
        self._judged: dict[tuple[str, ...], Judgement] = {}
        self._requests: dict[str, RunRequest] = {}
        self._failed: set[str] = set()
        self._ahead: asyncio.Task[Judgement | None] | None = None
        self._has_begun = False
        self._errors: asyncio.Future[list[Finding]] | None = None
        self._is_slow = False
        self.heard: set[str] = set()
        """The advisories that the model has had, and the doubts that it need not hear twice."""

    async def begin(self, call: Call) -> None:
        """Take note that the model calls `tr`."""
        await self._begin(call.id)

    @asynccontextmanager
    async def recording(self, call: Call) -> AsyncIterator[None]:
        """Have the model's call of `tr` record what the check would, which can then use it."""
        assert self._ctx.run
        request = RunRequest(Watch(frozenset(filter(language_of, self._ctx.run.changed))))
        self._requests[call.id] = request
        with request.applied():
            yield

    async def keep(self, call: Call, result: Result) -> None:
        """Take note of the result of the model's own call of `tr`."""
        report, request = TestReport.from_data(result.data), self._requests.pop(call.id, None)
        if self._move_to(await self._end(call.id)) and report and result.status in ("pass", "fail"):
            results = Results.of(result, self._ctx.workspace)
            if request and request.watch:
                results = replace(results, recording=request.recording, watched=request.watch.files)
            self._failed.update(results.having(*FAILING))
            self._judged.clear()
            if report.scope.only == "all":
                self._runs[tuple(report.scope.select)] = results

    def run_ahead(self, delay_s: float = _HEAD_START_S) -> None:
        """Start to check the files as they are, in case the model's next turn ends the run."""
        is_wanted = self._ctx.settings.section(VerifySettings).ahead
        if is_wanted and (not self._ahead or self._ahead.done()):
            self._has_begun = False
            self._errors = asyncio.get_running_loop().create_future()
            self._ahead = asyncio.ensure_future(self._judge_ahead(delay_s))

    async def after_change(self) -> str | None:
        """Return what a check finds of the files within a short wait. It goes on afterwards.

        Once the tests have been too slow for that, only the compiler and checkers are awaited.
        """
        wait_s = self._ctx.settings.section(VerifySettings).wait_seconds
        if not wait_s:
            return None
        await self.aclose()
        self.run_ahead(delay_s=0)
        if not (self._ahead and self._errors):
            return None
        awaited: list[asyncio.Future[Any]] = [self._ahead, *[self._errors] * self._is_slow]
        await asyncio.wait(awaited, timeout=wait_s, return_when=asyncio.FIRST_COMPLETED)
        self._is_slow = not self._ahead.done()
        if not self._is_slow and (found := self._ahead.result()):
            text = so_far(found, self.heard)
            self.tell(found)
        else:
            text = errors_so_far(self._errors.result() if self._errors.done() else [])
        return await self._ctx.redact(text) or None

    async def aclose(self) -> None:
        """End the check that runs ahead."""
        if (ahead := self._ahead) and ahead.cancel():
            await asyncio.wait([ahead])

    async def judge(self, select: Sequence[str], again: bool = False) -> Judgement:
        """Return the judgement of the run's files against its start.

        Args:
            again: Run the tests even if the model has seen them run on these files.

        Raises:
            ToolError: A selector names nothing.
        """
        ahead = self._ahead
        if ahead and self._has_begun and tuple(select) == tuple(self._ctx.settings.tests):
            again &= bool(self._runs)
            await asyncio.wait([ahead])
        await self.aclose()
        self._ahead = None
        return await self._judge(select, again)

    def tell(self, found: Judgement) -> Result:
        """Return what the model is told of a judgement, and remember that it was."""
        result = found.result(self.heard)
        self.heard.update(found.advisories)
        self.heard.update(one.text for one in found.doubts if one.kind != "untested")
        return result

    def _note_errors(self, failures: list[Finding]) -> None:
        if self._errors and not self._errors.done():
            self._errors.set_result(failures)

    async def _judge_ahead(self, delay_s: float) -> Judgement | None:
        await asyncio.sleep(delay_s)
        with suppress(TarloopError):
            # Tests that can reach a database or a granted folder run only when they are asked for.
            if await self._ctx.service(Sandbox).is_isolated():
                self._move_to(await self._begin("judge"))
                self._has_begun = tuple(select := self._ctx.settings.tests) not in self._judged
                return await self._judge(select, again=False)
        return None

    async def _judge(self, select: Sequence[str], again: bool) -> Judgement:
        from ..judging.change import of_run
        from ..judging.judge import Request, judge

        ctx, key = self._ctx, tuple(select)
        self._move_to(await self._begin("judge"))
        if key in self._judged and not again:
            return self._judged[key]
        request = Request(key, on_errors=self._note_errors)
        found = await judge(ctx, lambda: of_run(ctx), request, None if again else self._fresh)
        failed = sorted(t for t in self._failed if any(within(t, s) for s in found.select or "."))
        if (
            failed
            and not (found.failures or found.still_failing or found.flaky)
            and found.has_tests
        ):
            found.call_flaky(failed)
        if self._move_to(await self._end("judge")):
            self._judged[key] = found
            self._failed.update(found.failing, found.still_failing, found.flaky)
        return found

    def _fresh(self, now: Surroundings, select: Sequence[str]) -> Results | None:
        holds = self._around and self._around.still_hold(now)
        return self._runs.get(tuple(select)) if holds else None

    def _move_to(self, now: Surroundings | None) -> bool:
        """Forget all that no longer holds. False if what holds now cannot be known."""
        if not (now and self._around and self._around.still_hold(now)):
            self._around, self._runs, self._judged, self._failed = now, {}, {}, set()
        return now is not None
