"""What every kind of layer offers."""

import os
import secrets
import stat
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tarloop import CannotCheck

from ...languages.folders import folder_names
from ...workspace import Workspace
from ...workspace.ignoring import IgnoreRules
from ...workspace.tree import MAX_DEPTH
from ..policy import Command
from ..process import Process

_YEAR_2000, _TWENTY_YEARS = 946_684_800, 631_152_000
Wanted = Callable[[str, bool], bool]
"""Takes a relative path and whether it is a folder, and says whether to look at it."""
Reason = Literal["secret", "protected", "ignored"]


@dataclass
class LayerChanges:
    """What commands wrote to a layer. Paths are relative to the workspace."""

    files: dict[str, Path | None] = field(default_factory=dict)
    """For each file or link, where its new content lies while the layer is open, or None if it
    was removed. A file that was rewritten with the same content is listed too."""
    folders: dict[str, bool] = field(default_factory=dict)
    """True for a folder that was made, and False for one that was removed."""
    left_out: dict[str, Reason] = field(default_factory=dict)
    """The files and folders that were written to and are not listed, each with why. `protected`
    is a repository's data or installed packages. Tools' caches are not even named here."""


class Layer(ABC):
    """A private, writable version of the workspace. Get one from `Sandbox.layer()`."""

    copy_root: Path | None = None
    """Where commands work, if that is not the workspace's own path."""

    def __init__(self, workspace: Workspace, top: Path) -> None:
        self._workspace, self._top = workspace, top
        self.opened_ns = time.time_ns()
        """When the layer was opened. Later changes to the real files may be missing from it."""

    def put(self, path: str, data: bytes) -> None:
        """Give a file this content on the layer. No command may have run on the layer yet.

        Its time is a random one of the past, so that no cache which goes by a source's size and
        time takes it for another version.

        Raises:
            CannotCheck: It cannot be written.
        """
        target, original = self._top / path, self._workspace.root / path
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            target.write_bytes(data)
            target.chmod(original.stat().st_mode & 0o777 if original.exists() else 0o644)
            os.utime(target, (moment := _YEAR_2000 + secrets.randbelow(_TWENTY_YEARS), moment))
        except OSError as error:
            raise CannotCheck(f"Cannot write {path} on a layer: {error.strerror}.") from error

    def changes(self, ignored: bool = False) -> LayerChanges:
        """List what commands have written. It blocks, and no command may be running on the layer.

        Secret files, repositories' data, environments and tools' caches are never listed.

        Args:
            ignored: Also list the files that git ignores.
        """
        workspace = self._workspace
        rules = IgnoreRules(workspace.origin, (self._top, workspace.root))

        left_out: dict[str, Reason] = {}

        def wanted(path: str, is_folder: bool) -> bool:
            if path.count("/") > MAX_DEPTH or rules.is_never_content(path):
                left_out[path] = "protected"
            elif workspace.is_secret(path):
                left_out[path] = "secret"
            elif not ignored and rules.ignores(path, is_folder):
                left_out[path] = "ignored"
            return path not in left_out

        found = self._find_changes(wanted)
        found.left_out = {path: why for path, why in left_out.items() if self._was_written(path)}
        return found

    def _was_written(self, path: str) -> bool:
        """Whether a command wrote or removed a file at or below a path, other than in a cache."""
        names = folder_names()
        caches = names.bytecode | names.caches | names.package_caches
        if os.path.basename(path) in caches or not os.path.lexists(top := self._top / path):
            return False
        if not stat.S_ISDIR(top.lstat().st_mode):
            return True
        for folder, inner, files in os.walk(top):
            if folder.count("/") - str(top).count("/") > MAX_DEPTH:
                return True  # Only a command nests so deeply, and the walk could not follow it.
            inner[:] = set(inner) - caches
            if any(self._is_new(os.path.join(folder, name)) for name in files):
                return True
        return False

    def _is_new(self, file: str) -> bool:
        """Whether a command made this file of the layer."""
        return True

    @abstractmethod
    def _find_changes(self, wanted: Wanted) -> LayerChanges: ...

    @abstractmethod
    async def adapt(self, command: Command, process: Process) -> Command:
        """Return the command, changed to work on this layer. For the sandbox's own use."""
