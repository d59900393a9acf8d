"""Models as an evaluation uses them: paced, and with a provider's failure told from the model's."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import copy

from tarloop import (
    Catalog,
    Context,
    ContextOverflow,
    Model,
    ModelError,
    Reply,
    Request,
    Settings,
    Toolbox,
)


class Pace:
    """Spaces requests evenly."""

    def __init__(self, per_minute: float | None, wait_first: bool = False) -> None:
        self._gap = 60 / per_minute if per_minute else 0
        self._next = time.monotonic() + self._gap * wait_first

    async def wait(self) -> float:
        """The seconds that it took."""
        now = time.monotonic()
        turn = max(now, self._next)
        self._next = turn + self._gap
        await asyncio.sleep(turn - now)
        return turn - now


class Line:
    """One run's way to its model."""

    def __init__(self, name: str, settings: Settings, host: Toolbox, pace: Pace) -> None:
        self.name, self.settings, self.host, self.pace = name, settings, host, pace
        self.failure = ""
        """Why the provider could not answer, if it could not."""
        self.waited = 0.0

    def model(self, seed: int | None) -> Model:
        seeded = self.settings.override(models={} if seed is None else {"seed": seed})
        return _Paced(Catalog().driver(self.name, seeded), self)


class _Paced(Model):
    def __init__(self, inner: Model, line: Line) -> None:
        self._inner, self._line = inner, line
        self.provider, self.name, self.secrets = inner.provider, inner.name, inner.secrets
        self.reasons = inner.reasons

    @asynccontextmanager
    async def connect(self, ctx: Context) -> AsyncIterator[Model]:
        # An embedded model is loaded once for each Toolbox, and the host's outlasts the run's.
        where = self._line.host.context if self.provider == "local" else ctx
        async with self._inner.connect(where) as own:
            connected = copy(self)
            connected._inner = own
            yield connected

    async def complete(self, request: Request) -> Reply:
        self._line.waited += await self._line.pace.wait()
        try:
            return await self._inner.complete(request)
        except ContextOverflow:
            raise
        except ModelError as error:
            self._line.failure = str(error)
            raise
