"""The examples in documentation, which rustdoc runs as tests."""

import re

_MARKERS = re.compile(r"^[ \t]*(?:/[/*][/!*]|\*(?=\s)) ?", re.M)
_EXAMPLE = re.compile(
    r"^[ \t>]*(?P<fence>`{3,}|~{3,})(?:.*\n)+?[ \t>]*(?:(?P=fence)|\Z)|^\n(?:(?: {4}|\t).*\n)+",
    re.M,
)


def examples_in(docs: str) -> list[list[str]]:
    """Return the words of each block of code in a doc comment, or in a page of Markdown."""
    text = "\n" + _MARKERS.sub("", docs) + "\n"
    return [found[0].split() for found in _EXAMPLE.finditer(text)]
