"""What checkers find, what they covered, and which findings are new."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal, Self

from .text import decode

__all__ = [
    "Check",
    "Coverage",
    "Diagnostic",
    "Report",
    "Severity",
    "Source",
    "Uncovered",
    "new_diagnostics",
]

Severity = Literal["error", "warning", "info"]
Check = Literal["compile", "types", "lint", "security"]

_MAX_SOURCE = 400  # A minified file is one line.
_in_place = attrgetter("key", "near")
_key = attrgetter("key")
_LINE_END = re.compile("\r\n|[\r\n]")
_PLACE = re.compile(r"(?:\bline |\.\w+:)\d+(?::\d+)?")


@dataclass(frozen=True)
class Diagnostic:
    """One finding. Make it with `Source.diagnostic`, which fills in the last three fields."""

    path: str
    """Relative to the workspace."""
    line: int
    column: int
    """Both count from 1, the column in characters."""
    severity: Severity
    check: Check
    code: str
    message: str
    source: str
    """The line's text, without its indentation."""
    key: str
    """Stays the same when the line moves. Equal findings on equal lines of a file share it."""
    near: str
    """Stands for the lines around this one, to tell apart findings that share a key."""


@dataclass(frozen=True)
class Coverage:
    """One check of one project, and whether it ran."""

    project: str
    language: str
    check: Check
    checker: str
    state: Literal["ran", "failed", "absent"] = "ran"
    """`failed` could not run. `absent` is an optional checker that the project does not have."""
    files: int = 0
    environment: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Uncovered:
    """A source file that a check which ran did not cover."""

    path: str
    check: Check
    reason: str


@dataclass
class Report:
    """The `data` of a `cc` or `sa` result."""

    diagnostics: list[Diagnostic] = field(default_factory=list)
    checks: list[Coverage] = field(default_factory=list)
    uncovered: list[Uncovered] = field(default_factory=list)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """A result without these keys gives an empty report, in which no check ran."""
        return cls(
            [Diagnostic(**found) for found in data.get("diagnostics", ())],
            [Coverage(**check) for check in data.get("checks", ())],
            [Uncovered(**file) for file in data.get("uncovered", ())],
        )

    def data(self) -> dict[str, Any]:
        return {name: list(map(vars, items)) for name, items in vars(self).items()}

    def add(self, other: Report) -> None:
        self.diagnostics += other.diagnostics
        self.checks += other.checks
        self.uncovered += other.uncovered


class Source:
    """A file's text, read when the first finding needs it."""

    def __init__(self, root: Path, path: str, content: bytes | None = None) -> None:
        self._root = root
        self._path = path
        self._content = content
        self._lines: list[str] | None = None

    def _line(self, number: int) -> str:
        if self._lines is None:
            try:
                given = self._content
                content = (self._root / self._path).read_bytes() if given is None else given
            except OSError:
                content = b""
            self._lines = _LINE_END.split(decode(content))
        if not 0 < number <= len(self._lines):
            return ""
        return self._lines[number - 1][: 8 * _MAX_SOURCE]

    def diagnostic(
        self,
        line: int,
        column: int,
        severity: Severity,
        check: Check,
        code: str,
        message: str,
        *,
        unit: Literal["utf-8", "utf-16-le"] | None = None,
    ) -> Diagnostic:
        """A finding in this file. `unit` is what the column counts, if not characters."""
        line, column = max(line, 1), max(column, 1)
        text = self._line(line)
        if unit and not text.isascii():
            size = (column - 1) * len(" ".encode(unit))
            column = len(text.encode(unit)[:size].decode(unit, "ignore")) + 1
        source = text.strip()[:_MAX_SOURCE]
        message = message.replace(f"{self._root}/", "").strip()
        key = _digest(self._path, check, severity, code, _placeless(message), source)
        near = _digest(self._line(line - 1).strip(), self._line(line + 1).strip())[:6]
        return Diagnostic(
            self._path, line, column, severity, check, code, message, source, key, near
        )


def new_diagnostics(old: Sequence[Diagnostic], now: Sequence[Diagnostic]) -> list[Diagnostic]:
    """Those of `now` that `old` does not account for. Each old finding accounts for one at most.

    A finding stays old when its line moves, also to another file. It stays old when its line is
    reworded a little, unless it is about security: `eval(a)` does not excuse `eval(b)`.
    """
    # Most findings are on both sides, often as the very same object. Those are dropped quickly.
    ids = dict(zip(map(id, old), old, strict=True)), dict(zip(map(id, now), now, strict=True))
    if (len(ids[0]), len(ids[1])) == (len(old), len(now)):
        old = [found for key, found in ids[0].items() if key not in ids[1]]
        now = [found for key, found in ids[1].items() if key not in ids[0]]
    before, after = list(map(_in_place, old)), list(map(_in_place, now))
    uneven = {place for place, _ in Counter(before).items() ^ Counter(after).items()}
    old = list(compress(old, map(uneven.__contains__, before)))
    now = list(compress(now, map(uneven.__contains__, after)))
    for identity in (_in_place, _key, _in_any_file):
        old, now = _unmatched(old, now, identity, lambda before, after: True)
    return _unmatched(old, now, _on_any_line, _reworded)[1]


def _unmatched(
    old: Iterable[Diagnostic],
    now: Iterable[Diagnostic],
    identity: Callable[[Diagnostic], Hashable],
    same: Callable[[Diagnostic, Diagnostic], bool],
) -> tuple[list[Diagnostic], list[Diagnostic]]:
    waiting: dict[Hashable, list[Diagnostic]] = defaultdict(list)
    for found in old:
        waiting[identity(found)].append(found)
    left = []
    for found in now:
        group = waiting.get(identity(found), [])
        # Only the first few are tried, so that thousands of like findings take linear time.
        match = next((i for i, before in enumerate(group[:20]) if same(before, found)), None)
        if match is None:
            left.append(found)
        else:
            del group[match]
    return [found for group in waiting.values() for found in group], left


def _in_any_file(found: Diagnostic) -> Hashable:
    return found.check, found.severity, found.code, _placeless(found.message), found.source


def _on_any_line(found: Diagnostic) -> Hashable:
    return found.path, found.check, found.severity, found.code, _placeless(found.message)


def _reworded(before: Diagnostic, after: Diagnostic) -> bool:
    from difflib import SequenceMatcher

    return (
        after.check != "security"
        and SequenceMatcher(None, before.source, after.source, autojunk=False).ratio() >= 0.7
    )


def _placeless(message: str) -> str:
    return _PLACE.sub("", message)


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).hexdigest()
