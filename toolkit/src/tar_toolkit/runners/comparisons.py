"""Shortens two values that were compared, and keeps the parts in which they differ."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import takewhile
from operator import eq

# A word is never split, since half of a key or a password would no longer be known for a secret.
# One that is too long to be shown is taken character by character.
_LETTER = r"""[^\s'",;(){}\[\]]"""
_TOKEN = re.compile(rf"(?<!{_LETTER}){_LETTER}{{1,200}}+(?!{_LETTER})|.", re.S)
_MAX_TOKENS = 1000
"""From the first difference on. Matching them can take quadratic time."""
_NEAR = 8
"""Differences with fewer tokens between them count as one."""
_BEFORE, _WITHIN, _AFTER = 35, 70, 15
_LABEL = r"[ \t]*(?:left|right|expected|actual|received|got|want) *: +"
_LONG_PAIR = re.compile(rf"^({_LABEL})(.+)\n({_LABEL})(.+)", re.I | re.M)
_LONG = 200


def differences(first: str, second: str) -> list[tuple[str, str]]:
    """For each place at which two texts differ, a short excerpt of both.

    `...` stands for what is left out. Equal texts give one pair, of their beginnings.
    """
    a, b = _TOKEN.findall(first), _TOKEN.findall(second)
    start = _shared(a, b) if a != b else 0
    end = _shared(a[start:][::-1], b[start:][::-1])
    rests = [tokens[start : len(tokens) - end] for tokens in (a, b)]
    matcher = SequenceMatcher(None, rests[0][:_MAX_TOKENS], rests[1][:_MAX_TOKENS])
    spans: list[list[int]] = []
    for kind, i, i_end, j, j_end in matcher.get_opcodes():
        if kind != "equal":
            if not spans or start + i - spans[-1][1] >= _NEAR:
                spans.append([start + i, 0, start + j, 0])
            spans[-1][1], spans[-1][3] = start + i_end, start + j_end
    if len(spans) > 1 and max(map(len, rests)) > _MAX_TOKENS:
        spans.pop()  # It may only be where the matching stopped.
    spans = spans or [[0, len(a), 0, len(b)]]
    return [(_excerpt(a, i, i_end), _excerpt(b, j, j_end)) for i, i_end, j, j_end in spans]


def keep_differences(message: str) -> str:
    """The message, with only the differences of two long lines such as `left:` and `right:`."""

    def shortened(pair: re.Match[str]) -> str:
        if max(len(pair[2]), len(pair[4])) <= _LONG:
            return pair[0]
        return "\n".join(f"{pair[1]}{a}\n{pair[3]}{b}" for a, b in differences(pair[2], pair[4]))

    return _LONG_PAIR.sub(shortened, message)


def ends(text: str, head: int, tail: int) -> tuple[str, str]:
    """At most so many characters from the start and from the end of a text, in whole words."""
    first, last = _TOKEN.findall(text[: head + 201]), _TOKEN.findall(text[-tail - 201 :])[::-1]
    return "".join(first[: _fitting(first, head)]), "".join(last[: _fitting(last, tail)][::-1])


def _shared(a: list[str], b: list[str]) -> int:
    """The length of their common start."""
    return sum(takewhile(bool, map(eq, a, b, strict=False)))


def _excerpt(tokens: list[str], start: int, end: int) -> str:
    shown = min(end, start + max(1, _fitting(tokens[start:end], _WITHIN)))
    if shown == end:
        shown += _fitting(tokens[end : end + _AFTER], _AFTER)
    start -= _fitting(reversed(tokens[max(0, start - _BEFORE) : start]), _BEFORE)
    return "..." * bool(start) + "".join(tokens[start:shown]) + "..." * (shown < len(tokens))


def _fitting(tokens: Iterable[str], room: int) -> int:
    """How many of the tokens fit into so many characters."""
    count = 0
    for token in tokens:
        if (room := room - len(token)) < 0:
            break
        count += 1
    return count
