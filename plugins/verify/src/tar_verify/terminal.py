"""What `tarloop verify` shows and asks at a terminal while it works."""

import os
import sys
import termios
import time

from tarloop import events, hookimpl, in_thread, printable

_CLEAR = "\r\x1b[K"


class Terminal:
    """A plugin that keeps one line of progress on standard error."""

    def __init__(self) -> None:
        self._began = time.monotonic()

    @hookimpl
    def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Progress):
            share = f" {event.done / event.total:.0%}" if event.done and event.total else ""
            line = f"{time.monotonic() - self._began:.0f} s: {printable(event.text)[:60]}{share}"
            print(_CLEAR + " ".join(line.split()), end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        """Take the line off the screen."""
        print(_CLEAR, end="", file=sys.stderr, flush=True)

    async def confirm(self, text: str, question: str) -> bool:
        """Show a text, and return whether the user answers a question about it with yes."""
        self.clear()
        termios.tcflush(0, termios.TCIFLUSH)  # What was typed before it shows is no answer.
        print(f"{printable(text)}\n{question} [y/N] ", end="", file=sys.stderr, flush=True)
        return (await in_thread(lambda: os.read(0, 4096))).strip().lower() in (b"y", b"yes")


def is_in_foreground() -> bool:
    """Return whether standard input and error are a terminal on which this process may ask."""
    try:
        return sys.stderr.isatty() and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False
