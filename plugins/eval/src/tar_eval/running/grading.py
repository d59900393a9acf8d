"""Gives an attempt its status, after checking that its task can be scored here at all.

The checks come first and do not depend on the answer, so leaving a task out favours no strategy.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from tarloop import CannotCheck, Settings, Toolbox, Usage, UsageError

from ..bundles import Bundle
from ..drivers import Line, Pace
from ..judging import DECOY, Judged, judge
from ..patches import as_patch
from ..records import Record
from ..scoring import Tested, score
from ..trees import Changes
from .plan import Plan, cpus


class Grader:
    def __init__(self, plan: Plan, settings: Settings, host: Toolbox) -> None:
        self._plan, self._settings, self._host = plan, settings, host
        self._shared: dict[tuple[str, str], asyncio.Future[Any]] = {}
        self._cores = asyncio.Semaphore(cpus())  # Tests that wait for a core would run out of time.

    async def grade(self, bundle: Bundle, record: Record, changes: Changes, pace: Pace) -> None:
        """Fill in the record. Raises where the fault is not the answer's."""
        if bundle.task.verification:
            record.scored_by = "tests"
            await self._by_tests(bundle, record, changes)
        elif bundle.task.rubric:
            record.scored_by = "rubric"
            await self._by_rubric(bundle, record, changes, pace)
        else:
            record.status, record.reason = "unscored", "It has no tests and no rubric."

    async def prove(self, bundle: Bundle) -> None:
        """Raises if the reference solution fails here, or if no change at all passes."""
        if rules := bundle.task.verification:
            if bundle.solution:
                _require_pass(await self._reference(bundle))
            if not rules.validated and (await self._unchanged(bundle)).status == "pass":
                raise CannotCheck("The tests pass without any change, so they show nothing.")

    async def _reference(self, bundle: Bundle) -> Tested:
        return await self._once("full", bundle, lambda: self._score(bundle, bundle.solution))

    async def _unchanged(self, bundle: Bundle) -> Tested:
        return await self._once("empty", bundle, lambda: self._score(bundle, {}))

    async def _may_skip(self, bundle: Bundle) -> frozenset[str]:
        """The tests that are skipped with the reference solution or, if there is none, without."""
        if bundle.task.verification and bundle.task.verification.must_pass:
            return frozenset()
        baseline = self._reference if bundle.solution else self._unchanged
        return (await baseline(bundle)).skipped

    async def _score(self, bundle: Bundle, changes: Changes) -> Tested:
        may_skip = await self._may_skip(bundle) if changes != bundle.solution else ()
        async with self._cores:
            try:
                return await score(bundle, changes, self._settings, may_skip)
            except UsageError as error:  # The answer may have broken a settings file.
                return Tested("unknown", str(error))

    async def _by_tests(self, bundle: Bundle, record: Record, changes: Changes) -> None:
        proven = bool(bundle.solution) and record.strategy != "reference"
        if record.model:
            await self.prove(bundle)
        elif proven:
            _require_pass(await self._reference(bundle))
        if not changes:
            tested = await self._unchanged(bundle)
        elif changes == bundle.solution:
            tested = await self._reference(bundle)
        else:
            tested = await self._score(bundle, changes)
        if proven and tested.status in ("unknown", "timeout"):
            # It is the answer's fault only if this machine can still pass the reference.
            _require_pass(await self._score(bundle, bundle.solution))
            if tested.status == "unknown":
                tested = await self._score(bundle, changes)
        elif tested.status == "unknown":
            raise CannotCheck(tested.reason)
        correct, record.reason = tested.status == "pass", tested.reason
        if correct and proven and (lost := (await self._reference(bundle)).passed - tested.passed):
            file, count = lost.most_common(1)[0]
            correct, record.reason = False, f"{count} tests of {file} did not run."
        record.status, record.dropped = "correct" if correct else "wrong", tested.dropped

    async def _by_rubric(
        self, bundle: Bundle, record: Record, changes: Changes, pace: Pace
    ) -> None:
        task, plan = bundle.task, self._plan
        settings = self._settings.model_copy(update={"base_url": plan.judge_url})
        record.judge, record.judge_usage = plan.judge, Usage()

        async def ask(answer: str) -> Judged:
            judged = await judge(task, answer, Line(plan.judge, settings, self._host, pace))
            record.judge_usage += judged.usage
            return judged

        answer = f"{record.answer}\n\n{as_patch(bundle.codebase, changes)}".strip()
        best = f"{task.solution.answer}\n\n{as_patch(bundle.codebase, bundle.solution)}".strip()
        if plan.judge and best:
            judged = _graded(await self._once("full", bundle, lambda: ask(best)))
            if not judged.correct and record.strategy != "reference":
                raise CannotCheck(f"The judge rejects the reference answer. {judged.reason}")
        if plan.judge and _graded(await self._once("decoy", bundle, lambda: ask(DECOY))).correct:
            raise CannotCheck("The judge accepts an answer that says nothing.")
        if not answer:
            record.status, record.reason = "wrong", "There is no answer."
        elif not plan.judge:
            record.status, record.reason = "unscored", "It needs a judge: pass --judge."
        else:
            judged = judged if answer == best else _graded(await ask(answer))
            record.status, record.reason = "correct" if judged.correct else "wrong", judged.reason

    async def _once[T](self, name: str, bundle: Bundle, work: Callable[[], Awaitable[T]]) -> T:
        """What all of a task's cells share. An exception is not kept."""
        if (key := (name, bundle.key)) not in self._shared:
            self._shared[key] = asyncio.ensure_future(work())
        try:
            found: T = await self._shared[key]
        except BaseException:
            self._shared.pop(key, None)
            raise
        return found


def _require_pass(reference: Tested) -> None:
    if reference.status != "pass":
        raise CannotCheck(f"The reference solution does not pass here. {reference.reason}")


def _graded(judged: Judged) -> Judged:
    if judged.correct is None:
        raise CannotCheck(judged.reason)
    return judged
