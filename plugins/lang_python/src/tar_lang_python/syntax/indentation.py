"""Python's statements, from its logical lines and their indents. Parsing costs many times more."""

import re
from functools import cache

_MAX_BRACKETS = 8  # A file that nests deeper is parsed whole.
_STRING = b"|".join(
    rb'"""(?:[^"\\]++|\\.|"(?!""))*+"""|"(?!"")(?:[^"\\\n]++|\\.)*+"'.replace(b'"', quote)
    for quote in (b'"', b"'")
)


def _code(depth: int, plain: bytes = rb"""[^][(){}'"\#\\\f]""") -> bytes:
    brackets = rb"|[(\[{]%b*+[)\]}]" % _code(depth - 1) if depth else b""
    return rb"(?:%b++%b|%b|\#[^\n]*+|\\\n)" % (plain, brackets, _STRING)


@cache
def _logical_line() -> re.Pattern[bytes]:
    """It is slow to compile, and only a search for a pattern needs it."""
    return re.compile(
        rb"(?:[ \t\f]*+\n)*+([ \t]*+)(?:(?=(\#|@|(?:else|elif|except|finally|case|match)\b))|)"
        rb"(?:(%b++)(?:\n|\Z)|\Z|(.+))" % _code(_MAX_BRACKETS, rb"""[^][(){}'"\#\\\f\n]"""),
        re.DOTALL,
    )


# Since Python 3.12, the quotes that seem to end a formatted string may be inside its braces.
_FORMATTED = [
    re.compile(rb"(?si)%b(?:(?<=[ft]...)|(?<=[ft]r...))(.*?)%b" % (quotes, quotes))
    for quotes in (b'"""', b"'''")
]
_CLAUSES = (b"else", b"elif", b"except", b"finally")


def layout(content: bytes) -> list[list[int]]:
    """Each statement's start, end and parent, or nothing if the lines cannot be told apart."""
    if any(s.count(b"{") != s.count(b"}") for each in _FORMATTED for s in each.findall(content)):
        return []
    starts: list[int] = []
    ends: list[int] = []
    parents: list[int] = []
    unended: list[tuple[int, int, bytes | None]] = [(-1, -1, None)]  # Indent, index, first word.
    end, before = 0, None
    for line in _logical_line().finditer(content):
        if line.lastindex != 3:
            if line.lastindex == 4:
                return []
            break
        word, (start, stop) = line[2], line.span(3)
        if word != b"#":
            indent = start - line.start(1)
            goes_on = word in _CLAUSES or before == b"@"
            while unended[-1][0] >= indent + goes_on:
                ends[unended.pop()[1]] = end
            end, before = stop, word
            if goes_on or (word == b"case" and unended[-1][2] == b"match"):
                continue
        parents.append(unended[-1][1])
        if word != b"#":
            unended.append((indent, len(starts), word))
        starts.append(start)
        ends.append(stop)
    for _, at, _ in unended[1:]:
        ends[at] = end
    return [starts, ends, parents]
