"""Finds and records what the calls of one run change."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress
from functools import cached_property

from tar_toolkit.changes import Version, Write, describe, listed, present, shown
from tar_toolkit.snapshots import Snapshot, Snapshots, content_id, mode_of
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, ToolError, in_thread
from tarloop.events import FilesChanged, Noted

from . import disk, record
from .comparing import file_steps, folder_steps
from .flight import Flight
from .lock import WorkspaceLock, single_call
from .record import Record, Steps
from .shielding import shielded, to_the_end


@contextmanager
def _refusing() -> Iterator[None]:
    """A write that cannot be recorded has failed. It is not a check with an unknown result."""
    try:
        yield
    except CannotCheck as error:
        raise ToolError(f"Nothing was changed. {error}") from error


class Tracker:
    """A run's state. A call outside any run gets the lock and an event, but nothing is copied."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._run, self._root = ctx, ctx.run, ctx.workspace
        self.lock = WorkspaceLock(ctx.settings.state_dir, ctx.workspace)
        self._turn = asyncio.Lock()
        self._calls: list[str] = []
        self._base: Snapshot | None = None
        self._since = self._mark = 0
        self._named: dict[str, str | None] = {}
        """The files that `write` was given, visible or not, with their ids at the last look."""
        self._unkept: dict[str, bytes] = {}
        self._start: Snapshot | None = None
        self._flight = Flight(ctx.settings.state_dir, ctx.run.id if ctx.run else "")
        self._noted: tuple[Snapshot | None, dict[str, str | None]] = (None, {})
        """A snapshot, and how it differs from the start."""
        self._has_changed = self._is_recorded = False
        self._served = bool(ctx.run and ctx.run.started.settings.get("served"))
        """A server's run may stay open for long, so it holds the lock only while a call writes."""
        self._writing = self._watching = 0

    @cached_property
    def snapshots(self) -> Snapshots:
        return self._ctx.service(Snapshots)

    @asynccontextmanager
    async def track(
        self, ctx: Context, id: str, tool: str, writes: bool, exact: bool = False
    ) -> AsyncIterator[None]:
        """Record what changes meanwhile or, if `exact`, only what `write` is given.

        Calls may overlap or nest.
        """
        holder = f"run {self._run.id}" if self._run and not self._served else single_call(tool)
        id, watches = id or self._call, bool(self._run) and not exact
        self._calls.append(id)
        self._writing += writes
        self._watching += watches
        try:
            async with self._turn:
                if writes and not self.lock.is_held:
                    await self._acquire(ctx, holder)
                with _refusing() if writes else nullcontext():
                    await self._begin(ctx, exact)
            try:
                yield
            finally:
                if watches:
                    await shielded(asyncio.create_task(self._settle(ctx, id, holder)))
        finally:
            self._calls.remove(id)
            self._writing -= writes
            self._watching -= watches
            if self._served and not self._writing and self.lock.is_held:
                self.lock.release()
                self._mark = self.lock.mark()
            if not self._watching:
                self._base = None
                self._flight.end(self._is_recorded)
            if not self._calls and not self._has_changed:
                self.lock.release()

    @asynccontextmanager
    async def attributing(self, id: str) -> AsyncIterator[None]:
        """Record what `write` is given meanwhile as this call's work."""
        self._calls.append(id)
        try:
            yield
        finally:
            self._calls.remove(id)
            if not self._calls and not self._has_changed:
                self.lock.release()

    @asynccontextmanager
    async def unwatched(self, ctx: Context) -> AsyncIterator[None]:
        """Leave what changes meanwhile out of the record: it cannot be the call's own work."""
        if not self._base or self._watching > 1:  # Another call may be writing.
            yield
            return
        async with self._turn:
            await self._record(ctx, self._call, f"run {self._run.id}" if self._run else "")
            self._base = None
            self._flight.end(True)
        try:
            yield
        finally:
            async with self._turn:
                await shielded(asyncio.create_task(self._begin(ctx, exact=False)))

    @property
    def _call(self) -> str:
        return self._calls[-1] if self._calls else ""

    async def _acquire(self, ctx: Context, holder: str) -> None:
        """If another call is going on, what others have written since it began is not ours."""
        disturbed = self._base is not None and self.lock.was_taken_since(self._mark)
        await to_the_end(lambda: self.lock.acquire(holder))
        if disturbed:
            await self._disown(ctx, *await to_the_end(self._compare))

    async def _disown(self, ctx: Context, steps: Steps, folders: dict[str, bool]) -> None:
        if paths := listed(sorted(steps or folders)):
            await ctx.warn(f"Not counted as this run's, since another writer was at work: {paths}.")

    async def _begin(self, ctx: Context, exact: bool) -> None:
        if not self._run:
            if not exact and not ctx.toolbox.one_shot:
                await to_the_end(self.snapshots.catch_up)
            return
        if self._start is None and not (exact and self._served):  # A server's run gets no verdict.
            self._start, is_new = await to_the_end(self._take_start)
            if is_new:
                await ctx.emit(Noted(name=record.STARTED, data={"snapshot": self._start.id}))
        if self._base is None:
            await self._recover(ctx)
            if not exact:
                self._base = await to_the_end(self._take_base)
                self._flight.beat()

    def _take_start(self) -> tuple[Snapshot, bool]:
        assert self._run
        with suppress(CannotCheck):  # If it is lost, undo still needs one to go on from.
            if start := record.recorded_start(self._ctx):
                return start, False
        earlier = {path: was.first for path, was in Record.of(self._run.events).files.items()}
        start = self.snapshots.take()
        start = start.with_files(earlier) if earlier else start
        self.snapshots.pin(self._run.id, (), start.id)
        return start, True

    def _take_base(self) -> Snapshot:
        self._mark, self._since = self.lock.mark(), time.time_ns()
        self._named = {path: self._look(path) for path in self._named}
        self._note(base := self.snapshots.take())
        return base

    def _note(self, base: Snapshot) -> None:
        assert self._run and self._start
        if base is not self._noted[0]:
            paths = base.changes_since(self._start).paths
            differences = {path: base.files.get(path) for path in paths}
            self.snapshots.pin(self._run.id, {*differences.values()} - {*self._noted[1].values()})
            self._noted = base, differences
        self.snapshots.pin(self._run.id, self._named.values())
        self._flight.note(self._start.id, self._noted[1] | self._named, self._since)

    async def _recover(self, ctx: Context) -> None:
        """Record what a call changed, if we were killed in it or could not do so at the time."""
        if self._run and self._flight.path.exists():
            given = ctx.service(Workspace), self.snapshots, Record.of(self._run.events)
            left = await to_the_end(lambda: self._flight.recover(*given))
            if left.steps:
                await to_the_end(lambda: [self._look(path) for path in left.steps])
                await self.announce(ctx, "", left.steps, dict.fromkeys(left.made, True))
            if left.remark:
                await ctx.warn(left.remark)
            self._flight.path.unlink()

    def _look(self, path: str) -> str | None:
        content, data = present(self._root, path)
        return (
            self._keep(Version(mode_of(content), data)) if content and data is not None else content
        )

    def _keep(self, version: Version) -> str:
        if self._run:
            return self.snapshots.keep(*version)
        self._unkept[content := content_id(*version)] = version.data
        return content

    async def write(
        self,
        ctx: Context,
        writes: Sequence[Write],
        make: Sequence[str] = (),
        remove: Sequence[str] = (),
    ) -> None:
        async with self._turn:
            if self._base:  # What a command has done so far comes first.
                await self._record(ctx, self._call, "")
            with _refusing():
                steps = await to_the_end(lambda: self._plan(writes))
            made = disk.missing_folders(self._root, (w.path for w in writes if w.new))
            folders = {f: disk.is_folder(self._root / f) for f in (*made, *make, *remove)}
            if self._run:
                await ctx.emit(record.note(record.PLANNED, steps, dict.fromkeys(made, True), True))
                if not ctx.is_traced:
                    raise ToolError("Nothing was changed, since the trace cannot be written.")

            async def carry_out() -> None:
                done: Steps = {path: (before, before) for path, (before, _) in steps.items()}
                try:
                    await in_thread(lambda: disk.apply(self._root, writes, make, remove))
                    done = steps
                finally:
                    self._named.update((path, after) for path, (_, after) in done.items())
                    now = {
                        f: not was
                        for f, was in folders.items()
                        if disk.is_folder(self._root / f) != was
                    }
                    if done or now:
                        await self.announce(ctx, self._call, done, now, exact=True)

            await shielded(asyncio.create_task(carry_out()))

    def _plan(self, writes: Sequence[Write]) -> Steps:
        if not self._ctx.toolbox.one_shot:
            self.snapshots.catch_up(write.path for write in writes)
        steps = {w.path: (self._look(w.path), w.new and self._keep(w.new)) for w in writes}
        self._pin(steps)
        return steps

    def _pin(self, steps: Steps) -> None:
        if self._run:
            self.snapshots.pin(self._run.id, (one for step in steps.values() for one in step))

    async def _settle(self, ctx: Context, id: str, holder: str) -> None:
        async with self._turn:
            self._is_recorded = False
            await self._record(ctx, id, holder)
            if self._watching > 1 and (base := self._base):
                await to_the_end(lambda: self._note(base))
            self._is_recorded = ctx.is_traced

    async def _record(self, ctx: Context, id: str, holder: str) -> None:
        steps, folders = await to_the_end(self._compare)
        if not steps and not folders:
            return
        if self.lock.is_held or self._claim(holder):
            await self.announce(ctx, id, steps, folders)
        else:
            await self._disown(ctx, steps, folders)

    def _claim(self, holder: str) -> bool:
        """Take the lock after the fact, for a call that was not known to write."""
        if self.lock.was_taken_since(self._mark):
            return False
        try:
            self.lock.acquire(holder, wait=False)
        except ToolError:
            return False
        return True

    def _compare(self) -> tuple[Steps, dict[str, bool]]:
        """What changed since the last look: files, and whether each changed folder exists."""
        base = self._base
        assert base
        self._base = now = self.snapshots.take()
        assert now.tree
        steps = file_steps(self._root, base, now, self._since, self._look)
        for path, before in list(self._named.items()):
            steps.pop(path, None)
            self._named[path] = after = self._look(path)
            if before != after:
                steps[path] = (before, after)
            if not now.tree.ignores(path) and now.files.get(path) == after is not None:
                del self._named[path]
        return steps, folder_steps(self._root, base, now)

    async def announce(
        self, ctx: Context, id: str, steps: Steps, folders: dict[str, bool], exact: bool = False
    ) -> None:
        self._has_changed |= any(before != after for before, after in steps.values())
        if self._run:
            if not exact:
                with suppress(CannotCheck):  # The record matters more.
                    await to_the_end(lambda: self._pin(steps))
            await ctx.emit(record.note(record.CHANGED, steps, folders, exact))
        await self._show(ctx, id, steps)

    async def _show(self, ctx: Context, id: str, steps: Steps) -> None:
        if real := {shown(p): step for p, step in steps.items() if step[0] != step[1]}:
            changes = await to_the_end(lambda: tuple(describe(real, self._version)))
            safe = [c.replace(diff=await ctx.redact(c.diff)) if c.diff else c for c in changes]
            await ctx.emit(FilesChanged(call_id=id, changes=tuple(safe)))

    def _version(self, content: str | None) -> Version | None:
        if content is None:
            return None
        data = self._unkept[content] if content in self._unkept else self.snapshots.read(content)
        return Version(mode_of(content), data)

    async def resume(self) -> None:
        """Catch up with a call that was cut short, and with an undo."""
        assert self._run
        events, steps = self._run.events, {}
        for path, history in Record.of(events).files.items():
            self._named[path] = now = present(self._root, path)[0]
            told = self._run.files.get(shown(path), (None, history.first))[1]
            if now == history.first or now in history.last:
                steps[path] = (told, now)
        await self._show(self._ctx, "", steps)
        await self._take_back(record.unsettled(events))
        await self._recover(self._ctx)

    async def _take_back(self, cut: Record) -> None:
        """A write is all or nothing, even if we were killed between two of its files."""
        for path in cut.files:
            disk.staging_path(self._root, path).unlink(missing_ok=True)
        try:
            writes = cut.reversal(self._root, self.snapshots.find)
        except ToolError:  # The user has worked on them since, and so they are theirs.
            return
        if 0 < len(writes) < len(cut.files):
            async with self.track(self._ctx, "", "resume", writes=True, exact=True):
                await self.write(self._ctx, writes, (), cut.folders_that_were(True))

    def close(self) -> None:
        self._flight.end(False)
        self.lock.release()
