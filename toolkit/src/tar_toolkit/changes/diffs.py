"""Unified diffs for people to read."""

import difflib
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping

from tarloop import CannotCheck, ToolError, clip
from tarloop.events import FileChange

from ..text import MAX_LINES, Document, escaped, some
from .values import Version

MAX_DIFFS = 50
MAX_DIFF_CHARS = 20_000
_CONTEXT = 3
_MAX_COMPARED_LINES = 3_000


def describe(
    steps: Mapping[str, tuple[str | None, str | None]],
    version: Callable[[str | None], Version | None],
) -> Iterator[FileChange]:
    """Each path's change between two content ids, the first few with a diff."""
    for number, (path, (before, after)) in enumerate(sorted(steps.items())):
        try:
            text = diff(path, version(before), version(after)) if number < MAX_DIFFS else ""
        except CannotCheck:
            text = f"{path} changed, and there is no copy to compare it with.\n"
        text = clip(text, MAX_DIFF_CHARS, "see the file")
        yield FileChange(path=path, before=before, after=after, diff=text)


def diff(path: str, old: Version | None, new: Version | None) -> str:
    """The unified diff between two versions of a file. None stands for no file."""
    head = f"--- {f'a/{path}' if old else '/dev/null'}\n+++ {f'b/{path}' if new else '/dev/null'}\n"
    if old and new and old.mode != new.mode:
        head += f"mode {stat.filemode(old.mode)} -> {stat.filemode(new.mode)}\n"
    before, after = old.data if old else b"", new.data if new else b""
    if max(before.count(b"\n"), after.count(b"\n")) > MAX_LINES:
        return f"{head}over {MAX_LINES:,} lines: {len(before):,} -> {len(after):,} bytes\n"
    a, b = _lines(before), _lines(after)
    if a is None or b is None:
        return f"{head}binary: {len(before):,} -> {len(after):,} bytes\n"
    return head + "".join(_hunks(a, b))


def listed(paths: list[str], most: int = 20) -> str:
    """The first few paths, for a message."""
    return some(map(shown, paths), most)


def shown(path: str) -> str:
    """A path as events give it, with the bytes that are not UTF-8 escaped."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _lines(data: bytes) -> list[str] | None:
    """None for binary data. Marks and stray bytes are shown, so that no change is hidden."""
    try:
        document = Document.of(data, "")
    except ToolError:
        return None
    text = "\ufeff" * bool(document.mark) + escaped(document.text)
    *lines, last = text.split("\n")
    return [*lines, f"{last}\n\\ No newline at end of file"] if last else lines


def _alike(a: list[str], b: list[str]) -> int:
    pairs = enumerate(zip(a, b, strict=False))
    return next((count for count, (x, y) in pairs if x != y), min(len(a), len(b)))


def _hunks(a: list[str], b: list[str]) -> list[str]:
    """Only what lies between the first and the last difference is compared, to keep it quick."""
    same = _alike(a, b)
    tail = _alike(a[same:][::-1], b[same:][::-1])
    skip, drop = max(0, same - _CONTEXT), max(0, tail - _CONTEXT)
    a, b = a[skip : len(a) - drop], b[skip : len(b) - drop]
    if min(len(a), len(b)) <= _MAX_COMPARED_LINES:
        rows = list(difflib.unified_diff(a, b, lineterm="", n=_CONTEXT))[2:]
    elif len(a) == len(b):
        rows = []
        for number, (was, now) in enumerate(zip(a, b, strict=True), 1):
            rows += [f"@@ -{number} +{number} @@", f"-{was}", f"+{now}"] * (was != now)
    else:
        rows = [f"@@ -1,{len(a)} +1,{len(b)} @@", *(f"-{x}" for x in a), *(f"+{x}" for x in b)]

    def shifted(header: str) -> str:
        return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + skip), header)

    return [(shifted(row) if row[0] == "@" else row.removesuffix("\r")) + "\n" for row in rows]
