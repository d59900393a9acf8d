"""Keeps a `Tree` current: by listing the folders that changed, or else all of them."""

import os
import stat
from collections.abc import Iterator, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import time_ns
from typing import Literal, NamedTuple

from tarloop import CannotCheck

from ..languages.folders import folder_names, is_environment
from .filesystems import DISKS, LOCAL, file_systems, is_open_for_writing
from .ignored import Finds
from .patterns import Patterns
from .repository import Repository, ignore_text
from .secrets import Secrets
from .tree import COARSE_TICK_NS, MAX_DEPTH, Stamp, Tree, raise_if_exhausted, stamp_of
from .watcher import Watcher

NOT_FILES = frozenset({".git", ".hg", ".svn", ".jj"})
_Kind = Literal["left out", "ignored", "secret", "special", "ignored special"]


class _Scope(NamedTuple):
    """What a folder inherits."""

    ignored: Patterns
    secret: Patterns
    repository: Repository
    tracked_only: bool


@dataclass(slots=True)
class _Folder:
    scope: _Scope
    files: dict[str, Stamp] = field(default_factory=dict)
    links: dict[str, Stamp] = field(default_factory=dict)
    folders: dict[str, _Scope] = field(default_factory=dict)
    others: dict[str, _Kind] = field(default_factory=dict)
    """One dict of strings, since a set for each kind made the garbage collector slow."""
    unreadable: bool = False


