"""Finds parts of known secrets, as a shortened assertion, a diff or a wrapped line shows them."""

import re
import string
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

_ANCHOR = 4
"""The text is looked up in steps of this many characters, which finds any part of 7 or more."""
_MAX_PLACES = 8
"""For one anchor. Only a secret that repeats itself has more."""
_MIN_RANDOM = 8
"""Fewer random characters could be met by chance, or be found by trying guesses."""
_MIN_END = 3
_MAX_GAP = 40
_SEGMENT = re.compile(r"[A-Za-z0-9]+")
_WORD = re.compile(r"(?:[a-z]{1,15}|[A-Z]{1,15}|(?:[A-Z]?+[a-z]{3,15}+){2,5}|[A-Z][a-z]+)?\d{0,4}")
_COUNTING = f"{string.digits}0 {string.digits}{string.ascii_lowercase} {string.ascii_uppercase}"
_BREAK = re.compile(r"\.\.\.|\u2026|\*\*\*|\n|\\n")


class _Secret:
    """A value, and which of its characters are random: no part of a word, such as `sk-proj-`."""

    def __init__(self, value: str) -> None:
        self.value = value
        self._is_random = bytearray(len(value))
        for segment in _SEGMENT.finditer(value):
            if not _WORD.fullmatch(segment[0]):
                self._is_random[segment.start() : segment.end()] = b"\1" * len(segment[0])

    def is_given_away_by(self, parts: list[_Part]) -> bool:
        """Whether these parts together are more than ordinary text would hold."""
        sizes = [part.size for part in parts]
        if len(parts) > 1 and sum(sizes) >= 20 and min(sizes) >= 8:
            return True
        random = 0
        for part in parts:
            text = self.value[part.offset : part.offset + part.size]
            if text not in _COUNTING and len(set(text)) > 2:
                random += self._is_random.count(1, part.offset, part.offset + part.size)
        return random >= _MIN_RANDOM or sum(sizes) >= max(12, len(self.value) * 2 / 3)


class _Part(NamedTuple):
    start: int
    """In the text."""
    offset: int
    """In the secret."""
    size: int

    @property
    def end(self) -> int:
        return self.start + self.size


class Fragments:
    """Redacts parts of secrets, in time that is linear in the text."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._places: dict[str, list[tuple[_Secret, int]]] = defaultdict(list)

    def __len__(self) -> int:
        return len(self._values)

    def add(self, value: str) -> bool:
        """Look for the parts of this secret from now on. Returns whether it is a new one."""
        if value in self._values:
            return False
        self._values.add(value)
        secret = _Secret(value)
        for offset in range(len(value) - _ANCHOR + 1):
            places = self._places[value[offset : offset + _ANCHOR]]
            if sum(owner is secret for owner, _ in places) < _MAX_PLACES:
                places.append((secret, offset))
        return True

    def redact(self, text: str, mark: Callable[[str], str]) -> str:
        """The text with `mark(secret)` in place of each part that gives a secret away."""
        pieces: list[str] = []
        done = 0
        for part, value in sorted(self._find(text)) if self._values else ():
            if part.start >= done:
                pieces += text[done : part.start], mark(value)
            done = max(done, part.end)
        return "".join([*pieces, text[done:]])

    def _find(self, text: str) -> Iterator[tuple[_Part, str]]:
        done, places = 0, self._places
        for at in range(0, len(text), _ANCHOR):
            if (anchor := text[at : at + _ANCHOR]) not in places or at < done:
                continue
            found = [(s, _extend(text, at, s.value, offset, done)) for s, offset in places[anchor]]
            for secret, part in sorted(found, key=lambda each: -each[1].size):
                parts = _with_ends(text, secret.value, part)
                if secret.is_given_away_by(parts):
                    yield from ((each, secret.value) for each in parts)
                    done = part.end
                    break


def _extend(text: str, at: int, value: str, offset: int, floor: int) -> _Part:
    """The longest part around an anchor that starts at `floor` or later."""
    back, size = 0, _ANCHOR
    while back < min(offset, at - floor) and text[at - back - 1] == value[offset - back - 1]:
        back += 1
    longest = min(len(text) - at, len(value) - offset)
    while size < longest and text[at + size] == value[offset + size]:
        size += 1
    return _Part(at - back, offset - back, back + size)


def _with_ends(text: str, value: str, part: _Part) -> list[_Part]:
    """The part, with the secret's start or end if that lies across an ellipsis or a line break."""
    parts = [part]
    head, tail = value[: part.offset], value[part.offset + part.size :]
    if part.size < 2 * _ANCHOR - 1:
        return parts
    for size in range(min(len(head), _MAX_GAP), min(len(head), _MIN_END) - 1, -1) if head else ():
        start = text.rfind(head[:size], max(0, part.start - _MAX_GAP - size), part.start)
        if start >= 0 and _is_apart(text, start, size, text[start + size : part.start]):
            parts.insert(0, _Part(start, 0, size))
            break
    for size in range(min(len(tail), _MAX_GAP), min(len(tail), _MIN_END) - 1, -1) if tail else ():
        start = text.find(tail[-size:], part.end, part.end + _MAX_GAP + size)
        if start >= 0 and _is_apart(text, start, size, text[part.end : start]):
            parts.append(_Part(start, len(value) - size, size))
            break
    return parts


def _is_apart(text: str, start: int, size: int, gap: str) -> bool:
    """Whether a secret's end stands across a break, and is not just some letters of a word."""
    neighbours = text[max(0, start - 1) : start] + text[start + size : start + size + 1]
    return bool(_BREAK.search(gap)) and (size >= _ANCHOR or not _SEGMENT.search(neighbours))
