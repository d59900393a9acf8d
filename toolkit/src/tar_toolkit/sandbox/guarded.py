"""What in a workspace must be kept from its own code."""

import errno
import os
import socket
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tarloop import Context, in_thread

from ..files.storing import read_cache, write_cache
from ..projects import Projects
from ..workspace import Tree, Workspace
from .policy import parents, within

Survey = tuple[Tree, list[str], list[str]]
Identified = frozenset[tuple[str, int]]
"""Paths with their inodes: a mount falls off when the file under it is replaced."""


@dataclass(frozen=True)
class Guarded:
    """A process is kept only from those of its start."""

    secrets: Identified
    """Of the real workspace, and of the view if this is one."""
    environments: Identified
    repositories: Identified
    """Each `.git`."""
    sockets: Identified


class Guard:
    def __init__(self, ctx: Context, cache: Path) -> None:
        """Its records lie beside `cache`, out of the reach of commands."""
        self._workspace = workspace = ctx.service(Workspace)
        self._projects = ctx.service(Projects)
        self.root, self._origin = str(workspace.root), str(workspace.origin)
        self._secrets = cache.with_suffix(".secrets")
        self._seen = {n for n in _recorded(self._secrets) if n and workspace.is_secret(n)}

    async def survey(self) -> Survey:
        """With one scan at most, and that in a thread."""
        if not self._workspace.is_watched:
            return await in_thread(self._workspace.survey)
        await self._workspace.current(names_only=True)
        return self._workspace.survey()

    def look(self, survey: Survey | None = None) -> Guarded:
        tree, names, others = survey or self._workspace.survey()
        root, found = self.root, set(names)
        # One that was seen stays hidden, even if an edit then takes it out of the scan.
        if root == self._origin and not found <= self._seen:
            self._seen |= found
            _record(self._secrets, self._seen | _recorded(self._secrets))
        secrets = [f"{root}/{name}" for name in found]
        secrets += [f"{self._origin}/{name}" for name in tuple(self._seen)]
        special = [f"{root}/{name}" for name in others] if root == self._origin else []
        environments = [f"{self._origin}/{name}" for name in self._projects.environments(tree)]
        return Guarded(
            _identify(map(os.path.realpath, secrets)),
            _identify(environments),
            _identify(filter(_is_repository, special)),
            _identify(filter(is_served, special)),
        )

    async def current(self) -> Guarded:
        """What must be kept from project code now."""
        return self.look(await self.survey())

    def entries_beside(self, guarded: Guarded) -> set[tuple[str, int]]:
        """Landlock grants these one by one, so it cannot read any that come later."""
        hidden = [path for path, _ in guarded.secrets | guarded.repositories]
        folders = {f for path in hidden for f in parents(path) if within(f, self.root)}
        return {(e.path, e.inode()) for f in folders if os.path.isdir(f) for e in os.scandir(f)}


def is_served(path: str) -> bool:
    """Whether it is a socket in use. A suite must be able to replace one that it left behind."""
    with suppress(OSError):
        if not Path(path).is_socket() or not hasattr(os, "O_PATH"):
            return False
        pinned = os.open(path, os.O_PATH)
        try:  # A datagram socket finds out without troubling the server.
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
                return probe.connect_ex(f"/proc/self/fd/{pinned}") != errno.ECONNREFUSED
        finally:
            os.close(pinned)
    return False


def _is_repository(path: str) -> bool:
    return path.endswith("/.git")


def _recorded(record: Path) -> set[str]:
    return set(os.fsdecode(read_cache(record)).split("\0"))


def _record(record: Path, names: set[str]) -> None:
    write_cache(record, os.fsencode("\0".join(names)))


def _identify(paths: Iterable[str]) -> Identified:
    found = set()
    for path in paths:
        with suppress(OSError):
            status = os.lstat(path)
            identity = status.st_ino
            if stat.S_ISLNK(status.st_mode):  # No mount holds a link, so its inode can be reused.
                identity = status.st_ctime_ns + (os.path.exists(path) and os.stat(path).st_ino)
            found.add((path, identity))
    return frozenset(found)
