"""What a run has changed so far. Each function raises `ToolError` without a recorder."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tarloop import Context

from .recorder import recorder

if TYPE_CHECKING:
    from ..snapshots import Snapshot
    from .values import FileHistory


def start_snapshot(ctx: Context) -> Snapshot | None:
    """The workspace before the run's changes, or None if no call has written or executed yet."""
    return recorder(ctx).start_snapshot(ctx) if ctx.run else None


def run_changes(ctx: Context) -> Mapping[str, FileHistory]:
    """What the run has done to each file that it changed, by path. Empty outside a run."""
    return recorder(ctx).run_changes(ctx) if ctx.run else {}
