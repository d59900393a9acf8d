"""A layer made with overlayfs: nothing is copied, and the upper folder holds all that is written.

From the top, a command sees:

1. `upper`, with what it has written;
2. in a view, the view's copy of the files;
3. a mask of whiteouts, which hides entries of the real workspace even if they are saved again;
4. the real workspace.
"""

import os
import stat
import sys
import tempfile
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...files.peeking import entries
from ...files.removal import FOLDER, remove_tree
from ...files.storing import try_lock
from ...languages.folders import folder_names
from ...workspace import Workspace
from ..policy import Command, Policy, parents, within
from ..process import Process
from .base import Layer, LayerChanges, Wanted

_OPAQUE = "user.overlay.opaque"


class OverlayLayer(Layer):
    """Args:
    home: The folder in which layers are made.
    shared: Folders that commands write to for real, even if they lie in the workspace.
    uncopied: In a view, the entries that it shows from the real workspace.
    hidden: In a view, gives the real workspace's secrets and repositories.

    Raises:
        OSError: `home` is not writable, or its file system lacks extended attributes.
    """

    def __init__(
        self,
        workspace: Workspace,
        home: Path,
        shared: Collection[str],
        uncopied: Collection[str],
        hidden: Callable[[], Awaitable[Iterable[str]]],
    ) -> None:
        self._shared, self._uncopied, self._hidden = shared, uncopied, hidden
        self._folder, self._lock = _claim_folder(home)
        super().__init__(workspace, self._folder / "upper")
        try:
            self._top.mkdir()
            if sys.platform == "linux":  # As overlayfs marks replaced folders.
                os.setxattr(self._folder, "user.tarloop", b"")
            _copy_status(workspace.root, self._top)
        except OSError:
            self.close()
            raise

    async def adapt(self, command: Command, process: Process) -> Command:
        root, origin = str(self._workspace.root), str(self._workspace.origin)
        mount = Path(tempfile.mkdtemp(dir=self._folder))
        mask, work, merged = (mount / name for name in ("mask", "work", "merged"))
        for folder in (mask, work, merged):
            folder.mkdir()
        policy = command.policy
        if root == origin:
            lowers = [str(mask), origin]
            _write_mask(mask, origin, self._take_rules(policy))
            _link_outside_packages(mask, origin)
        elif self._uncopied:
            lowers = [root, str(mask), origin]
            _write_mask(mask, origin, [*self._beside_uncopied(), *await self._hidden()])
        else:
            lowers = [root]
        shown_at = [path for path, rule in policy.rules.items() if rule.source == root]
        for path in shown_at:
            policy.set(path, policy.rules[path].access, str(merged))
        folders = {"upper": str(self._top), "work": str(work), "merged": str(merged)}
        return replace(command, overlay={"lowers": lowers, "shown_at": shown_at, **folders})

    def _take_rules(self, policy: Policy) -> list[str]:
        """Remove the rules within the workspace that the layer replaces. Returns what to hide."""
        root = str(self._workspace.root)
        hidden: set[str] = set()
        for path, rule in sorted(policy.rules.items()):
            if not path.startswith(f"{root}/"):
                continue
            is_covered = not hidden.isdisjoint(parents(path))
            if rule.access == "hide" or rule.source != path:
                hidden.add(path)
            is_real = path in self._shared or (rule.access == "write" and Path(path).is_socket())
            if not is_covered and not is_real and rule.source == path:
                del policy.rules[path]
        return list(hidden)

    def _beside_uncopied(self) -> list[str]:
        """All of the real workspace but the uncopied entries, and the folders that lead to them."""
        origin = str(self._workspace.origin)
        shown = {f"{origin}/{name}" for name in self._uncopied}
        above = {folder for path in shown for folder in parents(path) if within(folder, origin)}
        return list({f"{f}/{name}" for f in above for name in entries(f)} - shown - above)

    def _find_changes(self, wanted: Wanted) -> LayerChanges:
        found, base = LayerChanges(), self._workspace.root

        def note_removed(path: str) -> None:
            if os.path.lexists(base / path) and wanted(path, is_folder := _is_folder(base / path)):
                if is_folder:
                    found.folders[path] = False
                    for name in entries(base / path):
                        note_removed(f"{path}/{name}")
                else:
                    found.files[path] = None

        def visit(prefix: str, in_base: bool, replaces_base: bool) -> None:
            names = entries(self._top / prefix)
            if in_base and replaces_base:
                for name in set(entries(base / prefix)).difference(names):
                    note_removed(prefix + name)
            for name in names:
                new = self._top / (path := prefix + name)
                mode, was_folder = new.lstat().st_mode, in_base and _is_folder(base / path)
                is_file = stat.S_ISREG(mode) or stat.S_ISLNK(mode)
                if in_base and not (was_folder if stat.S_ISDIR(mode) else is_file > was_folder):
                    note_removed(path)  # A whiteout, or another kind of entry, is in its place.
                if is_file and wanted(path, False):
                    found.files[path] = new
                elif stat.S_ISDIR(mode) and wanted(path, True):
                    new.chmod(mode | 0o500)
                    if not was_folder:
                        found.folders[path] = True
                    visit(f"{path}/", was_folder, replaces_base or _is_opaque(new))

        self._top.chmod(self._top.stat().st_mode | 0o500)
        visit("", in_base=True, replaces_base=False)
        return found

    def close(self) -> None:
        """Throw away all that was written. It blocks."""
        remove_tree(self._folder)
        os.close(self._lock)


def _is_opaque(folder: Path) -> bool:
    return sys.platform == "linux" and _OPAQUE in os.listxattr(folder)


def _claim_folder(home: Path) -> tuple[Path, int]:
    """A new folder and the lock on it. Also removes the layers that killed processes left."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in entries(home):
        with suppress(OSError):
            lock = os.open(home / name, FOLDER)
            if try_lock(lock):
                remove_tree(home / name)
            os.close(lock)
    while True:  # Another process may take a new folder for a left one, until it is locked.
        folder = Path(tempfile.mkdtemp(prefix="", dir=home))
        with suppress(FileNotFoundError):
            lock = os.open(folder, FOLDER)
            if try_lock(lock) and folder.exists():
                return folder, lock
            os.close(lock)


def _write_mask(mask: Path, origin: str, hidden: Iterable[str]) -> None:
    """Make a whiteout for each of these absolute paths in the real workspace."""
    done: set[str] = set()
    folders: set[str] = set()
    for path in sorted(hidden):
        if path.startswith(f"{origin}/") and done.isdisjoint((path, *parents(path))):
            done.add(path)
            folders.update(folder for folder in parents(path) if folder.startswith(f"{origin}/"))
            whiteout = mask / os.path.relpath(path, origin)
            whiteout.parent.mkdir(parents=True, exist_ok=True)
            os.mknod(whiteout, stat.S_IFCHR, 0)
    for folder in sorted(
        folders, reverse=True
    ):  # Commands see the topmost folder's mode and times.
        with suppress(FileNotFoundError):
            _copy_status(Path(folder), mask / os.path.relpath(folder, origin))


def _link_outside_packages(mask: Path, origin: str) -> None:
    """Tools write caches among packages. If that folder links elsewhere, show one of links."""
    names = folder_names()
    for folder in names.packages:
        real = os.path.realpath(f"{origin}/{folder}")
        if os.path.basename(real) == folder and not within(real, origin):
            (mask / folder).mkdir(exist_ok=True)
            for name in set(entries(real)) - names.package_caches:
                (mask / folder / name).symlink_to(f"{real}/{name}")


def _copy_status(source: Path, target: Path) -> None:
    status = source.stat()
    target.chmod(stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)
