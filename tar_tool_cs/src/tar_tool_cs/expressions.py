"""Mode `regex`: the lines that a regular expression matches, within a time limit."""

import math
import re
import time
from collections.abc import Callable, Iterator
from functools import partial

import regex

from tar_toolkit.wording import count
from tarloop import ToolError

from .answers import Answer, hits_at, quote, spread
from .scope import Scope
from .sieve import Sieve
from .text import defining, rank

_SECONDS_PER_FILE = 0.5
_SECONDS_PER_BYTE = 2e-6
_SECONDS_IN_ALL = 10
_MAX_SLOW_FILES = 2
_MAX_REPEATS = 100_000
_SPANS_LINES = re.compile(r"\n|(?<!\\)(?:\\\\)*\\n")
_NEGATED_SET = re.compile(r"\[\^(?:\\.|[^\]])*\]")
_REPEAT = re.compile(r"(\)\s*)?\{\s*(\d+)")
_NAME = re.compile(r"(?:\\b)?(\w+)(?:\\b|\\\()?")

Search = Callable[..., "regex.Match[str] | None"]


class Expression:
    """Matches within one line at a time, unless the pattern itself holds a newline."""

    def __init__(self, pattern: str) -> None:
        self._compiled = _compile(pattern)
        self._spans_lines = bool(_SPANS_LINES.search(_NEGATED_SET.sub("", pattern)))
        self._sieve = Sieve(pattern, self._spans_lines)

    def starts(self, content: bytes) -> list[int]:
        """The offset of the first match in each matching line. Raises TimeoutError."""
        if not (ends := self._sieve.ends(content)):
            return ends
        # The engine's own limit is in processor time too, so a busy machine times nothing out.
        seconds = _SECONDS_PER_FILE + len(content) * _SECONDS_PER_BYTE
        search = partial(self._compiled.search, concurrent=True, timeout=seconds)
        deadline, starts = time.thread_time() + seconds, []
        for start in (
            _across_lines(search, content)
            if self._spans_lines
            else _in_lines(search, content, ends)
        ):
            if start is not None:
                starts.append(start)
            if time.thread_time() > deadline:
                raise TimeoutError
        return starts


def _in_lines(search: Search, content: bytes, ends: list[int]) -> Iterator[int | None]:
    for end in ends:
        if (start := content.rfind(b"\n", 0, end) + 1) < len(content):
            found = search(line := content[start:end].decode())
            yield start + len(line[: found.start()].encode()) if found else None


def _across_lines(search: Search, content: bytes) -> Iterator[int]:
    text, at, counted, offset = content.decode(), 0, 0, 0
    while at < len(text) and (found := search(text, at)):
        if (start := found.start()) == len(text) and text.endswith("\n"):
            return
        offset, counted = offset + len(text[counted:start].encode()), start
        yield offset
        at = text.find("\n", start) + 1 or len(text)


def _compile(pattern: str) -> "regex.Pattern[str]":
    # The engine writes counted repeats out in full, before any time limit applies.
    repeats = [(group, max(1, int(times[:9]))) for group, times in _REPEAT.findall(pattern)]
    nested = math.prod(times for group, times in repeats if group)
    if nested * max((times for group, times in repeats if not group), default=1) > _MAX_REPEATS:
        raise ToolError(f"The counted repeats multiply to over {_MAX_REPEATS:,}. Use + or *.")
    try:
        compiled = regex.compile(pattern, regex.MULTILINE)
        # What starts with `.*` matches at a line's start or nowhere, so try only there.
        return regex.compile(f"^{pattern}", regex.MULTILINE) if pattern[:2] == ".*" else compiled
    except (regex.error, RecursionError, ValueError, OverflowError) as error:
        raise ToolError(
            f"{quote(pattern)} is not a regular expression: {error}. Put a backslash before any of "
            "( ) [ ] { } . * + ? | that stands for itself, or use mode text for a plain string."
        ) from None


def search(scope: Scope, query: str) -> Answer:
    expression = Expression(query)
    definition = (name := _NAME.fullmatch(query)) and defining(name[1].encode())
    total, found, slow, deadline = 0, [], 0, time.thread_time() + _SECONDS_IN_ALL
    for document, content in scope.containing(b""):
        if slow == _MAX_SLOW_FILES or time.thread_time() > deadline:
            slow = _MAX_SLOW_FILES
            scope.leave_out(document, "not reached")
            continue
        try:
            starts = expression.starts(content)
        except (TimeoutError, MemoryError):
            scope.leave_out(document, "timed out")
            slow += 1
            continue
        if starts:
            total += len(starts)
            defines = definition and document.language and definition.search(content)
            found.append((rank(document.path, defines), content, starts))
    found.sort(key=lambda each: each[0])
    hits = spread(hits_at(order[-1], content, starts) for order, content, starts in found)
    amount = f"{count(total, 'line')} in {count(len(found), 'file')}"
    if slow:
        verdict = f"Incomplete: {quote(query)} took too long, after matching {amount}."
        advice = "Remove nested or leading repeats, as in (a+)+ or .*a.*b, or narrow `path`."
        return Answer(verdict, total, len(found), hits, advice, complete=False)
    if not found:
        return Answer(f"No line matches {quote(query)}.", advice=_advice(scope, query))
    return Answer(f"{quote(query)}: {amount}.", total, len(found), hits)


def _advice(scope: Scope, query: str) -> str:
    if files := sum(1 for _ in scope.containing(query.encode())):
        return f"As a plain string it is in {count(files, 'file')}: use mode text."
    if "\\|" in query:
        return "`\\|` is a literal bar here. Write a|b for either."
    return "Try a looser pattern. (?i) ignores case; a match spans lines only if it holds \\n."
