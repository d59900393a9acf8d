"""Tells whether a test broke through the caller's own changes, or had been broken before them."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from tar_toolkit.changes import start_snapshot
from tar_toolkit.git import git
from tar_toolkit.snapshots import Snapshot
from tarloop import Context, TarloopError

_ID_LENGTH = 12


class Moment(NamedTuple):
    """The state of the workspace in which a test ran. A part that is not known is empty."""

    snapshot: str = ""
    commit: str = ""


class _SeenInRun:
    def __init__(self, ctx: Context) -> None:
        self.moments: set[Moment] = set()


@dataclass(frozen=True)
class Present:
    """The moment of this call, and how earlier ones relate to it."""

    now: Moment = field(default_factory=Moment)
    start: str | None = None
    """The snapshot from which the run began. None for a call outside a model's run."""
    in_run: frozenset[Moment] = frozenset()

    @property
    def unchanged(self) -> bool:
        """Whether a run is under way that has changed no file."""
        return bool(self.start) and self.start == self.now.snapshot

    def follows(self, earlier: Moment | None) -> bool:
        """Whether all that has changed since an earlier moment is the caller's own work."""
        if earlier is None:
            return False
        if self.start is None:  # What is not committed yet is taken to be the caller's.
            return earlier.commit == self.now.commit
        if earlier.snapshot and earlier.snapshot == self.start:
            commits = {moment.commit for moment in self.in_run}
            return commits <= {self.now.commit}
        return earlier in self.in_run and earlier.commit == self.now.commit


def head_commit(ctx: Context) -> str:
    """The commit that is checked out, or nothing outside a repository. This blocks."""
    with suppress(TarloopError):
        return git(ctx.workspace, "rev-parse", "--verify", "HEAD").decode()[:_ID_LENGTH]
    return ""


def present(ctx: Context, snapshot: Snapshot | None, commit: str) -> Present:
    """Place this call, which tested `snapshot` with `commit` checked out, in its run."""
    now = Moment(snapshot.id[:_ID_LENGTH] if snapshot else "", commit)
    if not ctx.run or ctx.run.started.settings.get("served"):  # A server's run spans many tasks.
        return Present(now)
    start = ""
    with suppress(TarloopError, OSError):
        first = start_snapshot(ctx)
        start = first.id[:_ID_LENGTH] if first else now.snapshot
    seen = ctx.state(_SeenInRun).moments
    if now.snapshot:
        seen.add(now)
    return Present(now, start, frozenset(seen))
