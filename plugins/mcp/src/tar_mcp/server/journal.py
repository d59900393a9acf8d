"""Records a server's calls as a series of runs, so that memory does not grow with its age."""

import asyncio
import contextvars
import gc
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack, nullcontext
from copy import copy
from dataclasses import dataclass
from typing import Any

from tarloop import Context, Result, TarloopError, Toolbox, in_thread, log, own_verdict
from tarloop.events import CallFinished, CallStarted, Event

from ..settings import McpSettings
from .retention import EVICTABLE, evict_journals

MAX_TRACE_BYTES = 4 << 20
"""A run keeps its events in memory, so later calls go to a new one."""
_CANCELLED = "Cancelled: this call did not finish, and may have run in part or not at all."


@dataclass
class _Stretch:
    """An open run."""

    ctx: Context
    exits: AsyncExitStack
    calls: int = 0
    """How many are going on."""

    def is_full(self) -> bool:
        assert self.ctx.run
        try:
            size = self.ctx.run.trace.stat().st_size
        except OSError:  # Someone has cleared the folder of runs.
            return True
        return size > MAX_TRACE_BYTES or self.ctx.stop_reason is not None


class Journal:
    def __init__(self, box: Toolbox, settings: McpSettings, shared: bool) -> None:
        self._box, self._settings = box, settings
        self.shared = shared
        self._marks: dict[str, Any] = {"served": True, "shared": shared, EVICTABLE: True}
        """A served run holds the lock only while a call writes. A shared one is never rewound.
        `follows` is the trace of the last run that changed files, for `rewind` to go on in."""
        self._current: _Stretch | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._opening, self._writing = asyncio.Lock(), asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()

    def start(
        self,
        name: str,
        arguments: dict[str, Any] | None,
        on_event: Callable[[Event], object],
        caller: str,
    ) -> asyncio.Task[Result]:
        """The call, in a task of its own, which can clean up in peace after one `cancel()`."""
        return self._spawn(self._call(name, arguments, on_event, caller))

    async def aclose(self) -> None:
        """Wait for the calls, which their requests have cancelled, and end the run."""
        self._retire()
        while self._tasks:
            await asyncio.wait(self._tasks)
            self._retire()

    async def _call(
        self,
        name: str,
        arguments: dict[str, Any] | None,
        on_event: Callable[[Event], object],
        caller: str,
    ) -> Result:
        tool = self._box.tools.get(name)
        effects = tool.effects if tool else frozenset()
        if "execute" in effects and "write" not in effects:
            async with self._writing:  # A check must see the changes that were sent before it.
                pass
        async with self._writing if "write" in effects else nullcontext():
            try:
                stretch = await self._join()
            except TarloopError as error:
                return Result(status="error", text=f"Nothing ran. {error}")
            try:
                ctx = copy(stretch.ctx)
                ctx.caller = caller
                return await self._recorded(ctx, name, arguments, on_event)
            finally:
                if (run := stretch.ctx.run) and run.files:
                    self._marks["follows"] = str(run.trace)
                self._leave(stretch)

    async def _recorded(
        self,
        ctx: Context,
        name: str,
        arguments: dict[str, Any] | None,
        on_event: Callable[[Event], object],
    ) -> Result:
        unanswered = None

        def watch(event: Event) -> None:
            nonlocal unanswered
            if type(event) is CallStarted:
                unanswered = event.call
            elif type(event) is CallFinished:
                unanswered = None
            on_event(event)

        try:
            return await self._box.call(name, arguments, within=ctx, on_event=watch)
        finally:
            if unanswered:
                result = Result(status="error", text=_CANCELLED)
                await ctx.emit(CallFinished(call=unanswered, result=result))

    async def _join(self) -> _Stretch:
        async with self._opening:
            if self._timer:
                self._timer.cancel()
            if self._current and self._current.is_full():
                self._retire()
            if self._current is None:
                exits = AsyncExitStack()
                run = self._box.record("Calls over MCP", settings=self._marks)
                self._current = _Stretch(await exits.enter_async_context(run), exits)
            self._current.calls += 1
            return self._current

    def _leave(self, stretch: _Stretch) -> None:
        stretch.calls -= 1
        if stretch.calls:
            return
        if stretch is self._current:
            delay = 0 if stretch.is_full() else self._settings.idle_s
            self._timer = asyncio.get_running_loop().call_later(delay, self._retire)
        else:
            self._end_soon(stretch)

    def _retire(self) -> None:
        """The run takes no more calls, and ends with the last of those that it has."""
        stretch, self._current = self._current, None
        if stretch and not stretch.calls:
            self._end_soon(stretch)

    def _end_soon(self, stretch: _Stretch) -> None:
        ending = self._spawn(self._end(stretch), contextvars.Context())  # Under no request's span.
        # One cycle in a tool keeps all the run's events, and the command collects rarely.
        ending.add_done_callback(lambda _: gc.collect())

    async def _end(self, stretch: _Stretch) -> None:
        assert stretch.ctx.run
        try:
            async with stretch.exits:
                await self._box.finish(stretch.ctx, own_verdict(stretch.ctx.run))
        except TarloopError as error:
            log("warning", str(error))
        runs_dir = self._box.settings.runs_dir
        await in_thread(lambda: evict_journals(runs_dir, self._settings.journal_mb))

    def _spawn[T](
        self, work: Coroutine[Any, Any, T], context: contextvars.Context | None = None
    ) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work, context=context))
        task.add_done_callback(self._tasks.discard)
        return task
