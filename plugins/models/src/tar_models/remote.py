"""The base of the drivers for HTTP APIs. It joins an API's format to a session that sends it."""

from contextlib import AbstractAsyncContextManager, aclosing

from tarloop import Context, Model, Usage

from .api import Api


class Remote(Api):
    """An `Api` that a run can connect to."""

    async def cost(self, usage: Usage) -> float | None:
        """What a request of this size would cost in US dollars, if that is known."""
        from .prices import cost_of

        return await cost_of(self, usage)

    def connect(self, ctx: Context) -> AbstractAsyncContextManager[Model]:
        from .session import Session

        return aclosing(Session(self, ctx))
