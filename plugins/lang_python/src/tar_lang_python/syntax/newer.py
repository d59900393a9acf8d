"""Syntax that is newer than the grammar, respelled as older syntax of the same length."""

import re

_LAZY_IMPORT = re.compile(rb"^([ \t]*+)lazy([ \t]++)(import|from)\b", re.MULTILINE)
_UNPACKED_DICT = re.compile(rb"(\{\s*+)\*\*(?=[^{},]{1,500}?\bfor\b)")
_TYPE_PARAMETERS = re.compile(
    rb"\b(?:def|class|type)[ \t]++\w++\[(?:[^\[\]]|\[(?:[^\[\]]|\[[^\[\]]*+\])*+\])*+\]"
)


def was_lazy(statement: bytes) -> bool:
    """Return whether a respelled import statement has the gap that `lazy` leaves."""
    return re.match(rb"(import|from)[ \t]{5}", statement) is not None


def respell(source: bytes) -> bytes:
    """Return a source without lazy imports, `{**d for ...}` and defaults of type parameters.

    Each changed token still covers bytes of its own, so a reader that takes a token's text from
    the real source can tell the two spellings apart.
    """
    source = _LAZY_IMPORT.sub(rb"\1\3\2    ", source)
    source = _UNPACKED_DICT.sub(rb"\1--", source)
    return _TYPE_PARAMETERS.sub(lambda found: found[0].replace(b"=", b"|"), source)
