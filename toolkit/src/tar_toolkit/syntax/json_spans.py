"""Where values stand in valid JSON, so that one can be replaced and all other text kept."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

_BETWEEN = re.compile(r"[ \t\r\n,:]*")
_decode = json.JSONDecoder().raw_decode


class Span(NamedTuple):
    """A value, and the offsets of its text."""

    start: int
    end: int
    value: Any


def children(text: str, start: int) -> Iterator[Span]:
    """Yield the items of the array at `start`, or an object's keys and values in turn."""
    at = start + 1
    while (gap := _BETWEEN.match(text, at)) and text[gap.end()] not in "]}":
        value, at = _decode(text, gap.end())
        yield Span(gap.end(), at, value)


def member(text: str, start: int, key: str) -> Span:
    """Return the value that the object at `start` has for `key`."""
    found = list(children(text, start))
    return {name.value: value for name, value in zip(found[::2], found[1::2], strict=True)}[key]


def line_break_before(text: str, at: int) -> str:
    """Return the line ending and the indent that start the line at `at`. Empty on the first."""
    start = text.rfind("\n", 0, at)
    indent = re.match(r"[ \t]*", text[start + 1 : at])
    ending = "\r\n" if text[start - 1 : start] == "\r" else "\n"
    return ending + indent[0] if start >= 0 and indent else ""


def array_like(text: str, old: Span, items: Sequence[str], step: str) -> str:
    """Return an array of these items, spaced as the array `old` is.

    If that is empty, each item gets a line that is indented by `step` more, unless `step` is empty.
    """
    if not items:
        return "[]" if old.value else text[old.start : old.end]
    if spans := list(children(text, old.start)):
        opening, closing = text[old.start : spans[0].start], text[spans[-1].end : old.end]
    else:
        line_break = line_break_before(text, old.start) if step else ""
        opening, closing = f"[{line_break}{step}", f"{line_break}]"
    gaps = [text[one.end : other.start] for one, other in pairwise(spans)]
    gaps += [gaps[-1] if gaps else f",{opening[1:]}"] * len(items)
    body = "".join(item + gap for item, gap in zip(items[:-1], gaps, strict=False))
    return opening + body + items[-1] + closing
