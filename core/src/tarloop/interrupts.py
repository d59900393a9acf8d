"""Ctrl-C and its kin end the work in good order: processes ended, the trace closed."""

import asyncio
import signal
import sys
from collections.abc import Coroutine
from contextlib import redirect_stdout
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def interruptible[T](work: Coroutine[Any, Any, T]) -> T | None:
    """What the work gives, or None if a signal cancelled it. A second signal ends us at once."""

    async def guarded() -> T | None:
        loop, task = asyncio.get_running_loop(), asyncio.create_task(work)
        handled = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]

        def cancel() -> None:
            task.cancel()
            for number in handled:
                signal.signal(number, signal.SIG_DFL)

        for number in handled:
            loop.add_signal_handler(number, cancel)
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    with redirect_stdout(sys.stderr):  # Standard output is for our result, not a plugin's prints.
        return asyncio.run(guarded())
