"""What a package manager has made ready to install."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from .report import VersionChange


@dataclass
class Installation:
    """All that `install` would do to one project. Nothing of it is in place yet."""

    place: str
    """Where the packages go and by what, such as "node_modules, with npm"."""
    changes: list[VersionChange]
    files: dict[Path, bytes] = field(default_factory=dict)
    """The content of each manifest and lock. Those that differ are written, like an edit."""
    replacements: dict[Path, Path] = field(default_factory=dict)
    """For an environment or a generated file in the workspace, the finished one in `scratch`."""
    download: Callable[[], Awaitable[None]] | None = None
    """Adds to a cache that projects share. It is called once approved, and before all else."""
    notes: list[str] = field(default_factory=list)
