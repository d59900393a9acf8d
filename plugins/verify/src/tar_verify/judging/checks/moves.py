"""Lets the start's commands and settings follow the files that a change has moved."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from posixpath import basename, dirname, split

from tar_toolkit.snapshots import mode_of

from ..change import Change, Version


class Moves:
    """The files and folders that are gone, each with the new one that took its place."""

    def __init__(self, change: Change) -> None:
        self._change = change
        before, after = _with_folders(change.start.files), _with_folders(change.now.files)
        self.places: dict[str, str] = {}
        for old, new in moved_files(change):
            while old and new and old not in after and new not in before:
                self.places.setdefault(old, new)
                (old, old_name), (new, new_name) = split(old), split(new)
                if old_name != new_name:
                    break
        names = "|".join(map(re.escape, sorted(self.places, key=len, reverse=True)))
        self._mention = re.compile(rf"(?<![\w.-])(?<!\w/)({names or '(?!)'})(?![\w.-])")

    def followed(self, text: str) -> str:
        """The text, with each path that it names as that is now."""
        return self._mention.sub(lambda found: self.places[found[0]], text)

    def restoring(self, settings: Iterable[str]) -> Version:
        """The final files, with these as they were at the start but for the paths in them."""
        change, settings = self._change, list(settings)
        restored = change.restoring(settings).snapshot
        contents = {
            path: change.snapshots.keep(mode_of(content), self.followed(change.old(path)).encode())
            for path in settings
            if (content := change.start.files.get(path))
        }
        return change.version(restored.with_files(contents), change.strays)


def moved_files(change: Change) -> Iterator[tuple[str, str]]:
    """Each deleted file, and the only added one with its name, or else with its content."""
    start, now = change.start.files, change.now.files
    added = defaultdict(list)
    for path in change.paths:
        for mark in () if path in start else (basename(path), now[path]):
            added[mark].append(path)
    for path in change.paths:
        for mark in () if path in now else (basename(path), start[path]):
            if len(added[mark]) == 1:
                yield path, added[mark][0]
                break


def _with_folders(files: Iterable[str]) -> set[str]:
    found = level = set(files)
    while level := set(map(dirname, level)) - found:
        found = found | level
    return found
