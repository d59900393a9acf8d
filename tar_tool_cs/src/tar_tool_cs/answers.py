"""What a search found, and how it is shown: the verdict, places grouped by file, the next step."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from tarloop import Result, printable

DEFAULT_CHARS = 1_700
"""For the places. The verdict and what was searched bring it to about 2,000."""
MAX_LIMIT = 1_000
MAX_QUERY = 4_000
_FIRST_ROUND = 4
_WIDTH = 160


@dataclass(slots=True)
class Hit:
    path: str
    line: int = 0
    """Zero for a whole file."""
    column: int = 0
    text: str = ""
    detail: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    indent: int = 0

    def show(self, with_path: bool) -> str:
        path = printable(self.path).replace("\n", "\\n")
        if not self.line:
            return path
        place = f"{path}:" if with_path else "  " * (1 + self.indent)
        note = f"  ({self.note})" if self.note else ""
        return f"{place}{self.line}:{self.column}: {printable(self.text + note)}"

    def data(self) -> dict[str, Any]:
        place = {"line": self.line, "column": self.column, "text": self.text} if self.line else {}
        return {"path": self.path, **place, **self.detail}


@dataclass
class Answer:
    verdict: str
    total: int = 0
    files: int = 0
    hits: Iterable[Hit] = ()
    """The best first. Only those that are shown are taken."""
    advice: str = ""
    data: dict[str, Any] = field(default_factory=dict)
    complete: bool = True
    shorten: Callable[[Hit], Hit] | None = None
    """A briefer form of a hit, for when not all fit and no limit was asked for."""


def quote(query: str) -> str:
    return printable(f"`{query if len(query) <= 80 else query[:80] + '...'}`").replace("\n", "\\n")


def excerpt(line: str, column: int) -> str:
    """The line without its indent or, if it is long, the part around the column."""
    if len(whole := line.strip()) <= _WIDTH:
        return whole
    start = max(0, column - 1 - _WIDTH // 3)
    before = "..." if line[:start].strip() else ""
    after = "..." if line[start + _WIDTH :].strip() else ""
    return f"{before}{line[start : start + _WIDTH].strip()}{after}"


def hits_at(path: str, content: bytes, offsets: Iterable[int]) -> Iterator[Hit]:
    """The places of these byte offsets, which are cheapest in rising order."""
    line, counted = 1, 0
    for offset in offsets:
        if offset < counted:
            line, counted = 1, 0
        line, counted = line + content.count(b"\n", counted, offset), offset
        start, end = content.rfind(b"\n", 0, offset) + 1, content.find(b"\n", offset)
        column = len(content[start:offset].decode()) + 1
        text = content[start : end if end >= 0 else None].decode()
        yield Hit(path, line, column, excerpt(text, column))


def spread(files: Iterable[Iterator[Hit]]) -> Iterator[Hit]:
    """A few hits from each file before the rest of any, so that one file cannot fill the answer."""
    started = []
    for hits in files:
        yield from islice(hits, _FIRST_ROUND)
        started.append(hits)
    for hits in started:
        yield from hits


def render(
    answer: Answer,
    account: Callable[[], tuple[str, dict[str, Any]]],
    code: Callable[[list[Hit], bool, int], list[str]] | None,
    limit: int | None,
    room: int,
) -> Result:
    """Show `limit` hits in at most `room` characters or, with no limit, what fits the default.

    `code` takes the hits that are shown, whether they are all, and the room that is left.
    """
    left = room if limit else min(room, DEFAULT_CHARS)
    best: Iterable[Hit] = islice(answer.hits, limit or MAX_LIMIT)
    if answer.shorten and not limit:
        best = list(best)
        if sum(len(hit.show(False)) + 1 for hit in best) + len(best[0].path) > left:
            best = map(answer.shorten, best)
    groups: dict[str, list[Hit]] = {}
    for hit in best:
        left -= len(hit.show(hit.path not in groups)) + 1
        if left < 0 and groups:
            break
        groups.setdefault(hit.path, []).append(hit)
    lines, shown = [answer.verdict], []
    ranked = [hit for hits in groups.values() for hit in hits]
    for hits in groups.values():
        hits.sort(key=lambda hit: (hit.line, hit.column))
        lines += [hit.show(hit is hits[0]) for hit in hits]
        shown += hits
    if (missing := answer.total - len(shown)) > 0:
        can_raise = not limit or (left >= 0 and limit < MAX_LIMIT)
        how = "narrow `path` or raise `limit`" if can_raise else "narrow `path` or the query"
        lines.append(f"{missing:,} more not shown: {how}.")
    if code and ranked:
        lines += code(ranked, missing <= 0, room - sum(map(len, lines)) - len(lines))
    searched, data = account()
    counts = {"total": answer.total, "files": answer.files, "complete": answer.complete}
    return Result(
        status="ok" if answer.complete else "unknown",
        text="\n".join(filter(None, [*lines, searched, answer.advice])),
        data={**counts, "matches": [hit.data() for hit in shown], **data, **answer.data},
        truncated=missing > 0,
    )
