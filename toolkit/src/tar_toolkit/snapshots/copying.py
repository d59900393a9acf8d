"""Copies the files of one scan into the store, all at once or a part at a time."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress

from tarloop import CannotCheck, ToolError

from ..languages import installed
from ..workspace import MAX_FILE_BYTES, Stamp, Workspace
from . import revisions
from .contents import content_id, digest_in, read_as_stamped, stamp_text, uncopied_id
from .store import Store

_BATCH_BYTES = 8 << 20
_SETTINGS_AND_PROSE = (".toml", ".json", ".cfg", ".ini", ".yaml", ".yml", ".md")


class Copying:
    """Moves paths from `unread` to `files`, with the content that each had at its stamp."""

    def __init__(
        self,
        store: Store,
        workspace: Workspace,
        files: dict[str, str],
        unread: dict[str, Stamp],
        stop: threading.Event,
    ) -> None:
        check_size(workspace, (stamp.size for stamp in unread.values()))
        self._store, self._root, self._stop = store, workspace.root, stop
        self._is_view = workspace.root != workspace.origin
        self._in_git: dict[str, revisions.Blob] = {}
        self.files, self.unread = files, unread

    def at_risk(self) -> list[str]:
        """The unread files that somebody may well edit soon, and that git could not give back."""
        self._in_git = revisions.unchanged_in_index(self._root, self.unread)
        sources = (name for pack in installed() for name in (*pack.suffixes, *pack.manifests))
        endings = (*_SETTINGS_AND_PROSE, *sources)
        return [p for p in self.unread if p not in self._in_git and p.endswith(endings)]

    def copy(self, paths: Iterable[str] | None = None) -> list[str]:
        """Returns those that got an id with no copy: they changed since, or cannot be read."""
        unread = self.unread
        chosen = dict(unread) if paths is None else {p: unread[p] for p in paths if p in unread}
        missed = self._from_disk(chosen)
        self.files.update((path, uncopied_id(chosen[path])) for path in missed)
        small = (path for path in missed if chosen[path].size <= MAX_FILE_BYTES)
        if blobs := {path: self._in_git[path] for path in small if path in self._in_git}:
            self._from_git(blobs)
        for path in chosen:
            del unread[path]
        return missed

    def _from_disk(self, stamps: Mapping[str, Stamp]) -> list[str]:
        root, missed, contents, rows, size, seen = str(self._root), [], {}, [], 0, set()
        for path, stamp in stamps.items():
            if (data := read_as_stamped(f"{root}/{path}", stamp)) is None:
                missed.append(path)
                continue
            self.files[path] = content = content_id(stamp.mode, data)
            if not self._is_view:
                rows.append((path, stamp_text(stamp), content))
            if (digest := digest_in(content)) not in seen:
                seen.add(digest)
                contents[digest] = data
            if (size := size + len(data)) > _BATCH_BYTES:
                self._store.put(contents, rows)
                contents, rows, size = {}, [], 0
                if self._stop.is_set():
                    raise CannotCheck("The Toolbox was closed before its snapshot was complete.")
        self._store.put(contents, rows)
        return missed

    def _from_git(self, blobs: dict[str, revisions.Blob]) -> None:
        with suppress(ToolError, CannotCheck):
            for batch in revisions.read_unconverted(self._root, blobs):
                ids = {path: content_id(blobs[path].mode, data) for path, data in batch.items()}
                self._store.put({digest_in(ids[path]): data for path, data in batch.items()})
                self.files.update(ids)


def check_size(workspace: Workspace, sizes: Iterable[int]) -> None:
    size = sum(size for size in sizes if size <= MAX_FILE_BYTES)
    if size > (limit := workspace.settings.max_snapshot_mb) * 10**6:
        raise CannotCheck(
            f"A snapshot of {workspace.root} would copy {size / 10**6:,.0f} MB, and the limit is "
            f"{limit:,}. List data folders in .gitignore, or raise files.max_snapshot_mb."
        )
