"""Notices changes by a host's own function that declares no effects, at next to no cost.

Nothing is locked or copied beforehand, so undo may have no old content to put back.
"""

from time import time_ns

from tar_toolkit.workspace import TICK_NS, Tree, Workspace
from tarloop import CannotCheck, Context, in_thread

from .lock import WorkspaceLock
from .watching import Unsettled

_QUICKLY_LISTED = 100


class _Lookout:
    """A service, shared by all runs."""

    def __init__(self, ctx: Context) -> None:
        self.workspace = ctx.service(Workspace)
        self.workspace.keep_warm = True
        self.lock = WorkspaceLock(ctx.settings.state_dir, ctx.workspace)
        self._problem = ""

    async def look(self, ctx: Context) -> Tree | None:
        if not self._problem:
            try:
                return await self.workspace.current(names_only=True)
            except CannotCheck as error:
                self._problem = f"Files that your own functions change will not be listed. {error}"
        await ctx.warn(self._problem)
        return None


class _Watch:
    """A run's state. Where scans are slow, it looks only before the first call and at the end."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._lookout = ctx, ctx.service(_Lookout)
        self._before: Tree | None = None
        self._mark = 0
        self._spans: list[tuple[int, int]] = []
        self._id = ""
        self._calls = 0

    async def enter(self) -> None:
        self._calls += 1
        if self._before is None:
            self._mark = self._lookout.lock.mark()
            self._before = await self._lookout.look(self._ctx)

    async def leave(self, id: str, started: int) -> None:
        self._calls -= 1
        if self._calls:  # The last of those that overlap looks for all of them.
            return
        self._id, before = id, self._before
        is_quick = not before or len(before.files) < _QUICKLY_LISTED
        if not self._spans and (is_quick or self._lookout.workspace.is_watched):
            await self._settle()
        else:
            self._spans.append((started - TICK_NS, time_ns()))
            self._ctx.state(Unsettled).settle = self._settle

    async def _settle(self) -> None:
        before, spans = self._before, self._spans
        self._before, self._spans = None, []
        if before and (after := await self._lookout.look(self._ctx)) and after is not before:
            await self._record(before, after, spans)

    async def _record(self, old: Tree, new: Tree, spans: list[tuple[int, int]]) -> None:
        from tar_toolkit.changes import present
        from tar_toolkit.snapshots import uncopied_id

        from .disk import changed_at
        from .record import Record
        from .tracker import Tracker

        ctx, tracker = self._ctx, self._ctx.state(Tracker)

        def compare() -> dict[str, tuple[str | None, str | None]]:
            assert ctx.run
            paths = [
                path
                for path in new.changes_since(old).paths
                if not old.ignores(path) and not new.ignores(path)
                if not spans or _within(changed_at(f"{ctx.workspace}/{path}"), spans)
            ]
            entries, recorded, steps = old.entries, Record.of(ctx.run.events).files, {}
            stamps = {path: entries[path] for path in paths if path in entries}
            known = tracker.snapshots.recall(stamps) if stamps else {}
            for path in paths:
                before = known.get(path, uncopied_id(stamps[path])) if path in stamps else None
                after = present(ctx.workspace, path)[0]
                if before != after and not (path in recorded and after in recorded[path].last):
                    steps[path] = (before, after)
            return steps

        if not tracker.lock.was_taken_since(self._mark) and (steps := await in_thread(compare)):
            made = {f: True for f in new.folders - old.folders if not old.ignores(f)}
            await tracker.announce(ctx, self._id, steps, {} if spans else made)


def _within(time: int, spans: list[tuple[int, int]]) -> bool:
    return any(start <= time <= end for start, end in spans)


class HostCall:
    def __init__(self, ctx: Context, id: str) -> None:
        self._watch, self._id = ctx.state(_Watch), id

    async def __aenter__(self) -> None:
        await self._watch.enter()
        self._started = time_ns()

    async def __aexit__(self, *_: object) -> None:
        await self._watch.leave(self._id, self._started)
