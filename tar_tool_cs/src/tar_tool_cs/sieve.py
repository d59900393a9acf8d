"""Finds the few lines that a regular expression may match, at the speed of reading them.

The pattern is loosened into one over UTF-8 bytes that Hyperscan can run: look-arounds go, and a
set takes in every character beyond ASCII. So the sieve passes too much, and never too little.
"""

import re
from contextlib import suppress
from importlib import import_module
from typing import Any

import hyperscan

_PARSER, _COMPILER = import_module("re._parser"), import_module("re._compiler")
_ASCII = "".join(map(chr, range(128)))
_FOLD_TO_ASCII = {"i": "\u0130\u0131", "k": "\u212a", "s": "\u017f"}
# Compiling takes longer than these grow, so they are cut short. That only loosens the sieve.
_MAX_COUNT = 128
_MAX_STEPS = 512

# What the standard library's parser would read otherwise than `regex` does.
_ESCAPE_OR_SET = re.compile(r"(?s)\\[pP](?:\{.*?\}|.)|\\.|\[\^?\]?(?:\[:[^\]]*:\]|\\.|[^\]\\])*\]")
_UNKNOWN_CHARACTERS = re.compile(r"\\[pP]|\[.*(?:\[|\\[pP]|--|&&|~~|\|\|)", re.DOTALL)
_FUZZY_OR_COMMENTED = re.compile(r"\{[\d<=+]*[deis][<=+,:}]|\(\?(?:#|[a-zA-Z]*x)")


class Sieve:
    def __init__(self, pattern: str, spans_lines: bool) -> None:
        self._spans_lines, self._steps = spans_lines, 0
        self._database = hyperscan.Database()
        with suppress(re.error, RecursionError, OverflowError, hyperscan.error):
            self._compile(self._loosen(pattern))
            return
        self._database = hyperscan.Database()
        self._compile("$")

    def _compile(self, loose: str) -> None:
        flags = hyperscan.HS_FLAG_MULTILINE | hyperscan.HS_FLAG_ALLOWEMPTY
        self._database.compile([loose.encode()], flags=[flags])

    def ends(self, content: bytes) -> list[int]:
        """The offset of the end of each line in which a match may end."""
        found: list[int] = []
        self._database.scan(content, lambda _, start, end, flags, context: found.append(end))
        return sorted(found)

    def _loosen(self, pattern: str) -> str:
        if _FUZZY_OR_COMMENTED.search(pattern):
            return "$"
        parsed = _PARSER.parse(_ESCAPE_OR_SET.sub(_readable, pattern))
        first, last = (str(parsed[at][1]) if len(parsed) else "" for at in (0, -1))
        loose = self._sequence(parsed, parsed.state.flags)
        lead = "^" if first == "AT_BEGINNING" else ""
        return f"{lead}{loose}{'' if last == 'AT_END' else '.*'}$"

    def _sequence(self, sequence: Any, flags: int) -> str:
        parts: list[str] = []
        for code, value in sequence:
            if self._steps > _MAX_STEPS:
                return "".join(parts) + self._anything()
            self._steps += 1
            parts.append(self._item(code, value, flags))
        return "".join(parts)

    def _anything(self) -> str:
        return r"[\s\S]*" if self._spans_lines else ".*"

    def _item(self, code: Any, value: Any, flags: int) -> str:
        match code.name:
            case "LITERAL" if not flags & re.IGNORECASE:
                return _bytes(chr(value))
            case "LITERAL" if value < 128:
                forms = chr(value) + _FOLD_TO_ASCII.get(chr(value).lower(), "")
                return f"(?i:{'|'.join(map(_bytes, forms))})"
            case "LITERAL" | "NOT_LITERAL" | "ANY" | "IN":
                members, is_wide = self._set(code, value, flags)
                return rf"[{members}\xc2-\xf4][\x80-\xbf]*" if is_wide else f"[{members}]"
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                return self._repeat(value[0], value[2], flags)
            case "SUBPATTERN":
                return self._sequence(value[3], (flags | value[1]) & ~value[2])
            case "ATOMIC_GROUP":
                return self._sequence(value, flags)
            case "BRANCH":
                return f"(?:{'|'.join(self._sequence(each, flags) for each in value[1])})"
            case "AT" | "ASSERT" | "ASSERT_NOT":
                return ""
        return self._anything()

    def _repeat(self, least: int, inner: Any, flags: int) -> str:
        if len(inner) == 1 and inner[0][0].name in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
            members, is_wide = self._set(inner[0][0], inner[0][1], flags)
            self._steps += (least := min(least, _MAX_COUNT))
            beyond = r"\x80-\xf4" if is_wide else ""
            return f"[{members}{beyond}]{{{least},}}"
        loose = self._sequence(inner, flags)
        return loose and f"(?:{loose}){'+' if least else '*'}"

    def _set(self, code: Any, value: Any, flags: int) -> tuple[str, bool]:
        """The ASCII characters that it may match, and whether it may match others."""
        alone = _PARSER.SubPattern(_PARSER.State(), [(code, value)])
        members = set(_COMPILER.compile(alone, flags).findall(_ASCII))
        is_wide = bool(flags & re.IGNORECASE) or not all(
            (kind.name == "LITERAL" and part < 128) or (kind.name == "RANGE" and part[1] < 128)
            for kind, part in (value if code.name == "IN" else [(code, value)])
        )
        if is_wide:  # The two engines differ on which of these are spaces, or another's case.
            members |= set("\x1c\x1d\x1e\x1f" + ("iksIKS" if flags & re.IGNORECASE else ""))
        if not self._spans_lines:
            members = members - {"\n"} or {"\0"}
        return _bytes("".join(sorted(members))), is_wide


def _readable(found: re.Match[str]) -> str:
    return r"[\s\S]" if _UNKNOWN_CHARACTERS.match(found[0]) else found[0]


def _bytes(text: str) -> str:
    return "".join(rf"\x{byte:02x}" for byte in text.encode(errors="surrogatepass"))
