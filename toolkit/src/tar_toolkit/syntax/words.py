"""Finds a name in a source without parsing it."""

import re
from functools import lru_cache


@lru_cache(maxsize=64)
def whole_word(name: str) -> re.Pattern[bytes]:
    """Return a pattern that finds a name where no ASCII letter, digit or underscore touches it."""
    word = re.escape(name.encode())
    return re.compile(rb"%b(?!\w)(?<!\w%b)" % (word, word))  # A leading literal is found fastest.
