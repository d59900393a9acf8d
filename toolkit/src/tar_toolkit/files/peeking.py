"""Quick looks at folders and files that may be missing or unreadable."""

import os
from pathlib import Path


def entries(folder: str | Path) -> list[str]:
    """The sorted names in a folder, or none if it cannot be listed."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def small_text(path: str | Path) -> str:
    """The start of a file that the repository may control, or nothing if it is no regular file."""
    if not os.path.isfile(path):
        return ""
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(1 << 20)
    except OSError:
        return ""


def key_values(path: str | Path) -> dict[str, str]:
    """The `key = value` lines of a small file, with the keys in lower case."""
    pairs = (line.partition("=") for line in small_text(path).replace("\0", "").splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs}
