"""Results that still hold: those of pure tools for the model, and checks for the gate."""

from collections.abc import Sequence

from tar_toolkit.runners import FAILING, TestReport
from tarloop import Call, CannotCheck, Context, Result

from ..judging.judgement import Judgement
from ..judging.names import within
from ..judging.results import Results
from ..surroundings import Surroundings

_MOST_KEPT = 64


async def _look(ctx: Context) -> Surroundings | None:
    try:
        return await Surroundings.of(ctx)
    except (CannotCheck, OSError):
        return None


class _Watched:
    """A result is kept only if nothing changed between the looks before and after its call."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._before: dict[str, Surroundings] = {}

    async def _begin(self, id: str) -> Surroundings | None:
        if around := await _look(self._ctx):
            self._before[id] = around
        return around

    async def _end(self, id: str) -> Surroundings | None:
        before = self._before.pop(id, None)
        after = before and await _look(self._ctx)
        return after if before and after and before.still_hold(after) else None


class Cache(_Watched):
    """A run's state. Settings are no part of its keys, since they cannot change during a run."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._kept: dict[str, tuple[Surroundings, Result]] = {}
        self._answered: dict[str, str] = {}

    async def answer(self, call: Call) -> Result | None:
        now, kept = await self._begin(call.id), self._kept.get(_key(call))
        if now and kept and kept[0].still_hold(now):
            del self._before[call.id]
            self._answered[call.id] = _key(call)
            return kept[1]
        return None

    async def keep(self, call: Call, result: Result) -> bool:
        """True if the result came from here."""
        if self._answered.pop(call.id, None) == _key(call):
            return result.status != "error"
        if (around := await self._end(call.id)) and result.status not in ("unknown", "error"):
            self._kept[_key(call)] = around, result
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return False


class Checks(_Watched):
    """A run's state: what its tests and checks have shown of the files as they last were."""

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._around: Surroundings | None = None
        self._runs: dict[tuple[str, ...], Results] = {}
        self._judged: dict[tuple[str, ...], Judgement] = {}
        self._failed: set[str] = set()

    async def begin(self, call: Call) -> None:
        await self._begin(call.id)

    async def keep(self, call: Call, result: Result) -> None:
        """Take note of the model's own call of `tr`."""
        report = TestReport.from_data(result.data)
        if self._move_to(await self._end(call.id)) and report and result.status in ("pass", "fail"):
            results = Results.of(result, self._ctx.workspace)
            self._failed.update(results.having(*FAILING))
            self._judged.clear()
            if report.scope.only == "all":
                self._runs[tuple(report.scope.select)] = results

    async def judge(self, select: Sequence[str], again: bool = False) -> Judgement:
        """The run's files against its start. `again` runs the tests even if they have just run."""
        from ..judging.change import of_run
        from ..judging.judge import judge

        ctx, key = self._ctx, tuple(select)
        self._move_to(await self._begin("judge"))
        if key in self._judged and not again:
            return self._judged[key]
        found = await judge(ctx, lambda: of_run(ctx), select, None if again else self._fresh)
        failed = sorted(t for t in self._failed if any(within(t, s) for s in found.select or "."))
        if failed and found.outcome == "verified":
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


def _key(call: Call) -> str:
    return repr((call.name, sorted(call.arguments.items())))
