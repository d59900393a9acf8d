"""A change to one file: how it is worked out, shown and made."""

import difflib
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tar_toolkit.workspace import read_regular

MAX_FILE_BYTES = 1 << 20
_BOM = "\ufeff"


@dataclass(frozen=True)
class Edit:
    """What one file needs."""

    path: Path
    purpose: str
    apply: Callable[[str], str]
    """Adds what the text lacks, which is all for a new file. Raises `ValueError`."""
    is_program: bool = False

    def read(self) -> str:
        """Return the file's text. Raises `OSError` or `ValueError` if it cannot be edited."""
        try:
            text = read_regular(self.path.resolve(), MAX_FILE_BYTES).decode()
        except FileNotFoundError:
            return ""
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise ValueError("it is not text in UTF-8")
        return text

    def changed(self, old: str) -> str:
        """Return the new text, with any byte order mark that the old one has."""
        return _BOM * old.startswith(_BOM) + self.apply(old.removeprefix(_BOM))

    def write(self, old: str, new: str) -> None:
        """Replace the text in one step. Raises `ValueError` if it is no longer `old`."""
        if self.read() != old:
            raise ValueError("it has changed since it was shown")
        path = self.path.resolve()
        path.parent.mkdir(parents=True, exist_ok=True)
        fresh = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
        try:
            fresh.touch(0o777 if self.is_program else 0o666, exist_ok=False)
            if path.exists():
                fresh.chmod(stat.S_IMODE(path.stat().st_mode))
            fresh.write_bytes(new.encode())
            fresh.replace(path)
        finally:
            fresh.unlink(missing_ok=True)


def diff(old: str, new: str) -> str:
    """Return the lines that change. It shows none around them, since those may hold keys."""
    lines = difflib.unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="")
    return "\n".join(list(lines)[2 if old else 3 :])


def with_lines(text: str, lines: str, at: int | None = None) -> str:
    """Return the text with lines put in at the start of one, or at its end, in its line endings."""
    head, tail = (text, "") if at is None else (text[:at], text[at:])
    lines = "\n" * (head[-1:] not in "\n") + lines
    return head + (lines.replace("\n", "\r\n") if "\r\n" in text else lines) + tail
