"""How a tool changes the workspace, so that the change is recorded and can be undone."""

from typing import TYPE_CHECKING

from ..exports import lazy_exports
from .marks import exact, is_exact

if TYPE_CHECKING:
    from .commands import keep_layer, layer_writes
    from .diffs import describe, diff, listed, shown
    from .recorder import Recorder
    from .tracker import run_changes, start_snapshot
    from .values import FileHistory, Version, Write, present
    from .writing import preview_rewind, rewind, write_files

__all__ = [
    "FileHistory",
    "Recorder",
    "Version",
    "Write",
    "describe",
    "diff",
    "exact",
    "is_exact",
    "keep_layer",
    "layer_writes",
    "listed",
    "present",
    "preview_rewind",
    "rewind",
    "run_changes",
    "shown",
    "start_snapshot",
    "write_files",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".commands": "keep_layer layer_writes",
        ".diffs": "describe diff listed shown",
        ".recorder": "Recorder",
        ".values": "FileHistory Version Write present",
        ".tracker": "run_changes start_snapshot",
        ".writing": "preview_rewind rewind write_files",
    },
)
