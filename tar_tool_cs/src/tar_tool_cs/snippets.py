"""The code around a search's best matches, which spares the reader a call of `read`."""

import re
from collections.abc import Sequence

from tar_toolkit.syntax import Definition
from tarloop import printable

from .answers import Hit
from .ranking import tier
from .scope import Scope

MAX_CHARS = 4_000
_MOST_PLACES = 4
_MOST_AROUND = 40
"""The lines of a function that is shown whole for a match inside it."""
_CONTEXT_LINES = 5
_MAX_LINE_CHARS = 300
_NOT_CODE = ("variable", "constant", "field", "attribute")

Span = tuple[str, int, int]
"""A path, and its first and last line."""


def snippets(scope: Scope, query: str, hits: Sequence[Hit], is_all: bool, room: int) -> list[str]:
    """Return numbered lines of code for the definitions that were asked for, or else for the
    matches, if they are few.

    Args:
        hits: Those that are shown, the best first.
        is_all: Whether no match was left out.
        room: The most characters to return.
    """
    best = [hit for hit in hits if hit.line and tier(hit.path) == tier(hits[0].path)]
    are_few = len(best) <= _MOST_PLACES and (is_all or len(best) < len(hits))
    scope = scope.aside({hit.path for hit in (best if are_few else best[:1])})
    files = {one.path: (one, content) for one, content in scope.containing(b"")}
    words, named, around = set(re.findall(r"[\w$]+", query)), [], []
    for hit in (hit for hit in best if hit.path in files):
        document, content = files[hit.path]
        known = scope.definitions(document, content) if document.syntax else []
        if own := [one for one in known if one.line == hit.line and one.name in words]:
            named.append((hit.path, own[0].start_line, own[0].end_line))
        elif are_few:
            around.append(_around(hit, known))
    spans = _joined(named[:_MOST_PLACES] or around)
    share = min(room, MAX_CHARS) // max(1, len(spans))
    return [line for span in spans for line in _numbered(span, files[span[0]][1], share)]


def _around(hit: Hit, known: list[Definition]) -> Span:
    holders = [one for one in known if one.start_line <= hit.line <= one.end_line]
    holders = [one for one in holders if one.kind not in _NOT_CODE]
    inner = max(holders, key=lambda one: one.depth, default=None)
    if inner and inner.end_line - inner.start_line < _MOST_AROUND:
        return hit.path, inner.start_line, inner.end_line
    return hit.path, max(1, hit.line - _CONTEXT_LINES), hit.line + _CONTEXT_LINES


def _joined(spans: list[Span]) -> list[Span]:
    """Spans that touch become one."""
    joined: list[Span] = []
    for path, first, last in sorted(spans):
        if joined and joined[-1][0] == path and first <= joined[-1][2] + 1:
            _, first, earlier_last = joined.pop()
            last = max(last, earlier_last)
        joined.append((path, first, last))
    return joined


def _numbered(span: Span, content: bytes, room: int) -> list[str]:
    path, first, last = span
    rows = content.removesuffix(b"\n").split(b"\n", last)[first - 1 : last]
    lines, name = [], printable(path).replace("\n", "\\n")
    for number, row in enumerate(rows, first):
        room -= len(row) + 6
        if room < 0 or len(row) > _MAX_LINE_CHARS:
            lines.append(f"Lines {number}-{first + len(rows) - 1} are left.")
            break
        lines.append(f"{number}|{printable(row.decode())}")
    return [f"--- {name}", *lines] if len(lines) > 1 else []
