"""The files that a compiler may read. Unlike other tools, it does not care that git ignores one."""

import os
import stat
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from time import time_ns

from tar_toolkit.languages import installed, is_environment, is_installed_folder
from tar_toolkit.workspace import Stamp, Tree, Workspace
from tar_toolkit.workspace.tree import is_recent, stamp_of
from tarloop import Context, in_thread

from .checkers import installed_checkers

Stamps = Mapping[str, Stamp]


@dataclass(frozen=True, eq=False)
class Files:
    """The workspace's files at one moment. The same object for as long as nothing changes."""

    tree: Tree
    others: Stamps
    """Sources and settings that are ignored or behind a link, outside installed packages."""
    stamps: Stamps
    """Those, and every visible file."""
    number: int
    """Higher for a later state."""
    layout: Layout
    """The same object for as long as no file comes or goes, and no checker's settings change."""


class Layout:
    def __init__(self, tree: Tree, stamps: Stamps, settings: tuple[str, ...]) -> None:
        self._visible, self._all = tree.files.keys(), stamps.keys()
        self._settings = {path: stamp for path, stamp in stamps.items() if path.endswith(settings)}
        self._ending: dict[tuple[str, ...], list[str]] = {}

    def fits(self, tree: Tree, stamps: Stamps) -> bool:
        return (
            self._visible == tree.files.keys()
            and (len(self._all) == len(self._visible) == len(stamps) or self._all == stamps.keys())
            and all(stamps[path] == stamp for path, stamp in self._settings.items())
        )

    def ending(self, *endings: str) -> list[str]:
        """The visible files whose paths end so. The list is shared."""
        if endings not in self._ending:
            self._ending[endings] = [path for path in self._visible if path.endswith(endings)]
        return self._ending[endings]


class Sources:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._workspace = ctx.service(Workspace)
        self._base = os.path.join(ctx.workspace, "")
        self._listings: dict[str, tuple[int, list[str], list[str]]] = {}
        self._last: Files | None = None
        self._lock = threading.Lock()
        checkers = installed_checkers().values()
        self._settings = tuple(ending for one in checkers for ending in one.settings_endings)
        self._inputs = (*(one for pack in installed() for one in pack.suffixes), *self._settings)

    async def current(self) -> Files:
        return await in_thread(self._scan)

    def _scan(self) -> Files:
        with self._lock:
            tree, last, now = self._workspace.scan(), self._last, time_ns()
            others = {}
            for path in self._others(tree, now):
                try:
                    status = os.stat(self._base + path)
                except OSError:
                    continue
                if stat.S_ISREG(status.st_mode) and not self._workspace.is_secret(path):
                    old = last.others.get(path) if last else None
                    real = os.path.realpath(self._base + path)
                    others[path] = stamp_of(real, status, old, now)
            if not last or last.tree is not tree or last.others != others:
                stamps = {**tree.files, **others} if others else tree.files
                layout = (
                    last.layout
                    if last and last.layout.fits(tree, stamps)
                    else Layout(tree, stamps, self._settings)
                )
                last = self._last = Files(
                    tree, others, stamps, last.number + 1 if last else 0, layout
                )
            return last

    def _others(self, tree: Tree, now: int) -> Iterator[str]:
        yield from (path for path in (*tree.ignored, *tree.links) if path.endswith(self._inputs))
        folders = [*tree.left_out, *filter(self._leads_aside, tree.links)]
        while folders:
            folder = folders.pop()
            name = folder.rpartition("/")[2]
            if not is_installed_folder(name) and not name.startswith("."):
                files, inner = self._list(folder, now)
                folders += inner
                yield from files

    def _leads_aside(self, link: str) -> bool:
        """Whether it leads to a folder of the workspace that it does not lie in itself."""
        real = os.path.join(os.path.realpath(self._base + link), "")
        return real.startswith(self._base) and not (self._base + link).startswith(real)

    def _list(self, folder: str, now: int) -> tuple[list[str], list[str]]:
        path = self._base + folder
        try:
            changed = os.stat(path).st_ctime_ns
            if (known := self._listings.get(folder)) and known[0] == changed:
                return known[1:]
            entries = [] if is_environment(path) else list(os.scandir(path))
        except OSError:
            return [], []
        files = [f"{folder}/{e.name}" for e in entries if e.name.endswith(self._inputs)]
        inner = [f"{folder}/{e.name}" for e in entries if e.is_dir(follow_symlinks=False)]
        if not is_recent(changed, now):
            self._listings[folder] = (changed, files, inner)
        return files, inner