class Scanner:
    """Not thread-safe. Folders are named by a prefix: "" or "a/b/"."""

    def __init__(
        self,
        root: Path,
        origin: Path,
        secrets: Secrets,
        hidden: Set[str],
        limit: int,
        watch_after: int | None,
    ) -> None:
        self._root, self._origin, self._base = root, origin, os.path.join(root, "")
        self._secrets, self._hidden, self._limit = secrets, hidden, limit
        self._names = names = folder_names()
        self._left_out = names.packages | names.bytecode | names.caches
        self._special = NOT_FILES | self._left_out | names.markers | {".gitignore"}
        self._folders: dict[str, _Folder] = {}
        self._files: dict[str, Stamp] = {}
        self._repositories: dict[str, Repository] = {}
        kinds = file_systems(root)
        self._is_local = kinds <= LOCAL
        self.sees_mapped_writes = kinds <= DISKS
        """Whether every write through a memory map is sure to change a stamp."""
        self._identity = (0, 0)
        self._reshaped = self._restamped = self._whole = False
        self.tree = Tree({}, {}, frozenset(), frozenset(), frozenset(), frozenset())
        self.finds = Finds([], [])
        self.watcher: Watcher | None = None
        self._watch_after = watch_after
        """Watching starts once there are this many folders."""

    def is_quiet(self) -> bool:
        """Whether the names in `tree` are known to be current, without listing anything."""
        return self.watcher is not None and self.watcher.is_quiet() and self._is_sound()

    def _is_sound(self) -> bool:
        same = self._whole and self._identify() == self._identity
        return same and all(found.is_current() for found in self._repositories.values())

    def _identify(self) -> tuple[int, int]:
        try:
            status = os.stat(self._base)
        except OSError as error:
            raise CannotCheck(f"Cannot read {self._root}: {error.strerror}.") from None
        return status.st_dev, status.st_ino

    def invalidate(self) -> None:
        self._whole = False

    def scan(self, compare: bool) -> Tree:
        """List what changed. With `compare`, also check each file's stamp in the other folders.

        That finds the writes that have no event: through a memory map, or another hard link.
        """
        changed = self.watcher.drain() if self.watcher else None
        top = changed.get("", set()) if changed else set()
        if not self._is_sound() or top & {".git", ""}:
            changed, self._identity = None, self._identify()
            self._repositories = {"": Repository(self._origin, "")}
        self._whole = False  # Until the end, so that an error cannot cost us the drained events.
        if changed is None:
            outer = self._repositories[""]
            self._visit("", _Scope(outer.patterns, self._secrets.patterns, outer, False), None)
        else:
            for prefix in self._outdated_folders() if compare else ():
                changed.setdefault(prefix, set())
            for prefix in sorted(changed):
                if folder := self._folders.get(prefix):
                    self._visit(prefix, folder.scope, changed[prefix])
        self._publish()
        self._whole = True
        return self.tree

    def _outdated_folders(self) -> Iterator[str]:
        """The folders with a file that no longer fits its stamp."""
        lstat, now = os.lstat, time_ns()
        root = os.open(self._base, os.O_RDONLY)  # Shorter paths are quicker to look up.
        try:
            for path, old in self._files.items():
                try:
                    status = lstat(path, dir_fd=root)
                except OSError:
                    status = None
                if (
                    status is None
                    or status.st_ctime_ns != old.ctime_ns
                    or (old.check and stamp_of(self._base + path, status, old, now) != old)
                ):
                    yield path[: path.rfind("/") + 1]
        finally:
            os.close(root)

    def _visit(self, start: str, inherited: _Scope, names: set[str] | None) -> None:
        """List a folder, and all below those of its subfolders that are named, new or rescoped."""
        stack = [(start, inherited, names)]
        while stack:
            if self._start_watching():
                stack = [(start, inherited, None)]
            prefix, scope, names = stack.pop()
            old = self._folders.get(prefix)
            new = self._folders[prefix] = self._list(prefix, scope, old)
            if old is None or old.files != new.files:
                self._restamped = True
                for path in old.files.keys() - new.files.keys() if old else ():
                    del self._files[path]
                self._files.update(new.files)
            if old is None or _shape(old) != _shape(new):
                self._reshaped = True
                for name in old.folders.keys() - new.folders.keys() if old else ():
                    self._forget(f"{prefix}{name}/")
            for name, inner in new.folders.items():
                if names is None or name in names or not old or old.folders.get(name) != inner:
                    stack.append((f"{prefix}{name}/", inner, None))
            self._check_size(max(len(self._files), len(self._folders)))

    def _start_watching(self) -> bool:
        """Whether it started just now, so that what is listed already must be listed again."""
        if self._watch_after is None or len(self._folders) < self._watch_after:
            return False
        self._watch_after = None
        with suppress(OSError):
            self.watcher = Watcher(self._root)
        return self.watcher is not None

    def _check_size(self, count: int) -> None:
        if count > self._limit:
            self._folders.clear()
            self._files.clear()
            raise CannotCheck(
                f"{self._root} has more than {self._limit:,} files or folders. Work in a smaller "
                "folder, list data and build folders in .gitignore, or raise files.max_files."
            )

    def _forget(self, prefix: str) -> None:
        stack = [prefix]
        while stack:
            if folder := self._folders.pop(prefix := stack.pop(), None):
                self._restamped = True
                self._repositories.pop(prefix, None)
                for path in folder.files:
                    del self._files[path]
                stack += (f"{prefix}{name}/" for name in folder.folders)

    def _list(self, prefix: str, scope: _Scope, old: _Folder | None) -> _Folder:
        if prefix.count("/") > MAX_DEPTH:
            raise CannotCheck(
                f"{prefix[:80]}... is more than {MAX_DEPTH} folders deep. List it in .gitignore."
            )
        path, folder = self._base + prefix, _Folder(scope)
        try:
            handle = os.open(path[:-1] or "/", os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if self.watcher and not self.watcher.watch(path, prefix):
                    self.close()
                entries = {entry.name: entry for entry in os.scandir(handle)}
                self._choose(prefix, folder, entries)
                self._check_size(len(entries))
                self._stamp(prefix, handle, folder, entries, old)
            finally:
                os.close(handle)
        except OSError as error:
            raise_if_exhausted(error, path)
            return _Folder(scope, unreadable=True)
        return folder

    def _choose(self, prefix: str, folder: _Folder, entries: dict[str, os.DirEntry[str]]) -> None:
        """Take all but the visible files and links out of `entries`."""
        path = self._base + prefix
        ignored, secret, repository, tracked_only = folder.scope
        if repository.has_worktree_at(prefix):
            folder.others[prefix[:-1]] = "left out"
            entries.clear()
        special = self._special.intersection(entries)
        if special:
            if prefix and ".git" in special:
                repository = self._repositories.get(prefix) or Repository(Path(path), prefix)
                self._repositories[prefix] = repository
                ignored, tracked_only = repository.patterns, False
            if ".gitignore" in special:
                ignored = ignored.plus(ignore_text(f"{path}.gitignore"))
            if prefix and special & self._names.markers and is_environment(path):
                tracked_only = True
                if not repository.tracks(prefix[:-1]):
                    folder.others[prefix[:-1]] = "left out"
                    entries.clear()
            if ".git" in entries:
                folder.others[f"{prefix}.git"] = "special"
            for name in special & NOT_FILES:
                entries.pop(name, None)
        for hidden in self._hidden:
            if hidden.startswith(prefix):
                entries.pop(hidden[len(prefix) :], None)
        names = list(entries)
        for name in self._secrets.among(secret, path, names):
            repository.depend_on_index()  # Some are secret only until git tracks them.
            folder.others[prefix + name] = "secret"
            del entries[name]
        kept = set()
        left_out = special & self._left_out
        for name in names if tracked_only else {*ignored.candidates(names), *left_out}:
            if entry := entries.get(name):
                is_folder = entry.is_dir(follow_symlinks=False)
                if tracked_only or name in left_out or ignored.fits(name, is_folder):
                    if name not in self._names.bytecode and repository.tracks(prefix + name):
                        kept.add(name)
                    else:
                        is_plain = entry.is_symlink() or entry.is_file()
                        kind: _Kind = "ignored" if is_plain else "ignored special"
                        folder.others[prefix + name] = "left out" if is_folder else kind
                        del entries[name]
        for name in [n for n, entry in entries.items() if entry.is_dir(follow_symlinks=False)]:
            inner = ignored.inside(name), secret.inside(name.lower())
            folder.folders[name] = _Scope(*inner, repository, name in kept)
            del entries[name]

    def _stamp(
        self,
        prefix: str,
        handle: int,
        new: _Folder,
        entries: dict[str, os.DirEntry[str]],
        old: _Folder | None,
    ) -> None:
        now = time_ns()
        settled, make = now - COARSE_TICK_NS, tuple.__new__
        for name, entry in entries.items():
            try:
                status = entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue
            path, mode, changed = prefix + name, status.st_mode, status.st_ctime_ns
            before = (old.files.get(path) or old.links.get(path)) if old else None
            is_new = not before or before.ctime_ns != changed or before.inode != status.st_ino
            if is_new and stat.S_ISREG(mode) and self._has_writer(name, handle):
                stamp = stamp_of(self._base + path, status, before, now, has_writer=True)
            elif changed < settled and not (before and before.check):  # The usual case, made quick.
                values = status.st_size, status.st_mtime_ns, changed, status.st_ino, mode, 0
                stamp = make(Stamp, values)
            else:
                stamp = stamp_of(self._base + path, status, before, now)
            if stat.S_ISREG(mode):
                new.files[path] = stamp
            elif stat.S_ISLNK(mode):
                new.links[path] = stamp
            else:
                new.others[path] = "special"

    def _has_writer(self, name: str, folder: int) -> bool:
        answer = is_open_for_writing(name, folder) if self._is_local else None
        if answer is None:
            self.sees_mapped_writes = False
        return bool(answer)

    def _publish(self) -> None:
        old = self.tree
        files = dict(self._files) if self._restamped else old.files
        if self._reshaped:
            listed = self._folders.values()
            others = [pair for folder in listed if folder.others for pair in folder.others.items()]

            def those(*kinds: _Kind) -> list[str]:
                return [path for path, kind in others if kind in kinds]

            left_out = frozenset(those("left out"))
            self.finds = Finds(those("secret"), those("special", "ignored special"))
            new = Tree(
                files,
                {path: stamp for folder in listed for path, stamp in folder.links.items()},
                frozenset(prefix[:-1] for prefix in self._folders if prefix) - left_out,
                left_out,
                left_out.union(those("ignored", "ignored special")),
                frozenset(p[:-1] for p, folder in self._folders.items() if folder.unreadable),
                frozenset(self.finds.secrets),
            )
            self.tree = old if vars(new) == vars(old) else new
        elif self._restamped:
            self.tree = replace(old, files=files)
        self._reshaped = self._restamped = False

    def close(self) -> None:
        watcher, self.watcher, self._watch_after = self.watcher, None, None
        if watcher:
            watcher.close()


def _shape(f: _Folder) -> tuple[object, ...]:
    return f.folders.keys(), f.links, f.others, f.unreadable
