"""The results of pure tools that still hold."""

from tarloop import Call, CannotCheck, Context, Result

from ..surroundings import Surroundings

_MOST_KEPT = 64


async def _look(ctx: Context) -> Surroundings | None:
    try:
        return await Surroundings.of(ctx)
    except CannotCheck, OSError:
        return None


class Watched:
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


class Cache(Watched):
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


def _key(call: Call) -> str:
    return repr((call.name, sorted(call.arguments.items())))
