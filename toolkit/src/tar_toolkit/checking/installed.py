"""Notices an edit to code that a checker reads and no scan of the workspace covers."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path

from tar_toolkit.languages import installed
from tar_toolkit.toolchains import stamp
from tar_toolkit.workspace.watcher import Watcher


@cache
def _cache_folders() -> frozenset[str]:
    return frozenset(name for pack in installed() for name in pack.bytecode_folders)


def _matters(name: str) -> bool:
    return name not in _cache_folders() and not name.startswith(".")


class InstalledCode:
    """Folders of installed packages, as they were when this was made. Its methods block."""

    def __init__(self, roots: Iterable[Path]) -> None:
        self._roots = [root for root in roots if root.is_dir()]
        self._watchers: list[Watcher] = []
        self._stamps: object = None
        self._changed = False
        try:
            for root in self._roots:
                self._watchers.append(watcher := Watcher(root.resolve()))
                for folder in chain([str(root)], _folders(root)):
                    if not watcher.watch(os.path.realpath(folder), ""):
                        raise OSError("the user's watches are used up")
        except OSError:
            self.close()
            self._stamps = self._stamped()

    def _stamped(self) -> object:
        return hash(frozenset((path, stamp(path)) for path in files_in(self._roots)))

    def changed(self) -> bool:
        """Whether any file in them has changed since."""
        if self._stamps is not None:
            return self._stamps != self._stamped()
        for watcher in self._watchers:
            events = watcher.drain()
            self._changed |= events is None or any(map(_matters, events.get("", ())))
        return self._changed

    def close(self) -> None:
        """Stop watching."""
        while self._watchers:
            self._watchers.pop().close()


def files_in(roots: Iterable[Path]) -> Iterator[str]:
    """Every file below these folders, other than hidden ones and caches."""
    for root in roots:
        for folder in (str(root), *_folders(root)):
            yield from (e.path for e in _entries(folder) if not e.is_dir(follow_symlinks=False))


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return [entry for entry in entries if _matters(entry.name)]
    except OSError:
        return []


def _folders(root: Path) -> Iterator[str]:
    """Those below it. A package that is a link is followed, and no link inside one."""
    waiting = [entry.path for entry in _entries(root) if os.path.isdir(entry)]
    while waiting:
        yield (folder := waiting.pop())
        waiting += (e.path for e in _entries(folder) if e.is_dir(follow_symlinks=False))
