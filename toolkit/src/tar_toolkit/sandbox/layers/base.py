"""What every kind of layer offers."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ...workspace import Workspace
from ...workspace.ignoring import IgnoreRules
from ...workspace.tree import MAX_DEPTH
from ..policy import Command
from ..process import Process

Wanted = Callable[[str, bool], bool]
"""Takes a relative path and whether it is a folder, and says whether to look at it."""


@dataclass
class LayerChanges:
    """What commands wrote to a layer. Paths are relative to the workspace."""

    files: dict[str, Path | None] = field(default_factory=dict)
    """For each file or link, where its new content lies while the layer is open, or None if it
    was removed. A file that was rewritten with the same content is listed too."""
    folders: dict[str, bool] = field(default_factory=dict)
    """True for a folder that was made, and False for one that was removed."""


class Layer(ABC):
    """A private, writable version of the workspace. Get one from `Sandbox.layer()`."""

    copy_root: Path | None = None
    """Where commands work, if that is not the workspace's own path."""

    def __init__(self, workspace: Workspace, top: Path) -> None:
        self._workspace, self._top = workspace, top
        self.opened_ns = time.time_ns()
        """When the layer was opened. Later changes to the real files may be missing from it."""

    def changes(self, ignored: bool = False) -> LayerChanges:
        """List what commands have written. It blocks, and no command may be running on the layer.

        Secret files, repositories' data, environments and tools' caches are never listed.

        Args:
            ignored: Also list the files that git ignores.
        """
        workspace = self._workspace
        rules = IgnoreRules(workspace.origin, (self._top, workspace.root))

        def wanted(path: str, is_folder: bool) -> bool:
            if path.count("/") > MAX_DEPTH or rules.is_never_content(path):
                return False
            return (ignored or not rules.ignores(path, is_folder)) and not workspace.is_secret(path)

        return self._find_changes(wanted)

    @abstractmethod
    def _find_changes(self, wanted: Wanted) -> LayerChanges: ...

    @abstractmethod
    async def adapt(self, command: Command, process: Process) -> Command:
        """Return the command, changed to work on this layer. For the sandbox's own use."""
