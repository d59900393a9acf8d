"""Patterns for paths: `*`, `?`, `[...]` and `{a,b}` within a name, and `**` for any folders."""

import re
from collections.abc import Callable

from tarloop import ToolError

_MAX_CHOICES = 64


def is_glob(text: str) -> bool:
    """Whether the text has a wildcard, or braces with choices."""
    return bool(re.search(r"[*?[]|\{[^{},]*,[^{}]*\}", text))


def matcher(pattern: str) -> Callable[[str], bool]:
    """A pattern with no slash fits a file's name in any folder; any other starts at the root.

    Raises `ToolError` if its braces give too many choices.
    """
    from wcmatch import glob  # Slow to import, and most searches have no glob.

    is_anchored = "/" in pattern.rstrip("/")
    whole = pattern.removeprefix("./").lstrip("/") if is_anchored else f"**/{pattern}"
    whole += "**" if whole.endswith("/") else ""
    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB
    try:
        return glob.compile(whole, flags=flags, limit=_MAX_CHOICES).match
    except Exception as error:  # The library does not export its error for the limit.
        raise ToolError(f"A glob may give up to {_MAX_CHOICES} choices. {error}.") from error
