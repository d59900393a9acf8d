"""Work that must finish although its caller is cancelled."""

import asyncio
from collections.abc import Callable

from tarloop import in_thread


async def to_the_end[T](work: Callable[[], T]) -> T:
    return await shielded(in_thread(work))


async def shielded[T](running: asyncio.Future[T]) -> T:
    """A cancellation waits for it, so that no write goes unrecorded and no lock is left held."""
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        await asyncio.wait([running])
        raise
