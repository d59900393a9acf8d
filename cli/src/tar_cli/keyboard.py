"""What the user types at the terminal while tarloop is not asking anything."""

import fcntl
import os
import sys
import termios
from contextlib import suppress


def discard_typed_input() -> bool:
    """Drop what was typed and not yet read, so that no later prompt or shell takes it for input.

    Returns:
        Whether a whole line was dropped.
    """
    # Standard input may be a pipe that brought the task, while the spinner is on the terminal.
    terminal = next(filter(os.isatty, (0, 2, 1)), None)
    if terminal is None or _is_background_job(terminal):
        return False
    try:
        waiting = fcntl.ioctl(terminal, termios.FIONREAD, bytes(4))
        termios.tcflush(terminal, termios.TCIFLUSH)
    except OSError, termios.error:  # The terminal was closed.
        return False
    return int.from_bytes(waiting, sys.byteorder) > len("\n")


def _is_background_job(terminal: int) -> bool:
    """If so, what is typed is meant for another program, and a flush would suspend this one."""
    with suppress(OSError):  # A terminal that does not control this process has no jobs for it.
        return os.tcgetpgrp(terminal) != os.getpgrp()
    return False


def read_line() -> str:
    """Wait for a line on standard input, and return it."""
    # Not `input`: a thread that is left waiting in it holds a lock that the exit needs.
    return os.read(0, 4096).decode(errors="replace")
