"""Finds the writes that a watcher is not told of: through a memory map, or another hard link."""

import os
from collections.abc import Iterable, Mapping
from time import monotonic, thread_time, time_ns

from .tree import Stamp, stamp_of

_QUICKLY_SWEPT = 200
_LEAST_PAUSE_S = 0.25
_PAUSE_PER_COST = 100


class Unannounced:
    """Sweeps over every file's times when asked, and unasked in up to a hundredth of the time."""

    def __init__(self, base: str, files: Mapping[str, Stamp]) -> None:
        self._base, self._files = base, files
        self.linked: set[str] = set()
        """Files with a second name. They are looked at in every scan."""
        self.mapped: set[str] = set()
        """Files that changed with no event. A map's later writes may not even change the times."""
        self._due = 0.0

    def doubt(self, thoroughly: bool) -> None:
        if thoroughly or len(self._files) <= _QUICKLY_SWEPT:
            self._due = 0.0

    def rest(self, cost_s: float = 0) -> None:
        """Every file was looked at just now."""
        self._due = monotonic() + max(_LEAST_PAUSE_S, cost_s * _PAUSE_PER_COST)

    def is_quiet(self) -> bool:
        """Whether `find` is known to find nothing. It never takes long."""
        count = len(self.linked) if monotonic() < self._due else len(self._files)
        if self.mapped or count > _QUICKLY_SWEPT:
            return False
        if changed := self.find():
            self._due = 0.0
        return not changed

    def find(self) -> dict[str, bool]:
        """The files that no longer fit their stamps, and whether each was written in place."""
        self.mapped = {path for path in self.mapped if path in self._files}
        if monotonic() < self._due:
            self.linked = {path for path in self.linked if path in self._files}
            return self._differing(self.linked | self.mapped)
        started = thread_time()
        changed = self._differing(self._files)
        self.rest(thread_time() - started)
        return changed

    def _differing(self, paths: Iterable[str]) -> dict[str, bool]:
        changed, base, files, now = {}, self._base, self._files, time_ns()
        for path in paths:
            old = files[path]
            try:
                status = os.lstat(base + path)
            except OSError:
                changed[path] = False
                continue
            if status.st_ctime_ns != old.ctime_ns:
                changed[path] = status.st_mtime_ns != old.mtime_ns and status.st_ino == old.inode
            elif old.check and stamp_of(base + path, status, old, now) != old:
                changed[path] = True
        return changed
