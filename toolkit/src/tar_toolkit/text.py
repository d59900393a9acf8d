"""Text: from a file's bytes, for the system, and the counts and lists of results."""

import codecs
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

__all__ = ["MAX_LINES", "Document", "count", "decode", "escaped", "os_text", "some"]

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    b"": "utf-8",
}
_STRAY = tuple(map(chr, range(0xDC80, 0xDD00)))
MAX_LINES = 1_000_000
"""Of a file that is split into lines, to be read, edited or compared."""


@dataclass(frozen=True)
class Document:
    """UTF-8, or what a byte order mark says. Other bytes are kept, and shown as `\\xe9`."""

    mark: bytes
    text: str

    @classmethod
    def of(cls, data: bytes, name: str) -> Document:
        mark = next(mark for mark in _MARKS if data.startswith(mark))
        try:
            text = data[len(mark) :].decode(_MARKS[mark], "surrogateescape")
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise _refusal(
                f"{name} is not text: its {len(data):,} bytes are binary, "
                "or in an encoding such as UTF-32. Text must be saved as UTF-8."
            )
        return cls(mark, text)

    @classmethod
    def of_lines(cls, data: bytes, name: str) -> Document:
        """As `of`, for one that is about to be split into lines."""
        if max(data.count(b"\n"), data.count(b"\r")) > MAX_LINES:
            raise _refusal(f"{name} has more than {MAX_LINES:,} lines, which is the limit.")
        return cls.of(data, name)

    def encode(self, text: str) -> bytes:
        return self.mark + text.encode(_MARKS[self.mark], "surrogateescape")

    @cached_property
    def stray_bytes(self) -> frozenset[str]:
        """The bytes that are not UTF-8, as they stand in `text`."""
        return frozenset(filter(self.text.__contains__, _STRAY if self._has_stray() else ()))

    def _has_stray(self) -> bool:
        try:
            self.text.encode()
        except UnicodeEncodeError:
            return True
        return False

    @cached_property
    def ending(self) -> re.Pattern[str]:
        """What ends a line. A lone carriage return does so only in a file with no line feed."""
        return re.compile("\r?\n" if "\n" in self.text or "\r" not in self.text else "\r")

    @cached_property
    def plain(self) -> str:
        """The text with `\\n` for each line ending."""
        return self.text.replace("\r\n" if "\n" in self.text else "\r", "\n")

    @cached_property
    def shown(self) -> str:
        return escaped(self.plain)


def _refusal(message: str) -> Exception:
    from tarloop import ToolError  # Indexing processes decode text, and start without the core.

    return ToolError(message)


def decode(data: bytes) -> str:
    """A file's bytes as text to read: UTF-8, or what a byte order mark says. It never raises.

    Any other byte becomes U+FFFD. To change a file and write it back, use `Document`.
    """
    mark = next(mark for mark in _MARKS if data.startswith(mark))
    return data[len(mark) :].decode(_MARKS[mark], "replace")


def escaped(text: str) -> str:
    """The text with each byte that was not UTF-8 written as `\\xe9`."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def os_text(text: str | os.PathLike[str]) -> str:
    """An argument, variable or path in a form that the system takes under any locale.

    Text from a settings file or a model may have characters that the locale's encoding lacks.
    They then reach the system as UTF-8, as they would from a shell script.
    """
    try:
        return os.fsdecode(os.fsencode(text))
    except UnicodeEncodeError:
        return os.fsdecode(os.fspath(text).encode(errors="surrogateescape"))


def count(number: int, noun: str) -> str:
    """Such as "1 file" or "1,200 matches"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('ch') else 's'}"


def some(items: Iterable[object], most: int = 6) -> str:
    """The first few items as words, such as "a, b and 3 more"."""
    names = [str(item) for item in items]
    shown = ", ".join(name[:200] for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if names[most:] else shown
