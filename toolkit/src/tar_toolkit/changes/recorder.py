"""Finds the installed plugin that carries out and records changes."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Protocol

from tarloop import Catalog, Context, ToolError
from tarloop.events import Event

if TYPE_CHECKING:
    from ..snapshots import Snapshot
    from .values import FileHistory, Write

RECORDERS = "tarloop.recorders"


class Recorder(Protocol):
    """The one entry point in `tarloop.recorders`. The write API passes its work to it."""

    async def write(
        self, ctx: Context, writes: Sequence[Write], make: Sequence[str], remove: Sequence[str]
    ) -> None:
        """As `write_files`. It also makes some folders, and removes others if they are empty."""

    async def rewind(self, ctx: Context, point: int, earlier: Sequence[Event]) -> list[str]:
        """As `rewind`."""

    async def preview_rewind(self, ctx: Context, point: int, earlier: Sequence[Event]) -> str:
        """As `preview_rewind`."""

    def start_snapshot(self, ctx: Context) -> Snapshot | None:
        """As `start_snapshot`."""

    def run_changes(self, ctx: Context) -> Mapping[str, FileHistory]:
        """As `run_changes`."""

    def unwatched(self, ctx: Context) -> AbstractAsyncContextManager[object]:
        """Held while a sandboxed command runs: what changes meanwhile is not the call's work."""


class InstalledRecorder:
    """A service, so that a Toolbox looks for the recorder once."""

    def __init__(self, ctx: Context) -> None:
        catalog = Catalog()
        names = catalog.names(RECORDERS)
        if len(names) > 1:
            raise ToolError(f"The plugins {' and '.join(names)} all record changes. Keep one.")
        self.found: Recorder | None = catalog.load(RECORDERS, names[0]) if names else None


def recorder(ctx: Context) -> Recorder:
    """The installed recorder. Raises `ToolError` if there is none, so no change goes unrecorded."""
    if found := ctx.service(InstalledRecorder).found:
        return found
    raise ToolError(
        "Nothing was changed: no installed plugin records changes, so none could be undone. "
        "Install tar-changes, in plugins/changes."
    )
