"""Hands out the cells that have no result yet, and is the only writer of results."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from tarloop import Settings, TarloopError, explain, in_thread

from ..bundles import Bundle, pack
from ..records import Cell, Record
from ..task import Task
from .plan import Plan
from .store import Store
from .worker import Done

Execute = Callable[[Bundle, Cell, Done | None], Awaitable[Done]]
MAX_FAILURES = 10
"""If the provider fails so many runs in a row, it is down."""


@dataclass
class Driver:
    plan: Plan
    store: Store
    settings: Settings
    concurrency: int
    on_result: Callable[[Record], object] = lambda record: None
    rescore: bool = False
    max_cost: float | None = None
    stopped: str = ""
    """Why it started no more runs."""
    results: dict[Cell, Record] = field(default_factory=dict)
    """Those that are known to be for the tasks as they are now."""
    _spent: float = 0
    _failures: int = 0

    async def run(self, tasks: list[Task], execute: Execute) -> None:
        """Only the tasks in hand are held in memory."""
        slots = asyncio.Semaphore(self.concurrency)

        async def one(bundle: Bundle, cell: Cell, earlier: Done | None) -> None:
            try:
                self._take(await execute(bundle, cell, earlier), attempted=not earlier)
            finally:
                slots.release()

        try:
            async with asyncio.TaskGroup() as group:
                for task in tasks:
                    begun = any(cell in self.store.records for cell in self.plan.cells(task))
                    if (self.stopped and not begun) or not (bundle := await self._pack(task)):
                        continue
                    for cell, earlier in self._open_cells(bundle):
                        await slots.acquire()
                        if self.stopped:
                            slots.release()
                            break
                        group.create_task(one(bundle, cell, earlier))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _pack(self, task: Task) -> Bundle | None:
        def read() -> Bundle:
            bundle = pack(task, self.settings)
            assert bundle.key  # Hashed here, off the event loop.
            return bundle

        status, reason = "skipped", task.cannot_run
        if not reason:
            try:
                return await in_thread(read)
            except (TarloopError, OSError, ValueError) as error:
                status, reason = "error", f"Cannot read the task's files. {explain(error)}"
        blank = partial(Record.blank, task, status=status, reason=reason)
        for cell in self.plan.cells(task):
            if (held := self.store.records.get(cell)) and held.question:  # Paid for, so it is kept.
                self._report(blank(cell))
            elif not self.rescore:
                self._take(Done(blank(cell), {}), attempted=False)
        return None

    def _open_cells(self, bundle: Bundle) -> list[tuple[Cell, Done | None]]:
        """Each with its earlier attempt, if only the scoring is left to do."""
        cells: list[tuple[Cell, Done | None]] = []
        task = bundle.task
        for cell in self.plan.cells(task):
            held, reason = self.store.records.get(cell), "The task has changed since this run."
            if held and held.question == bundle.question:
                rejudge = task.rubric and self.plan.judge not in ("", held.judge)
                again = self.rescore or held.key != bundle.key or rejudge
                earlier = self.store.attempt(cell) if again or task.source == "swe-bench" else None
                if not again and (earlier or task.source != "swe-bench"):
                    self._report(held)
                    continue
                if earlier and cell.model:
                    cells.append((cell, earlier))
                    continue
                reason = "The file with its answer is lost or damaged."
            if not self.rescore or (held and not cell.model):
                cells.append((cell, None))
            elif held and held.question:
                self._report(Record.blank(task, cell, reason=f"{reason} Run it again."))
            elif held:
                self._report(held)
        return cells

    def _report(self, record: Record) -> None:
        self.results[record.cell] = record
        self.on_result(record)

    def _take(self, done: Done, attempted: bool) -> None:
        self._report(record := done.record)
        try:
            self.store.add(done)
        except OSError as error:  # The runs under way still get their chance to be stored.
            self.stopped = f"Cannot write to {self.store.folder}: {error.strerror}."
        self._spent += (record.usage.cost or 0) * attempted + (record.judge_usage.cost or 0)
        if self.max_cost and self._spent >= self.max_cost:
            self.stopped = f"The money budget of ${self.max_cost:g} is used up."
        if attempted and record.outcome:
            self._failures = 0 if record.question else self._failures + 1
            if self._failures >= MAX_FAILURES:
                self.stopped = f"{MAX_FAILURES} runs in a row were cut short. {record.reason}"
