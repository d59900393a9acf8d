"""Mode `regex`: the lines that a regular expression matches, within a time limit."""

import math
import re
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import regex

from tar_toolkit.text import count
from tarloop import ToolError

from .answers import Answer, hits_at, quote, spread
from .scope import Scope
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
# Syntax that can tell a line alone from one among others, or run far past the line's end.
_NEEDS_LINE_ALONE = re.compile(r"\(\?(?![:P]|i\))|\(\*|\\[AZzGKXRDW]|\[\^|[*+?}]\+|\{[^}]*[deis]")
_FLAGS_OR_FUZZY = re.compile(r"\(\?(?![:=!<>P])|\(\*|\{[^}]*[deis]|\[[^]]*\[|\\[NLgxuU\d]")
_TOKEN = re.compile(
    r"(?s)\\[pP](?:\{.*?\}|.)|\\.|\[\^?\]?(?:\\.|[^]\\])*\]|\{[\d,]*\}|\(\?(?:<=|.)|."
)
_MUST_MATCH = ("(", "(?:", "(?>", "(?=", "(?<=")
"""How the groups open whose text is there whenever they match."""

Search = Callable[..., "regex.Match[str] | None"]


class Expression:
    """Matches within one line at a time, unless the pattern itself holds a newline."""

    def __init__(self, pattern: str) -> None:
        self._compiled = _compile(pattern)
        self._spans_lines = bool(_SPANS_LINES.search(_NEGATED_SET.sub("", pattern)))
        self._line_alone = bool(_NEEDS_LINE_ALONE.search(pattern))
        self.literal = _required_literal(pattern).encode()
        """Text that every match holds or looks at, which may be none."""

    def starts(self, content: bytes) -> list[int]:
        """The offset of the first match in each matching line. Raises TimeoutError."""
        # The engine's own limit is in processor time too, so a busy machine times nothing out.
        seconds = _SECONDS_PER_FILE + len(content) * _SECONDS_PER_BYTE
        search = partial(self._compiled.search, concurrent=True, timeout=seconds)
        deadline, starts = time.thread_time() + seconds, []
        for start in self._attempts(search, content):
            if start is not None:
                starts.append(start)
            if time.thread_time() > deadline:
                raise TimeoutError
        return starts

    def _attempts(self, search: Search, content: bytes) -> Iterator[int | None]:
        """For each line that is tried, the offset of its first match or None."""
        if self._spans_lines:
            return _across_lines(search, content)
        if self.literal or self._line_alone:
            return _in_lines(search, content, _occurrences(self.literal, content))
        return _in_lines(search, content, _across_lines(search, content))


def _required_literal(pattern: str) -> str:
    """The longest run of plain characters without which nothing matches. Empty if in doubt."""
    return "" if _FLAGS_OR_FUZZY.search(pattern) else _longest_run(iter(_TOKEN.findall(pattern)))


def _longest_run(tokens: Iterator[str]) -> str:
    """The same for one group, whose tokens it takes up to the closing parenthesis."""
    runs, has_choice, after_group = [""], False, False
    for token in tokens:
        if token == ")":
            break
        has_choice |= token == "|"
        if token[0] in "*?{":  # The group or the character before it may be absent.
            runs[-1] = runs[-1][:-1]
            if after_group:
                del runs[-2]
        is_plain = len(token) == 1 and token not in ".^$*+?{}[]()|"
        is_escaped = token[0] == "\\" and not token[1].isalnum()
        if after_group := token[0] == "(":
            inner = _longest_run(tokens)
            runs += [inner if token in _MUST_MATCH else "", ""]
        elif is_plain or is_escaped:
            runs[-1] += token[-1]
        else:
            runs.append("")
    return "" if has_choice else max(runs, key=len)


def _occurrences(literal: bytes, content: bytes) -> Iterator[int]:
    """An offset in each line that holds the literal."""
    at = 0
    while at < len(content) and (found := content.find(literal, at)) >= 0:
        yield found
        at = content.find(b"\n", found) + 1 or len(content)


def _in_lines(search: Search, content: bytes, offsets: Iterable[int]) -> Iterator[int | None]:
    """Tries the line around each offset by itself."""
    for offset in offsets:
        start, end = content.rfind(b"\n", 0, offset) + 1, content.find(b"\n", offset)
        found = search(line := content[start : end if end >= 0 else None].decode())
        yield start + len(line[: found.start()].encode()) if found else None


def _across_lines(search: Search, content: bytes) -> Iterator[int]:
    text, at, counted, offset = content.decode(), 0, 0, 0
    while at < len(text) and (found := search(text, at)):
        if (start := found.start()) == len(text) and text.endswith("\n"):
            return
        offset, counted = offset + len(text[counted:start].encode()), start
        yield offset
        at = text.find("\n", start) + 1 or len(text)


def _compile(pattern: str) -> regex.Pattern[str]:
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
    for document, content in scope.containing(expression.literal):
        if slow == _MAX_SLOW_FILES or time.thread_time() > deadline:
            slow = _MAX_SLOW_FILES
            scope.leave_out(document, "not reached")
            continue
        try:
            starts = expression.starts(content)
        except TimeoutError, MemoryError:
            scope.leave_out(document, "timed out")
            slow += 1
            continue
        if starts:
            total += len(starts)
            defines = definition and document.syntax and definition.search(content)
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
