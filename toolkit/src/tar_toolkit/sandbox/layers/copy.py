"""A layer that is a copy of the workspace, for where overlayfs cannot be used."""

import os
import time
from pathlib import Path

from ...mirrors import Mirror, Plan
from ...workspace import Workspace
from ..policy import Command
from ..process import Process
from .base import Layer, LayerChanges, Wanted
from .translation import PathTranslation


class CopyLayer(Layer):
    """Args:
    mirror: The copy, already filled. In a view it is the view's own folder.
    translation: Replaces the workspace's path by the copy's. A view needs none.
    """

    def __init__(
        self, workspace: Workspace, mirror: Mirror, translation: PathTranslation | None = None
    ) -> None:
        super().__init__(workspace, mirror.root)
        self._mirror, self._translation = mirror, translation
        self._filled_ns = time.time_ns()
        if translation:
            self.copy_root, self.opened_ns = mirror.root, mirror.opened_ns

    async def adapt(self, command: Command, process: Process) -> Command:
        return self._translation.adapt(command, process) if self._translation else command

    def _is_new(self, file: str) -> bool:
        return os.lstat(file).st_ctime_ns >= self._filled_ns

    def _find_changes(self, wanted: Wanted) -> LayerChanges:
        files, folders = self._mirror.changes_since_fill(wanted)
        root: Path = self._mirror.root
        return LayerChanges(
            {p: root / p if exists else None for p, exists in files.items()}, folders
        )


def plan_visible_files(plan: Plan, workspace: Workspace) -> None:
    """Add the workspace's folders, files and links to a plan, as they are now."""
    tree = workspace.scan()
    for folder in tree.folders:
        plan.folder(folder)
    for path, stamp in tree.files.items():
        plan.add(path, ("file", stamp.mode, os.path.join(workspace.root, path), stamp[:]))
    for path in tree.links:
        if not plan.is_environment_link(path):
            plan.add_file(path)
