"""Snapshots: the workspace's visible files at one moment, kept outside it."""

import json
import stat
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property

from tarloop import CannotCheck, Context

from ..files import read_cache, workspace_key, write_cache
from ..workspace import MAX_FILE_BYTES, Changes, Stamp, Tree, Workspace
from . import revisions
from .collecting import LISTING, collect
from .contents import (
    content_id,
    create,
    digest_in,
    examine,
    is_copied,
    make_listing,
    mode_of,
    named_id,
    parse_listing,
    stamp_text,
    uncopied_id,
)
from .copying import Copying, check_size
from .revisions import SUBMODULE, in_revision, read_blobs
from .store import STORE_SUFFIX, Damaged, Store, digest_of

__all__ = [
    "STORE_SUFFIX",
    "SUBMODULE",
    "Found",
    "Snapshot",
    "Snapshots",
    "Store",
    "collect",
    "content_id",
    "create",
    "digest_in",
    "digest_of",
    "examine",
    "in_revision",
    "is_copied",
    "mode_of",
    "read_blobs",
    "uncopied_id",
]

_LINK = stat.S_IFLNK | 0o777
_QUICKLY_COPIED = 1_000
_HEAD_START_S = 1.0
"""How long the first call has the process to itself, before the rest is copied."""


class Snapshot:
    """Files and links by relative path. Two content ids are equal if bytes and mode are."""

    def __init__(self, store: Store, files: Mapping[str, str], tree: Tree | None = None) -> None:
        self._store = store
        self.files = files
        self.tree = tree
        """The scan that it was taken from, if it was."""

    @cached_property
    def id(self) -> str:
        """Equal for equal files. Once asked for, it can be given to `Snapshots.load`."""
        listing = make_listing(self.files)
        self._store.put({(name := digest_of(listing)): listing})
        return name

    def changes_since(self, older: Snapshot) -> Changes:
        return Changes.between(older.files, self.files)

    def with_files(self, contents: Mapping[str, str | None]) -> Snapshot:
        """A snapshot with these content ids in place of its own. None removes a file."""
        merged = {**self.files, **contents}
        return Snapshot(self._store, {path: name for path, name in merged.items() if name})


