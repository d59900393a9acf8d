"""What the policy shares with the recorder, and with the watch on a host's functions."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from tarloop import Context

IS_WATCHED: ContextVar[bool] = ContextVar("is_watched", default=False)
"""All that changes in the workspace during this call, or an outer one, is being recorded."""


class Unsettled:
    """A run's state: how to record the changes that nobody has looked for yet."""

    def __init__(self, ctx: Context) -> None:
        self.settle: Callable[[], Awaitable[None]] | None = None
