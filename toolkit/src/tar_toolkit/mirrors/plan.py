"""What a copy of the workspace holds besides its visible files."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Set
from itertools import islice
from pathlib import Path

from tarloop import CannotCheck

from ..files.peeking import entries, small_text
from ..languages.folders import folder_names, is_package_folder, layout_of
from ..workspace import Stamp, Tree, Workspace
from ..workspace.scanner import NOT_FILES
from ..workspace.tree import MAX_DEPTH
from .folder import Source, Wanted

_Found = tuple[str, os.stat_result | None]

MAX_COPIED_FILES = 1_000
MAX_COPIED_BYTES = 20 << 20
"""Where an overlay can show an ignored file or folder, one that is larger is not copied."""
_GIT_FILES = ("packed-refs", "shallow", "info", "refs", "reftable")


class Plan:
    """The files that a `Mirror` is to hold. Its `wanted` goes to `Mirror.fill`."""

    def __init__(self, workspace: Workspace, root: Path) -> None:
        self.wanted: Wanted = {}
        self.uncopied: list[str] = []
        """The ignored files and folders that an overlay must show from the real workspace."""
        self._workspace = workspace
        self._origin, self._root = str(workspace.origin), str(root)
        self._folders: dict[str, Wanted | None] = {"": self.wanted}
        self._environments: set[str] = set()
        self._never = NOT_FILES | folder_names().bytecode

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

    def add_file(self, path: str, source: str | None = None) -> bool:
        """One of the workspace's as it is now, or else the file at `source`."""
        source = source or f"{self._workspace.root}/{path}"
        try:
            status = os.lstat(source)
        except OSError:
            return False
        if stat.S_ISLNK(status.st_mode):
            return self.add_link(path, os.readlink(source))
        file = ("file", status.st_mode, source, Stamp.of(status)[:])
        return stat.S_ISREG(status.st_mode) and self.add(path, file)

    def add_environments(self, names: list[str], others: dict[str, Path], mounts: bool) -> None:
        """`others` holds, by its relative path, a folder of packages to use in place of that."""
        self._environments.update(names, others)
        for name, packages in others.items():
            self._link_packages(name, str(packages), True)
        for name in names:
            real = os.path.realpath(f"{self._origin}/{name}")
            if is_package_folder(name):
                if name not in self._folders and is_package_folder(real):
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
                steps = placed[len(self._origin) :].split("/")[:-1]
                own = self._inside(placed) and not any(map(is_package_folder, steps))
                target = self._moved(placed) if own else target
            elif entry.name in folder_names().package_caches:
                continue
            elif entry.is_dir() and entry.name.startswith(("@", ".bin")):
                self._link_packages(name, entry.path, elsewhere)
                continue
            self.add(name, ("link", target))

    def add_ignored(self, tree: Tree, unwanted: Set[str], overlay: bool) -> None:
        """Add the ignored files as they are now: tests need data, generated sources and builds.

        Args:
            unwanted: Paths to leave out.
            overlay: Large entries need no copy, and are listed in `uncopied` instead.

        Raises:
            CannotCheck: The copies would take more than half of the free disk space.
        """
        sizes = {}
        for top in tree.ignored - unwanted - self._environments:
            if os.path.basename(top) in self._never:
                continue
            found = self._walk(top)
            listed = list(islice(found, MAX_COPIED_FILES + 1) if overlay else found)
            size = sum(status.st_size for _, status in listed if status)
            is_whole = len(listed) <= MAX_COPIED_FILES and all(status for _, status in listed)
            if overlay and (size > MAX_COPIED_BYTES or not is_whole):
                self.uncopied.append(top)
            else:
                sizes[top] = size
                self._add_found(entry for entry in listed if entry[0] not in unwanted)
        self._check_room(sizes)

    def _check_room(self, sizes: dict[str, int]) -> None:
        if sum(sizes.values()) > shutil.disk_usage(self._root).free // 2:
            largest = max(sizes, key=sizes.__getitem__)
            if not os.path.lexists(f"{self._root}/{largest}"):  # Or it has been copied before.
                raise CannotCheck(
                    f"Project code runs in a copy of the workspace here, and there is no room for "
                    f"{largest} ({sizes[largest] >> 20:,} MB). The user can free some space, set "
                    "TARLOOP_CACHE_DIR, or hide that path in `secrets` under [files]."
                )

    def _walk(self, top: str, secrets: bool = False) -> Iterator[_Found]:
        """Each entry from `top` down. One that cannot be copied comes without its status."""
        waiting = [top]
        while waiting:
            source = f"{self._workspace.root}/{(path := waiting.pop())}"
            if path != top and os.path.basename(path) in self._never:
                continue
            if not secrets and self._workspace.is_secret(path):
                continue
            try:
                status = os.lstat(source)
            except OSError:
                continue
            if not stat.S_ISDIR(status.st_mode):
                yield path, status
            elif path.count("/") >= MAX_DEPTH or _is_regenerated(source):
                yield path, None
            else:
                yield path, status
                waiting += (f"{path}/{name}" for name in entries(source))

    def _add_found(self, found: Iterable[_Found]) -> None:
        for path, status in found:
            if status and stat.S_ISDIR(status.st_mode):
                self.folder(path)
            elif status:
                self.add_file(path)

    def add_granted(self, paths: Iterable[Path], mounts: bool = True) -> None:
        """What the user has granted in the workspace, such as a secret file."""
        for path in map(str, paths):
            if self._inside(path) and os.path.realpath(path) == path:
                name = path[len(self._origin) + 1 :]
                if not mounts and Path(path).is_socket():
                    self.add(name, ("link", path))
                elif self._workspace.is_secret(name):
                    self._add_found(self._walk(name, secrets=True))

    def add_repository(self, name: str, own: str, common: str) -> None:
        """With no sandbox: a `.git` of the copy's own, which reads the real one's objects.

        Args:
            own: The folder with the real checkout's HEAD and index.
            common: The one with its refs and objects.
        """
        indexes = [entry for entry in entries(own) if entry.startswith("sharedindex.")]
        files = [(own, part) for part in ("HEAD", "index", *indexes)]
        files += [(common, part) for part in _GIT_FILES]
        for folder, part in files:
            if os.path.isdir(source := f"{folder}/{part}"):
                self.folder(f"{name}/{part}")
                files += [(folder, f"{part}/{entry}") for entry in entries(source)]
            else:
                self.add_file(f"{name}/{part}", source)
        settings = re.sub(r"(?im)^\s*(worktree|bare)\s*=.*", "", small_text(f"{common}/config"))
        texts = {"config": settings, "objects/info/alternates": f"{common}/objects"}
        for part, text in texts.items():
            self.add(f"{name}/{part}", ("text", 0o644, os.fsencode(text)))

    def is_environment_link(self, path: str) -> bool:
        """Whether a link stands for an environment, which `add_environments` deals with."""
        return is_package_folder(path) or layout_of(f"{self._origin}/{path}") is not None

    def _inside(self, path: str) -> bool:
        return path.startswith(f"{self._origin}/")

    def _moved(self, path: str) -> str:
        return self._root + path[len(self._origin) :] if self._inside(f"{path}/") else path


def _is_regenerated(folder: str) -> bool:
    """An environment does not work at another path, and a tagged cache is made again."""
    return layout_of(folder) is not None or os.path.exists(f"{folder}/CACHEDIR.TAG")