class Snapshots:
    """Takes and stores snapshots. A service that any thread may use. Its methods block."""

    def __init__(self, ctx: Context) -> None:
        self._workspace = ctx.service(Workspace)
        self._runs_dir = ctx.settings.runs_dir
        self._state_dir = ctx.settings.state_dir
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._opening: Copying | None = None
        """Of the first snapshot, until that is complete."""
        self._losses = 0
        self._last: Snapshot | None = None
        self._digests: dict[str, str] = {}
        """Of the git blobs that are in the store, by their names."""
        key = workspace_key(self._workspace.origin)
        self._digests_file = ctx.settings.cache_dir / "cc" / f"{key}-blobs"

    @cached_property
    def _store(self) -> Store:
        return Store(self._state_dir, self._workspace.origin)

    def take(self) -> Snapshot:
        """The workspace as it is now. Only files with a new stamp are read."""
        with self._lock:
            try:
                return self._take()
            except Damaged:
                return self._take()

    def _take(self) -> Snapshot:
        if self._losses != self._store.losses:
            self._losses, self._last, self._opening = self._store.losses, None, None
            self._digests.clear()
        self._catch_up()
        tree, last = self._workspace.scan(), self._last
        if last and last.tree is tree:
            return last
        copying = self._copying(tree)
        files, entries = copying.files, tree.entries
        for path in copying.copy():  # What is there now will do.
            del files[path]
            content, data = examine(self._workspace.root / path, entries[path])
            if content:
                files[path] = content if data is None else self.keep(entries[path].mode, data)
        self._last = Snapshot(self._store, files, tree)
        return self._last

    def _copying(self, tree: Tree) -> Copying:
        entries = tree.entries
        if self._last:
            changes, files = tree.changes_since(self._last.tree), dict(self._last.files)
            for path in changes.modified + changes.removed:
                files.pop(path, None)
            unread = {path: entries[path] for path in changes.added + changes.modified}
        else:
            files = self.recall(entries)
            unread = {path: stamp for path, stamp in entries.items() if path not in files}
        return Copying(self._store, self._workspace, files, unread, self._closing)

    def begin(self) -> Snapshot:
        """As `take`, but quick on a large tree: its `files` are complete only after `catch_up`.

        Source files that git does not hold are copied now, and the others in the background.
        """
        with self._lock:
            if self._last or self._opening:
                return self._take()
            tree = self._workspace.scan()
            try:
                self._opening = opening = self._copying(tree)
            except Damaged:
                return self._take()
            self._last = snapshot = Snapshot(self._store, opening.files, tree)
            self._catch_up(opening.at_risk() if len(opening.unread) > _QUICKLY_COPIED else None)
            if self._opening:
                threading.Thread(target=self._in_background, daemon=True).start()
            return snapshot

    def _in_background(self) -> None:
        if not self._closing.wait(_HEAD_START_S):
            with suppress(CannotCheck):  # Whoever needs the snapshot tries again, and is told.
                self.catch_up()

    def catch_up(self, paths: Iterable[str] | None = None) -> None:
        """Copy these files, or all, if `begin` has not yet. Call it before they may change."""
        if self._opening:
            with self._lock:
                self._catch_up(paths)

    def _catch_up(self, paths: Iterable[str] | None = None) -> None:
        if opening := self._opening:
            opening.copy(paths)
            self._opening = opening if opening.unread else None

    def recall(self, stamps: Mapping[str, Stamp]) -> dict[str, str]:
        """The content ids of those paths that a snapshot has seen at these stamps."""
        known = self._store.stamps()
        return {
            path: seen[1]
            for path, stamp in stamps.items()
            if (seen := known.get(path)) and seen[0] == stamp_text(stamp)
        }

    def keep(self, mode: int, data: bytes) -> str:
        """Store one file's bytes, and return their content id."""
        content = content_id(mode, data)
        self._store.put({digest_in(content): data})
        return content

    def pin(self, run: str, contents: Iterable[str | None], snapshot: str = "") -> None:
        """Keep these contents, and a whole snapshot, for as long as the run's trace is kept."""
        digests = [digest_in(content) for content in contents if content and is_copied(content)]
        self._store.pin(run, digests + [LISTING + snapshot] * bool(snapshot))

    def load(self, id: str) -> Snapshot:
        """One that no run has pinned may be gone once every Toolbox on the workspace has closed."""
        if (listing := self._store.get(id)) is None:
            raise CannotCheck(f"The snapshot {id[:12]} is no longer in {self._store.path}.")
        return Snapshot(self._store, parse_listing(listing))

    def find(self, content: str) -> bytes | None:
        """As `read`, but None if there is no copy."""
        return self._store.get(digest_in(content))

    def read(self, content: str) -> bytes:
        """A file's bytes, or a link's target. Raises `CannotCheck` if there is no copy."""
        if (data := self.find(content)) is None:
            raise CannotCheck(f"There is no copy of this content in {self._store.path}.")
        return data

    def of_revision(self, revision: str) -> Snapshot:
        """The workspace's folder in a git revision, without secrets."""
        return self._of_blobs(revisions.in_revision(self._workspace.origin, revision))

    def of_index(self) -> Snapshot:
        """What is staged in git, without secrets."""
        return self._of_blobs(revisions.in_index(self._workspace.origin))

    def _of_submodule(self, path: str, commit: str, now: Mapping[str, str]) -> Mapping[str, str]:
        """Its files at that commit. One that is no checkout has no history to ask."""
        present = {p: name for p, name in now.items() if p.startswith(f"{path}/")}
        if not present or not (self._workspace.origin / path / ".git").exists():
            return present
        blobs = revisions.in_revision(self._workspace.origin / path, commit)
        return self._of_blobs({f"{path}/{p}": blob for p, blob in blobs.items()}, path).files

    def _of_blobs(self, blobs: dict[str, revisions.Blob], folder: str = "") -> Snapshot:
        """Huge files are taken as they are now. `folder` is the submodule that has the blobs."""
        now, wanted = self.take().files, {}
        files: dict[str, str] = {}
        for path, blob in blobs.items():
            if path not in now and self._workspace.is_secret(path):
                continue
            if blob.mode == revisions.SUBMODULE:
                files |= self._of_submodule(path, blob.name, now)
            elif blob.size <= MAX_FILE_BYTES:
                wanted[path] = blob
            else:
                same_size = f"~{blob.size}-" in now.get(path, "")
                absent = uncopied_id(Stamp(blob.size, 0, 0, 0, blob.mode))
                files[path] = now[path] if same_size else absent
        check_size(self._workspace, (blob.size for blob in wanted.values()))
        unread = self._not_stored(wanted, now)
        for batch in (
            revisions.read_blobs(self._workspace.origin / folder, unread) if unread else ()
        ):
            digests = {path: digest_of(data) for path, data in batch.items()}
            self._store.put(
                {d: batch[p] for p, d in digests.items() if d != digest_in(now.get(p, ""))}
            )
            self._digests.update((unread[path].name, digest) for path, digest in digests.items())
        if len(unread) > _QUICKLY_COPIED:
            write_cache(self._digests_file, json.dumps(dict(self._digests)).encode())
        for path, blob in wanted.items():
            files[path] = named_id(_full_mode(blob.mode, now.get(path)), self._digests[blob.name])
        return Snapshot(self._store, files)

    def _not_stored(
        self, blobs: dict[str, revisions.Blob], now: Mapping[str, str]
    ) -> dict[str, revisions.Blob]:
        """A blob is in the store if an earlier process found it equal to what a file now holds."""
        unread = {path: blob for path, blob in blobs.items() if blob.name not in self._digests}
        if len(unread) > _QUICKLY_COPIED:
            known = json.loads(read_cache(self._digests_file) or "{}")
            for path, blob in unread.items():
                if (digest := known.get(blob.name)) and now.get(path, "").endswith(digest):
                    self._digests[blob.name] = digest
        return {path: blob for path, blob in unread.items() if blob.name not in self._digests}

    def close(self) -> None:
        self._closing.set()
        with self._lock, suppress(CannotCheck):
            self._opening = self._last = None
            if store := vars(self).get("_store"):
                try:
                    is_due = store.has_doubled()
                finally:
                    store.close()
                if is_due:
                    collect(store.path, self._runs_dir)


