"""Files held in memory, and changes to them."""

import os
import stat
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from tar_toolkit.snapshots import create, examine, mode_of
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Settings, Toolbox

from .task import is_plain

PLAIN, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000
MAX_FILES, MAX_BYTES = 100_000, 1 << 30
"""Of each of a task's codebase, solution and hidden files."""


class File(NamedTuple):
    data: bytes
    """The content, or a link's target."""
    mode: int = PLAIN
    """One of git's three modes."""


Tree = dict[str, File]
Changes = dict[str, File | None]
"""None deletes a file."""


def check_size(sizes: Collection[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_BYTES:
        raise CannotCheck(
            f"{len(sizes):,} files of {sum(sizes):,} bytes are past the limit of {MAX_FILES:,} "
            f"files and {MAX_BYTES:,} bytes."
        )


def contents(tree: Tree) -> dict[str, bytes]:
    """Each file's bytes, as a language pack takes them."""
    return {path: file.data for path, file in tree.items()}


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def overlay(tree: Tree, changes: Changes) -> Tree:
    """The tree after the changes. A new file displaces any file or folder in its way."""
    added = {path: file for path, file in changes.items() if file}
    folders = {folder for path in added for folder in parents(path)}
    kept = {
        path: file
        for path, file in tree.items()
        if path not in changes and path not in folders and added.keys().isdisjoint(parents(path))
    }
    return kept | {path: file for path, file in added.items() if path not in folders}


def write_tree(tree: Tree, folder: Path) -> None:
    """Fill a new folder."""
    if odd := [path for path in tree if not is_plain(path)]:
        raise CannotCheck(f"{odd[0]!r} is not a plain relative path.")
    # All folders come before any link, so that nothing is written through one.
    for parent in sorted({"", *map(os.path.dirname, tree)}):
        os.makedirs(folder / parent, exist_ok=True)
    for path, file in tree.items():
        create(folder / path, file.mode, file.data)


def read_file(path: Path) -> File | None:
    """None if no file or link is there. A link is not followed."""
    content, data = examine(path)
    if content is None:
        return None
    if data is None:
        raise CannotCheck(f"{path.name} is too large, or cannot be read.")
    mode = mode_of(content)
    return File(data, LINK if stat.S_ISLNK(mode) else EXECUTABLE if mode & 0o100 else PLAIN)


def read_folder(folder: Path, settings: Settings) -> Tree:
    """A folder's files, without the ignored and the secret ones."""
    workspace = Toolbox(folder, tools=[], settings=settings).context.service(Workspace)
    try:
        entries = workspace.scan(last=True).entries
    finally:
        workspace.close()
    check_size([stamp.size for stamp in entries.values()])
    return {path: file for path in sorted(entries) if (file := read_file(folder / path))}
