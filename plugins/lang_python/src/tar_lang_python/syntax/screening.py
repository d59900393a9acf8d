"""Whether a file is worth parsing for a name. Reading around the name costs a hundredth of that."""

import re

from tar_toolkit.syntax import whole_word

_REACH = 200
_ASSIGNED = re.compile(
    rb"""[ \t]*+ (?: =(?!=) | \\
    | [,)\]] [^=\n]{0,2000}+ [=\\]                                  # a, NAME = ...
    | (?=[,)\]\#\r\n]) (?:\#.*+|[^=\#]){0,2000}? [)\]] [ \t]*+ = )  # The same over several lines.
    """,
    re.VERBOSE,
)
_ANNOTATED = re.compile(rb"[ \t]*+:")


def may_define(source: bytes, name: str) -> bool:
    """Return False only if the source surely has no definition with this name."""
    return any(
        _may_be_defined(source[max(0, found.start() - _REACH) : found.start()], source, found.end())
        for found in whole_word(name).finditer(source)
    )


def _may_be_defined(before: bytes, source: bytes, end: int) -> bool:
    if before.rstrip(b" \t\f\\\r\n").endswith((b"def", b"class", b"type")):
        return True
    lead = before.rpartition(b"\n")[2].removeprefix(b"\xef\xbb\xbf").strip()
    if lead.endswith(b"."):
        if not (owner := lead[:-1].rstrip()).endswith(b"self") and owner:
            return False
    elif lead and not lead.endswith((b";", b":", b",", b"(", b"[", b"*", b"=")):
        return False
    return bool(_ANNOTATED.match(source, end) or _ASSIGNED.match(source, end))
