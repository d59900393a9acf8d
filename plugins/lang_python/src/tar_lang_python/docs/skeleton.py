"""Python source without the bodies of its functions, which take most of the time to parse."""

import re

# An unclosed one matches too, so that no text is scanned twice.
_STRING = rb"""
    (?> "{3} (?: [^"\\]++ | \\. | "(?!"") )*+ "{0,3}+ | " (?: [^"\\\n]++ | \\. )*+ "?+
      | '{3} (?: [^'\\]++ | \\. | '(?!'') )*+ '{0,3}+ | ' (?: [^'\\\n]++ | \\. )*+ '?+ )
"""
# Strings and comments are matched too, so that a `def` inside one is passed over.
_FUNCTION = re.compile(
    rb"""
    \n (?P<outer>[ \t]*+) (?:async[ ])? def[ ] (?!__init__)
    (?: [^\n"'\#:]++ | %(string)b | \#[^\n]*+ | :(?!%(end)b) | \n(?=\n|(?P=outer)[ \t)\]]) )*+
    : (?:%(end)b)++ (?P<inner>(?P=outer)[ \t]++) (?P<doc>[rRuU]?%(string)b (?=%(end)b))?
    (?P<body>
        (?: [^\n"'\#\\]++ | %(string)b | \#[^\n]*+ | \\.
          | \n(?= (?P=inner) | [ \t]*+ (?: \n | \#(?!:) ) ) )*+
    )
    | (?: [^\n"'\#]++ | %(string)b | \#[^\n]*+ | \n(?![ \t]*+(?:async[ ])?def[ ]) )++
    """
    % {b"string": _STRING, b"end": rb"[ \t]*+ (?:\#[^\n]*+)? \n"},
    re.VERBOSE | re.DOTALL,
)


def skeleton(data: bytes) -> bytes:
    """Every line keeps its number. A body with an unusual layout may leave a syntax error."""
    kept, start = [], 0
    for found in _FUNCTION.finditer(data):
        if body := found["body"]:
            filler = b"" if found["doc"] else b"0"
            kept += [data[start : found.start("body")], filler, b"\n" * body.count(b"\n")]
            start = found.end()
    return b"".join([*kept, data[start:]])
