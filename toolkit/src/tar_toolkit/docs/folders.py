"""Helpers for finding installed packages, in folders that the repository may control."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

from ..text import decode
from ..workspace.tree import read_regular


class FolderAccess(Protocol):
    """Tells a survey which folders it may read."""

    def may_follow(self, folder: str | Path) -> bool:
        """Whether to read a folder that the repository points to: it could point anywhere."""

    def is_own(self, folder: str | Path) -> bool:
        """Whether a folder lies in the workspace."""

    def is_project(self, folder: Path) -> bool:
        """Whether it is one of the workspace's projects in this language, and searched anyway."""


def outside_workspace(name: str, folder: str | Path) -> str:
    """The gap to report for a package in a folder that `may_follow` refuses."""
    return f"{name} lies outside the workspace: add {folder} to sandbox.readable in your settings."


def files_below(root: str, start: str, enter: Callable[[str], bool]) -> Iterator[str]:
    """The paths from `root` of the files below its folder `start`.

    Links and hidden folders are passed over, and so is each folder that `enter` refuses.
    """
    folders = [f"{start}/" if start else ""]
    for folder in folders:
        try:
            items = list(os.scandir(f"{root}/{folder}"))
        except OSError:
            continue
        for item in items:
            if item.is_file(follow_symlinks=False):
                yield folder + item.name
            elif (
                item.is_dir(follow_symlinks=False)
                and item.name[0] != "."
                and enter(folder + item.name)
            ):
                folders.append(f"{folder}{item.name}/")


def manifest_text(path: str | Path) -> str:
    """A manifest's text, or nothing if it is missing or a link."""
    try:
        return decode(read_regular(path, 16 << 20))
    except OSError:
        return ""
