"""The values that describe a change to a file."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..snapshots.contents import examine


class Version(NamedTuple):
    """A file's mode and bytes, or a link's mode and target."""

    mode: int
    data: bytes


class Write(NamedTuple):
    """One file to create, replace or delete."""

    path: str
    """Relative, through no link."""
    expected: str | None
    """The content id that must be there, or None for no file."""
    new: Version | None
    """None deletes."""


@dataclass
class FileHistory:
    """What a run did to one file, in content ids. None stands for no file."""

    first: str | None
    last: set[str | None]
    """Two ids, if it is not known whether the last write happened."""
    interleaved: bool = False
    """Someone else changed the file between two of the run's changes."""
    seen: str | None = None
    """What it last held after a command, which may be in part an edit of the user's."""


def present(root: Path, path: str) -> tuple[str | None, bytes | None]:
    """The content id and bytes at a path. A file beyond a linked folder is not at this path."""
    full = root / path
    is_direct = os.path.isdir(full.parent) and os.path.realpath(full.parent) == str(full.parent)
    return examine(full) if is_direct else (None, None)
