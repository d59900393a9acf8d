"""Keeps a check from overtaking a change that was called before it.

Agent frameworks start all of a turn's calls together. A test that was called after an edit would
otherwise run on the old files, and its result would be taken for that of the new ones.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar

_within_change = ContextVar("within_change", default=False)


class CallOrder:
    """The changes that are going on in one Toolbox."""

    def __init__(self) -> None:
        self._changes: set[asyncio.Event] = set()

    @asynccontextmanager
    async def turn(self, *, changes: bool, executes: bool) -> AsyncIterator[None]:
        """Hold this during a call. One that only executes first waits for the earlier changes."""
        if not changes:
            # An approver may run the tests before it allows the change that it is asked about.
            if executes and not _within_change.get():
                for change in list(self._changes):
                    await change.wait()
            yield
            return
        self._changes.add(finished := asyncio.Event())
        token = _within_change.set(True)
        try:
            yield
        finally:
            self._changes.remove(finished)
            finished.set()
            _within_change.reset(token)
