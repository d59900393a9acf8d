"""Makes Cargo, which compares modification times, rebuild by content.

Many versions of the workspace are built in one folder. A ledger says what content each file had in
the last build, and since when. Cargo is right about a file whose time lies after every build of its
former content, and before the first build of its present one. A file with another time is given
such a one on the private layer.
"""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tar_toolkit.files import replace_file
from tar_toolkit.workspace import TICK_NS, Stamp, Tree, read_regular
from tarloop import CannotCheck

_MAX_LEDGER_BYTES = 1 << 28
_UNKNOWN = ""
"""In place of a digest: it equals no content, and not even itself."""


class Version(NamedTuple):
    """The files as one build sees them."""

    root: Path
    tree: Tree
    replaced: Mapping[str, bytes]
    place: str
    """The path at which Cargo finds them. Programs hold it, so sources differ where it does."""
    opened_ns: int
    """A file that changed after this moment may be seen as it was before."""
    is_live: bool
    """Whether these are the user's own files, which can change during the build."""


class _Entry(NamedTuple):
    digest: str
    earliest: int
    """No build of other content started after this moment."""
    latest: int
    """No build of this content started before this moment."""


class Ledger:
    """What one build folder was built from. Use it only while holding that folder's turn."""

    def __init__(self, file: Path, has_builds: bool) -> None:
        """Read it from `file`. `has_builds` says whether the folder exists."""
        self._file = file
        self._entries: dict[str, _Entry] = {}
        self._digests: dict[str, str] = {}  # Of the user's own files, by their stamps.
        self._live: dict[str, list[int]] = {}  # Their stamps, if the last build was of them.
        self._place, self._ended = "", time.time_ns()
        with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
            stored = json.loads(read_regular(file, _MAX_LEDGER_BYTES))
            entries = {path: _Entry(*entry) for path, entry in stored["entries"].items()}
            self._digests, self._live = stored["digests"], stored["live"]
            self._place, self._ended = stored["place"], stored["ended"] or self._ended
            self._entries = entries
        if not has_builds:
            self._entries, self._ended = {}, 0

    def begin(self, version: Version, origin: Path) -> dict[str, int]:
        """Note that a version is about to be built. It blocks.

        Args:
            origin: The user's own workspace.

        Returns:
            The modification time to give each file or folder whose own would mislead Cargo.

        Raises:
            CannotCheck: The ledger cannot be written.
        """
        now, digests = time.time_ns(), self._identify(version)
        outdated = {path for path, was in self._live.items() if _stamp(origin / path) != was}
        if version.place != self._place:
            outdated |= {path for path in digests if path.endswith(".rs")}
        # A build script may read a whole folder or package, which changes when a file leaves it.
        for path in self._entries.keys() - digests.keys():
            for folder in PurePosixPath(path).parents:
                outdated |= {str(folder), str(folder / "Cargo.toml")}
        former, self._entries = self._entries, {}
        for path, digest in digests.items():
            old = former.get(path)
            is_same = digest != _UNKNOWN and path not in outdated
            kept = old if old and is_same and old.digest == digest else None
            self._entries[path] = kept or _Entry(digest, self._ended, now)
        live = version.tree.files if version.is_live else {}
        self._live = {path: list(stamp[:5]) for path, stamp in live.items()}
        self._place = version.place
        self._save(ended=None)
        return {
            path: entry.latest
            for path, entry in self._entries.items()
            if path in version.replaced or _misleads(version.root / path, entry)
        }

    def end(self) -> None:
        """Note that the builds are over. Without this, the next version costs a little more."""
        with suppress(CannotCheck):
            self._save(ended=time.time_ns())

    def _identify(self, version: Version) -> dict[str, str]:
        """A digest of each file, link and folder."""
        digests, by_stamp = dict.fromkeys((".", *version.tree.folders), "folder"), {}
        digests.pop("", None)
        for path, stamp in version.tree.files.items():
            key = str(stamp[:])
            if version.is_live and stamp.ctime_ns > version.opened_ns - TICK_NS:
                digests[path] = _UNKNOWN
            else:
                known = self._digests.get(key)
                digests[path] = by_stamp[key] = known or _digest(version.root / path)
        if version.is_live:
            self._digests = by_stamp
        # Ignored files go by their own times, but for sources and those once seen in another form.
        sources = (path for path in version.tree.ignored if path.endswith(".rs"))
        for path in {*sources, *(self._entries.keys() - digests.keys())}:
            is_inside = not path.startswith("/") and ".." not in path.split("/")
            if is_inside and version.tree.ignores(path) and os.path.isfile(version.root / path):
                digests[path] = _digest(version.root / path)
        for path, data in version.replaced.items():
            digests[path] = hashlib.sha256(data).hexdigest()[:24]
        # Cargo follows links. When one leads to another file, that file is news.
        for path in version.tree.links:
            target = os.path.relpath(os.path.realpath(version.root / path), version.root)
            if target in version.tree.files:
                digests[path] = digests[target]
        return digests

    def _save(self, ended: int | None) -> None:
        stored = {"entries": self._entries, "digests": self._digests, "live": self._live}
        try:
            text = json.dumps({**stored, "place": self._place, "ended": ended})
            replace_file(self._file, text.encode())
        except OSError as error:
            raise CannotCheck(f"Cannot write {self._file}: {error.strerror}.") from error


def _misleads(path: Path, entry: _Entry) -> bool:
    """Too early a time keeps a wrong build. Too late a one only costs time, mostly for sources."""
    try:
        modified = path.stat().st_mtime_ns
    except OSError:
        return False
    return modified < entry.earliest or (modified > entry.latest and path.suffix == ".rs")


def _stamp(path: Path) -> list[int]:
    try:
        return list(Stamp.of(path.lstat())[:5])
    except OSError:
        return []


def _digest(path: Path) -> str:
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:24]
    except OSError:
        return _UNKNOWN
