"""What a command's processes may use together, checked while they run."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .helper.procfs import bytes_written, descendants, machine_tasks, memory_exceeds
from .settings import SandboxSettings, grant

THREADS_PER_PROCESS = 8


class Limits:
    def __init__(self, settings: SandboxSettings, folders: Iterable[Path] = ()) -> None:
        """`folders` lie on the disks that the command can write to."""
        half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 21
        self._memory_mb = settings.memory_mb or half
        self._processes, self._disk_mb = settings.max_processes, settings.disk_mb
        self._free = _free_mb(folders)
        self._most_free = dict(self._free)
        self.scratch_bytes = min(self._memory_mb, self._disk_mb or half) << 20
        """The size of each private folder that lies in memory."""
        self.tasks = machine_tasks() + THREADS_PER_PROCESS * self._processes
        """For the kernel, which is quicker than our checks but counts all of the user's threads."""

    def exceeded(self, pid: int) -> str | None:
        """What to tell the user, if a process's descendants have gone past a limit."""
        pids = descendants(pid)
        if len(pids) > self._processes:
            return _ended("max_processes", self._processes, "processes")
        if memory_exceeds(pids, self._memory_mb << 20):
            return _ended("memory_mb", self._memory_mb, "MB of memory")
        for folder, free in _free_mb(self._free).items():
            limit = self._disk_mb or max(self._free[folder] // 2, 1)
            most = self._most_free[folder] = max(self._most_free[folder], free)
            # Others use the disk too, and what the command wrote it may have deleted again.
            if most - free > limit and bytes_written(pids) > limit << 20:
                return _ended("disk_mb", limit, "MB of disk")
        return None


def _free_mb(folders: Iterable[Path]) -> dict[Path, int]:
    found = {}
    for folder in folders:
        with suppress(OSError):
            status = os.statvfs(folder)
            found[folder] = status.f_bavail * status.f_frsize >> 20
    return found


def _ended(key: str, limit: int, unit: str) -> str:
    return grant(f"ended it at {limit} {unit}", f"{key} = {2 * limit}")