class Found:
    """A service: the workspace as the Toolbox found it. Ask for it in `toolbox_opened`."""

    def __init__(self, ctx: Context) -> None:
        self._snapshots = ctx.service(Snapshots)
        self._snapshot: Snapshot | None = None
        self.problem = ""
        """Why there is no snapshot."""
        if not ctx.toolbox.one_shot:
            try:
                self._snapshot = self._snapshots.begin()
            except CannotCheck as error:
                self.problem = str(error)

    @property
    def snapshot(self) -> Snapshot | None:
        """None in a one-shot Toolbox, or if it cannot be had. It blocks until all is copied."""
        try:
            self._snapshots.catch_up()
        except CannotCheck as error:
            self.problem = str(error)
            return None
        found = self._snapshot
        if (
            found
            and found.tree
            and len(found.files) < len(found.tree.files) + len(found.tree.links)
        ):
            self.problem = "The copy of the files as first found was lost before it was complete."
            return None
        return found


def _full_mode(git_mode: int, present: str | None) -> int:
    """Git keeps only the kind and the owner's execute bit. The rest is the present file's."""
    kept = 0o170000 if stat.S_ISLNK(git_mode) else 0o170100
    if present and mode_of(present) & kept == git_mode & kept:
        return mode_of(present)
    return _LINK if stat.S_ISLNK(git_mode) else git_mode
