"""The base of the drivers for HTTP APIs. It joins an API's format to a session that sends it."""

import sys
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
        _import_httpx()
        from .session import Session

        return aclosing(Session(self, ctx))


def _import_httpx() -> None:
    """Without its command line, which would bring in click and rich, and triple the time."""
    if "httpx" not in sys.modules:
        sys.modules["httpx._main"] = None  # type: ignore[assignment]
        try:
            import httpx  # noqa: F401
        finally:
            sys.modules.pop("httpx._main", None)
