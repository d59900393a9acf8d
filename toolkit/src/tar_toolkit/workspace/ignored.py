"""Finds what must be kept from project code in the folders that a scan leaves out."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from time import time_ns
from typing import NamedTuple

from tarloop import CannotCheck

from ..languages.folders import folder_names
from .patterns import Patterns
from .secrets import Secrets
from .tree import is_recent, raise_if_exhausted
from .watcher import WORTH_WATCHING, Watcher


class Finds(NamedTuple):
    secrets: list[str]
    special: list[str]
    """Each `.git`, socket, pipe and device."""


class _Listing(NamedTuple):
    key: tuple[int, int] | None
    """The inode and change time, or None if the folder was too new for them to tell."""
    finds: Finds
    folders: dict[str, Patterns]


class IgnoredFolders:
    """Searches them to any depth, and again only where they changed. Not thread-safe."""

    def __init__(self, root: Path, secrets: Secrets, limit: int, watch: bool) -> None:
        self._root, self._secrets, self._limit = root, secrets, limit
        self._known: dict[str, _Listing] = {}
        self._tops: dict[str, int] = {}
        self._finds = Finds([], [])
        self._watcher: Watcher | None = None
        self._may_watch = watch

    def search(self, folders: Iterable[str]) -> Finds:
        tops = {}
        for path in folders:
            if os.path.basename(path) not in folder_names().bytecode:
                with suppress(OSError):
                    tops[path] = os.lstat(f"{self._root}/{path}").st_ino
        if self._watcher and self._watcher.is_quiet() and tops == self._tops:
            return self._finds
        if self._may_watch and len(self._known) >= WORTH_WATCHING:
            self._may_watch, self._tops = False, {}
            with suppress(OSError):
                self._watcher = Watcher(self._root, contents=False)
        changed = self._watcher.drain() if self._watcher else None
        # Cleared until the end, so that an error cannot cost us the drained events.
        watched, self._tops = {} if changed is None else self._tops, {}
        stack = [(p, self._secrets.patterns_in(p), watched.get(p) == tops[p]) for p in tops]
        self._finds, self._tops = self._walk(stack, changed or {}), tops
        return self._finds

    def _walk(self, stack: list[tuple[str, Patterns, bool]], changed: dict[str, set[str]]) -> Finds:
        """A folder is trusted if it is watched, and is the same one as when it was listed."""
        finds, known = Finds([], []), {}
        while stack:
            path, patterns, trusted = stack.pop()
            listing, names = self._known.get(path), changed.get(path, ())
            trusted = trusted and listing is not None and "" not in names
            if not (listing and trusted) or names:
                try:
                    listing = self._list(path, patterns, listing)
                except OSError as error:
                    raise_if_exhausted(error, path)
                    continue
            known[path] = listing
            finds.secrets.extend(listing.finds.secrets)
            finds.special.extend(listing.finds.special)
            for name, inner in listing.folders.items():
                stack.append((f"{path}/{name}", inner, trusted and name not in names))
            if len(known) + len(stack) > self._limit:
                raise CannotCheck(
                    f"The ignored folders in {self._root}, such as {path.partition('/')[0]}, hold "
                    f"more than {self._limit:,} folders to search for secrets. Hide one whole in "
                    "files.secrets, or raise files.max_files."
                )
        self._known = known
        return finds

    def _list(self, path: str, patterns: Patterns, old: _Listing | None) -> _Listing:
        folder, now = f"{self._root}/{path}", time_ns()
        if self._watcher and not self._watcher.watch(folder, path):
            self.close()
        status = os.lstat(folder)
        key = (status.st_ino, status.st_ctime_ns)
        if old and old.key == key:
            return old
        entries = {entry.name: entry for entry in os.scandir(folder)}
        secrets = self._secrets.among(patterns, folder, list(entries))
        names = folder_names()
        passed = {*secrets, *names.packages, *names.bytecode}
        for layout in names.layouts:
            if not entries.keys().isdisjoint(layout.markers):
                passed.update(layout.packages)
        installed, special, folders = os.path.basename(path) in names.packages, [], {}
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            if name == ".git" or not (is_folder or entry.is_symlink() or entry.is_file()):
                special.append(name)
            elif is_folder and not installed and name not in passed:
                folders[name] = patterns.inside(name.lower())
        finds = Finds(*([f"{path}/{name}" for name in kind] for kind in (secrets, special)))
        return _Listing(None if is_recent(key[1], now) else key, finds, folders)

    def close(self) -> None:
        watcher, self._watcher, self._may_watch = self._watcher, None, False
        if watcher:
            watcher.close()
