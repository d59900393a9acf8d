"""Replaces text in a document, and leaves every other byte as it is."""

import difflib
import re
from bisect import bisect_left
from collections import Counter
from itertools import islice

from tar_toolkit.text import Document, escaped
from tarloop import ToolError, clip

from .nearest import nearest

MAX_MATCHES = 10_000
_MAX_ALIGNED_LINES = 3_000


def as_typed(document: Document, text: str) -> str:
    """A model's text in the terms of `document.plain`."""
    ending = "\r\n?" if document.ending.pattern == "\r" else "\r\n"
    return _with_bytes(document, re.sub(ending, "\n", text))


def _with_bytes(document: Document, text: str) -> str:
    for byte in document.stray_bytes:
        if escaped(byte) not in document.text:
            text = text.replace(escaped(byte), byte)
    return text.removeprefix("\ufeff") if document.mark else text


def replace(
    document: Document, old: str, new: str, every: bool, headings: re.Pattern[str] | None = None
) -> tuple[Document, list[int]]:
    """The new document, and the lines in it at which the replacements start.

    A match holds each of a notebook's `headings` whole or not at all, since they are not its text.
    """
    plain, old, new = document.plain, as_typed(document, old), as_typed(document, new)
    if not old:
        raise ToolError("`old` is empty. Quote the text to replace, or use write for a whole file.")
    if old == new:
        raise ToolError("`old` and `new` are the same. Line endings count as alike.")
    spans = [found.span() for found in headings.finditer(plain)] if headings else []
    inside = {at for start, end in spans for at in range(start + 1, end)}
    starts = _find(plain, old, len(old) if every else 1, inside)
    if not starts and old in plain:
        raise ToolError("`old` has only a part of a cell's heading. Quote all of it, or none.")
    if not starts:
        raise ToolError(f"`old` is not in the file. {nearest(plain, old, new)}")
    lines = _lines_at(plain, starts)
    if len(starts) > 1 and not every:
        count = f"{len(starts):,}" if len(starts) <= MAX_MATCHES else f"over {MAX_MATCHES:,}"
        raise ToolError(
            f"`old` matches {count} times, at lines {', '.join(map(str, lines[:12]))}"
            f"{' and more' * (len(lines) > 12)}. Add a neighbouring line to `old`, or set `all`."
        )
    if len(starts) > MAX_MATCHES or len(starts) * len(new) > 1 << 26:
        raise ToolError("`old` matches too often for one edit. Quote more of the text.")
    _check_encoding(document, old, new)
    pieces: list[str] = []
    text, done, usual = document.text, 0, _usual_ending(document)
    # Where each two-character ending stands in the plain text.
    pairs = [m.start() - n for n, m in enumerate(re.finditer("\r\n", text))]
    for at in starts:
        start, end = (place + bisect_left(pairs, place) for place in (at, at + len(old)))
        following = document.ending.search(text, end) if "\n" in new else None
        ending = following[0] if following else usual
        pieces += text[done:start], _with_endings(document, text[start:end], new, ending)
        done = end
    growth = new.count("\n") - old.count("\n")
    edited = Document(document.mark, "".join([*pieces, text[done:]]))
    return edited, [line + growth * number for number, line in enumerate(lines)]


def rewrite(document: Document, content: str) -> Document:
    """The document with all its text replaced, in the encoding and line endings that it has."""
    typed = as_typed(document, content)
    if any(byte in typed for byte in document.stray_bytes):
        _check_encoding(document, document.plain, typed)
    if "\r" in content:  # These endings are meant.
        return Document(document.mark, _with_bytes(document, content))
    ending = _usual_ending(document)
    return Document(document.mark, _with_endings(document, document.text, typed, ending))


def _find(text: str, part: str, stride: int, inside: set[int]) -> list[int]:
    """Where `part` is, but for where it would start or end at an offset in `inside`."""
    starts: list[int] = []
    at = text.find(part)
    while at >= 0 and len(starts) <= MAX_MATCHES:
        if is_match := at not in inside and at + len(part) not in inside:
            starts.append(at)
        at = text.find(part, at + (stride if is_match else 1))
    return starts


def _lines_at(text: str, places: list[int]) -> list[int]:
    lines, line, done = [], 1, 0
    for place in places:
        lines.append(line := line + text.count("\n", done, place))
        done = place
    return lines


def _check_encoding(document: Document, old: str, new: str) -> None:
    added = {c for c in new if not c.isascii()} - set(old) if document.stray_bytes else set()
    if foreign := sorted(added - document.stray_bytes):
        raise ToolError(
            f"The file is not UTF-8, so how to store {clip(''.join(foreign), 20)!r} in it is "
            "unknown. Use ASCII, or convert the file to UTF-8."
        )


def _usual_ending(document: Document) -> str:
    counts = Counter(m[0] for m in islice(document.ending.finditer(document.text), 1_000))
    return counts.most_common(1)[0][0] if counts else "\n"


def _with_endings(document: Document, old: str, new: str, otherwise: str) -> str:
    """`new`, with each line ended as the line of `old` that it stands for."""
    endings = document.ending.findall(old)
    if len(set(endings)) < 2:
        return new.replace("\n", endings[0] if endings else otherwise)
    a, (*b, rest) = document.ending.split(old)[:-1], new.split("\n")
    if max(len(a), len(b)) > _MAX_ALIGNED_LINES:
        known = dict(zip(a, endings, strict=True))
        chosen = [
            endings[n] if a[n : n + 1] == [line] else known.get(line, otherwise)
            for n, line in enumerate(b)
        ]
    else:
        chosen = [
            endings[max(0, min(i + n, i_end - 1))]
            for _, i, i_end, j, j_end in difflib.SequenceMatcher(None, a, b).get_opcodes()
            for n in range(j_end - j)
        ]
    return "".join(line + ending for line, ending in zip(b, chosen, strict=True)) + rest
