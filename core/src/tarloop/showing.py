"""Text and verdicts as they leave us: for a model to read, a terminal to show, a shell to test."""

import re

from .values import Outcome, Status

# Controls other than tab and newline, and the marks that reorder text on the screen.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_DURATION = re.compile(r"\b\d+(?:\.\d+)? ?m?s\b")
_EXIT_CODES = {"fail": 1, "failed": 1, "error": 2, "unknown": 3, "unverified": 3, "stopped": 3}


def clip(text: str, limit: int, how: str = "") -> str:
    """At most `limit` characters of `text`, from both ends, and a mark that says what is cut."""
    if len(text) <= limit:
        return text
    head = limit * 2 // 3
    mark = f"[{len(text) - limit:,} characters cut{'; ' + how if how else ''}]"
    return f"{text[:head]}\n{mark}\n{text[len(text) - limit + head :]}"


def printable(text: str) -> str:
    """The text with everything that a terminal would act on spelt out instead."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def timeless(text: str) -> str:
    """The text without durations such as `0.12 s`, for comparing the results of two calls."""
    return _DURATION.sub("(time)", text)


def exit_code(verdict: Status | Outcome, is_allowed: bool = False) -> int:
    """Return a command's exit code for a tool's status or a run's outcome.

    Args:
        is_allowed: Whether the user lets through all the doubts that make it `unverified`.
    """
    return 0 if is_allowed and verdict == "unverified" else _EXIT_CODES.get(verdict, 0)
