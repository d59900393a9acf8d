"""Whether a file is worth parsing for a name. Reading around the name costs a hundredth of that."""

import re

from tar_toolkit.syntax import whole_word

_REACH = 200
_MEMBER_DEFINED = re.compile(rb"\s*+(?:=(?![=>])|[{/])")


def may_define(source: bytes, name: str) -> bool:
    """Return False only if the source surely has no definition with this name."""
    return any(
        _may_be_defined(source[max(0, found.start() - _REACH) : found.start()], source, found.end())
        for found in whole_word(name).finditer(source)
    )


def _may_be_defined(before: bytes, source: bytes, end: int) -> bool:
    if before.rpartition(b"\n")[2].lstrip().startswith(b"//") and b"\n" in before:
        return False
    if before.endswith(b".") and not before.endswith(b"..."):
        return bool(_MEMBER_DEFINED.match(source, end))
    return True
