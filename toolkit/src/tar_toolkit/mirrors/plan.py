"""What a copy of the workspace holds besides its visible files."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from ..projects import is_python_environment
from ..toolchains.base import entries
from ..workspace import Stamp, Tree, Workspace
from .folder import Source, Wanted

MAX_BORROWED_FILES = 5_000
MAX_BORROWED_BYTES = 200 << 20
MAX_BORROWED_DEPTH = 200
"""These hold for each ignored file or folder. A larger one is left out."""
_NEVER = frozenset(
    (".git", ".hg", ".svn", ".jj", "node_modules", "__pycache__", ".tox", ".nox", ".hypothesis")
)
_SCRATCH = (".pyc", ".log", "_cache", ".cache", ".coverage", ".tsbuildinfo", ".vite", ".vite-temp")


class Plan:
    def __init__(self, workspace: Workspace, root: Path) -> None:
        self.wanted: Wanted = {}
        self.borrowed: list[str] = []
        """The ignored files that were taken as they are now."""
        self.left_out: list[str] = []
        """The ignored files and folders that were too large for that."""
        self._workspace = workspace
        self._origin, self._root = str(workspace.origin), str(root)
        self._folders: dict[str, Wanted | None] = {"": self.wanted}

    def folder(self, path: str) -> Wanted | None:
        """None if a file is in its way."""
        if path not in self._folders:
            above, _, name = path.rpartition("/")
            parent = self.folder(above)
            made = None if parent is None else parent.setdefault(name, {})
            self._folders[path] = made if isinstance(made, dict) else None
        return self._folders[path]

    def add(self, path: str, source: Source) -> bool:
        """The first source of a path is the one that counts."""
        above, _, name = path.rpartition("/")
        folder = self.folder(above)
        return folder is not None and folder.setdefault(name, source) is source

    def add_link(self, path: str, text: str) -> bool:
        """A link into the workspace leads into the copy, and any other to where it did."""
        target = os.path.normpath(os.path.join(self._origin, os.path.dirname(path), text))
        if os.path.isabs(text) or not self._inside(target):
            text = self._moved(target)
        return self.add(path, ("link", text))

    def add_file(self, path: str) -> bool:
        """One of the workspace's, as it is now."""
        source = f"{self._workspace.root}/{path}"
        try:
            status = os.lstat(source)
        except OSError:
            return False
        if stat.S_ISLNK(status.st_mode):
            return self.add_link(path, os.readlink(source))
        file = ("file", status.st_mode, source, Stamp.of(status)[:])
        return stat.S_ISREG(status.st_mode) and self.add(path, file)

    def add_environments(self, names: list[str], others: dict[str, Path], mounts: bool) -> None:
        """`others` holds, by project, a node_modules to use in place of its own."""
        for project, modules in others.items():
            self._link_packages(os.path.normpath(f"{project}/node_modules"), str(modules), True)
        for name in names:
            real = os.path.realpath(f"{self._origin}/{name}")
            if name.endswith("node_modules"):
                if name not in self._folders and os.path.basename(real) == "node_modules":
                    self._link_packages(name, real, False)
            elif not mounts or real != f"{self._origin}/{name}":
                self.add(name, ("link", real))
            if mounts and self._inside(real):
                self.folder(real[len(self._origin) + 1 :])  # To mount it on.

    def _link_packages(self, path: str, source: str, elsewhere: bool) -> None:
        """A folder of links to the installed packages, but to the copy for the workspace's own."""
        self.folder(path)
        for entry in os.scandir(source):
            name, target = f"{path}/{entry.name}", entry.path
            if entry.is_symlink():
                base = f"{self._origin}/{path}" if elsewhere else source
                placed = os.path.normpath(os.path.join(base, os.readlink(entry)))
                own = self._inside(placed) and "/node_modules/" not in placed[len(self._origin) :]
                target = self._moved(placed) if own else target
            elif entry.name in _SCRATCH:
                continue
            elif entry.is_dir() and entry.name.startswith(("@", ".bin")):
                self._link_packages(name, entry.path, elsewhere)
                continue
            self.add(name, ("link", target))

    def borrow_ignored(self, tree: Tree, unwanted: set[str]) -> None:
        """Tests need generated sources, built extensions and bundles, which no snapshot holds."""
        for path in tree.ignored - unwanted:
            if self._folders.get(path.rpartition("/")[0]) is not None:
                self._borrow(path, unwanted)

    def _borrow(self, top: str, unwanted: set[str]) -> None:
        files, size = [], 0
        for path, status in self._walk(top):
            files.append(path)
            size += status.st_size
            deep = stat.S_ISDIR(status.st_mode)
            if deep or len(files) > MAX_BORROWED_FILES or size > MAX_BORROWED_BYTES:
                self.left_out.append(top)
                return
        self.borrowed += [path for path in files if path not in unwanted and self.add_file(path)]

    def _walk(self, path: str, secrets: bool = False) -> Iterator[tuple[str, os.stat_result]]:
        """The files, and the folders that lie too deep."""
        source = f"{self._workspace.root}/{path}"
        if os.path.basename(path) in _NEVER or path.endswith(_SCRATCH):
            return
        if (not secrets and self._workspace.is_secret(path)) or is_python_environment(source):
            return
        try:
            status = os.lstat(source)
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode) and path.count("/") < MAX_BORROWED_DEPTH:
            for name in entries(source):
                yield from self._walk(f"{path}/{name}", secrets)
        else:
            yield path, status

    def add_granted(self, paths: list[Path], mounts: bool = True) -> None:
        """What the user has granted in the workspace, such as a secret file."""
        for path in map(str, paths):
            if self._inside(path) and os.path.realpath(path) == path:
                name = path[len(self._origin) + 1 :]
                if not mounts and Path(path).is_socket():
                    self.add(name, ("link", path))
                for file, _ in self._walk(name, self._workspace.is_secret(name)):
                    self.add_file(file)

    def _inside(self, path: str) -> bool:
        return path.startswith(f"{self._origin}/")

    def _moved(self, path: str) -> str:
        return self._root + path[len(self._origin) :] if self._inside(f"{path}/") else path
