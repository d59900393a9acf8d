"""Long runs of comment lines, on which the grammar takes time with the square of their number."""

import re
from collections.abc import Iterator

_MAX_LINES = 200
# A line that only looks like a comment may end a string.
_PLAIN_LINE = rb"""\n[ \t]*+\#(?:[^\n"']++|"(?!"")|'(?!''))*+(?=\n|\Z)"""
_RUN = re.compile(rb"(%s)(?:(?:\n[ \t\r]*+(?=\n))*+%s)*+" % (_PLAIN_LINE, _PLAIN_LINE))


def long_comment_runs(source: bytes) -> Iterator[tuple[int, int]]:
    """Yield what lies between the first and last line of each long run, leaving one comment."""
    if source.count(b"#") <= _MAX_LINES:
        return
    for run in _RUN.finditer(source):
        if source.count(b"\n", *run.span()) > _MAX_LINES:
            yield run.end(1), source.rindex(b"\n", *run.span()) + 1
