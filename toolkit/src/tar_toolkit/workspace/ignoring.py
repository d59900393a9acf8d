"""Tells whether a path would be ignored, even if it is not in the workspace yet."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..languages.folders import folder_names, is_environment
from .patterns import Patterns
from .repository import Repository, ignore_text
from .scanner import NOT_FILES


class IgnoreRules:
    """The scanner's rules, applied to one path at a time.

    Args:
        origin: The real workspace, whose repository adds rules and tracks files.
        roots: The folders that together hold the files, the topmost first.
    """

    def __init__(self, origin: Path, roots: Sequence[Path]) -> None:
        self._roots = roots
        self._repository = Repository(origin, "")
        self._patterns: dict[str, Patterns] = {}

    def is_never_content(self, path: str) -> bool:
        """Whether the path is a repository's data, an environment or a tool's own cache."""
        name, names = os.path.basename(path), folder_names()
        if name in names.bytecode:
            return True
        is_filled = name in names.packages or name in names.caches
        if is_filled or any(is_environment(f"{root}/{path}") for root in self._roots):
            return not self._repository.tracks(path)
        return name.lower() in NOT_FILES

    def ignores(self, path: str, is_folder: bool) -> bool:
        """Whether an ignore file names the path itself. The folders above it are not looked at."""
        folder, _, name = path.rpartition("/")
        return self._patterns_in(folder).fits(name, is_folder) and not self._repository.tracks(path)

    def _patterns_in(self, folder: str) -> Patterns:
        if folder not in self._patterns:
            above, _, name = folder.rpartition("/")
            patterns = (
                self._patterns_in(above).inside(name) if folder else self._repository.patterns
            )
            files = (root / folder / ".gitignore" for root in self._roots)
            if file := next(filter(os.path.lexists, files), None):
                patterns = patterns.plus(ignore_text(file))
            self._patterns[folder] = patterns
        return self._patterns[folder]
