"""The syntax of requirements files, as pip defines it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

FindingKind = Literal["requirement", "include", "constraints", "index", "location"]
_COMMENT = re.compile(r"(?:^|\s)#.*")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_TRAILING_OPTIONS = re.compile(r"\s--?[a-zC]")
_NAMED_ADDRESS = re.compile(r"[\w.-]+\s*(?:\[[^\]]*\])?\s*@")
_LOCATION = re.compile(r"[.~$]|[^\s;]*[/\\]|[^\s;]*\.(?:whl|zip|tar\.gz)(?:$|[\s;\[])|file:")
_KINDS: dict[str, FindingKind] = {
    **dict.fromkeys(["-r", "--requirement"], "include"),
    **dict.fromkeys(["-c", "--constraint"], "constraints"),
    **dict.fromkeys(["-i", "--index-url", "--extra-index-url", "-f", "--find-links"], "index"),
}
_HARMLESS = {
    *("--no-index", "--no-binary", "--only-binary", "--prefer-binary", "--require-hashes"),
    *("--pre", "--trusted-host", "--use-feature", "--all-releases", "--only-final"),
}


@dataclass(frozen=True)
class Entry:
    line: int
    kind: FindingKind
    value: str


def entries(text: str) -> Iterator[Entry]:
    """What a file says. An option that pip does not know comes back as a bad requirement."""
    for number, line in _logical_lines(text):
        if option := _OPTION.fullmatch(line):
            if kind := _KINDS.get(option[1]):
                yield Entry(number, kind, option[2].strip("\"'"))
                continue
            if option[1] in _HARMLESS:
                continue
            if option[1] in ("-e", "--editable"):
                line = option[2].strip("\"'")
                yield Entry(
                    number, "requirement" if _NAMED_ADDRESS.match(line) else "location", line
                )
                continue
        line = _TRAILING_OPTIONS.split(line, maxsplit=1)[0].strip()
        located = _LOCATION.match(line[:2000]) and not _NAMED_ADDRESS.match(line)
        yield Entry(number, "location" if located else "requirement", line)


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    parts: list[str] = []
    # Files joined by `cat` or `>>` have a byte-order mark in the middle.
    lines = text.replace("\ufeff", "").replace("\xa0", " ").splitlines()
    for number, line in enumerate([*lines, ""], 1):
        line = _COMMENT.sub("", line).rstrip()
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if whole := "".join(parts).strip():
                yield number - len(parts) + 1, whole
            parts = []
