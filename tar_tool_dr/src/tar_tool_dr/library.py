"""The indexes: held in memory, kept on disk, and built when their files have changed."""

import asyncio
import os
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from tar_toolkit.docs import MAX_FILE_BYTES, DocSource
from tar_toolkit.workspace import Tree
from tarloop import Context, explain, in_thread

from . import building
from .catalogue import Catalogue, Shelf
from .index import Index
from .indexers import Indexers
from .listing import Lister
from .readers import reader_for
from .store import Store, code_version

_FEW_FILES = 12  # Fewer are read sooner than a process starts.
_SLOW_S = 2
_PATIENCE = 20  # A slow failure is tried again after this many times its duration.


class Moment(NamedTuple):
    """The start of a call. Each source that the call opens is compared with its files once."""

    tree: Tree
    time: float


@dataclass
class _Held:
    source: DocSource
    index: Index
    compared: Moment


class Library:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._lister = ctx.service(Lister)
        self._store = Store(ctx.settings.cache_dir)
        self._indexers = Indexers()
        self._held: dict[object, _Held] = {}
        self._memories: dict[object, building.Memory] = defaultdict(building.Memory)
        self._turns: dict[object, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._threads = asyncio.Semaphore(2)
        self._catalogue = Catalogue([])
        self._retry_at: dict[DocSource, float] = {}
        self._tasks: set[asyncio.Task[Index]] = set()

    def has(self, source: DocSource) -> bool:
        """Whether it was indexed for questions before, so that opening it is quick."""
        held = self._held.get(_place(source))
        return (held and held.index.worded) or self._store.has(_key(source, True))

    async def open(
        self, sources: list[DocSource], moment: Moment, wait_s: float, worded: bool
    ) -> tuple[Shelf, list[str]]:
        """The current indexes that are ready in time, and a sentence on what is not."""
        ready = {s: index for s in sources if (index := self._current(s, moment, worded))}
        tasks = {
            s: asyncio.create_task(self._update(s, moment, worded))
            for s in sources
            if s not in ready
        }
        for task in tasks.values():
            self._tasks.add(task)
            task.add_done_callback(self._forget)
        if tasks:
            await asyncio.wait(tasks.values(), timeout=wait_s)
        gaps, late = [], []
        for source, task in tasks.items():
            if not task.done():
                late.append(source.label)
            elif error := task.exception():
                assert isinstance(error, Exception)
                gaps.append(f"{source.label} could not be indexed: {explain(error)}")
            else:
                ready[source] = task.result()
        if late:
            others = f" and {len(late) - 8} more" * (len(late) > 8)
            gaps.append(f"Still being indexed, so ask again: {', '.join(late[:8])}{others}.")
        for source, index in ready.items():
            if index.gap:
                gaps.append(f"The compiled parts of {source.label} are missing: {index.gap}")
            if some := ", ".join(list(index.unread)[:3]):
                some += f" and {len(index.unread) - 3} more" * (len(index.unread) > 3)
                why = f"over {MAX_FILE_BYTES:,} bytes, nested too deeply or unreadable"
                gaps.append(f"Left out of {source.label}, as {why}: {some}.")
        return [(source, ready[source]) for source in sources if source in ready], gaps

    def catalogue(self, shelf: Shelf) -> Catalogue:
        """The last one is kept, with its sums, for as long as the shelf stays the same."""
        if self._catalogue.shelf != shelf:
            self._catalogue = Catalogue(shelf)
        return self._catalogue

    def _current(self, source: DocSource, moment: Moment, worded: bool) -> Index | None:
        """The held index, if it is known to be current with no further look at the files."""
        held = self._held.get(_place(source))
        if not held or held.source != source or held.index.worded < worded or self._retry(held):
            return None
        same_tree = source.role == "project" and held.compared.tree is moment.tree
        if held.compared.time >= moment.time or (same_tree and self._lister.trusts_stamps):
            return held.index
        return None

    def _retry(self, held: _Held) -> bool:
        due = bool(held.index.gap) and time.monotonic() >= self._retry_at.get(held.source, 0)
        return due or _readable(held.source, held.index)

    async def _update(self, source: DocSource, moment: Moment, worded: bool) -> Index:
        place = _place(source)
        async with self._turns[place]:
            if index := self._current(source, moment, worded):
                return index
            held = self._held.get(place)
            files = await in_thread(lambda: self._lister.files(source, moment.tree))
            fits = held and held.source == source and held.index.worded >= worded
            index = held.index if held and fits else None
            for kind in (True, False)[: 2 - worded]:
                if not index or (index.files != files and not fits):
                    index = await in_thread(partial(self._store.load, _key(source, kind)))
            if not index or index.files != files or index.gap or _readable(source, index):
                usable = index if index and index.files == files and index.gap else None
                index = await self._build(source, files, worded, usable)
            self._held[place] = _Held(source, index, moment)
            return index

    async def _build(
        self, source: DocSource, files: dict[str, str], worded: bool, usable: Index | None
    ) -> Index:
        worded = worded or not source.mark  # What changes often is analysed bit by bit.
        describe = partial(self._describe, source, files)
        if usable and (gap := (await describe()).get("gap")):
            usable.gap = gap
            return usable
        if source.role == "project" or len(files) < _FEW_FILES:
            async with self._threads:
                docs, report = reader_for(source.language), await describe()
                memory = None if source.mark else self._memories[_place(source)]
                index = await in_thread(
                    lambda: building.build(docs, source, files, lambda: report, memory, worded)
                )
            data = await in_thread(index.dumps)
        else:
            data = await self._indexers.build(source, files, worded, describe)
            index = await in_thread(lambda: Index.loads(data))
        if files:
            await in_thread(lambda: self._store.save(_key(source, worded), data))
        return index

    async def _describe(self, source: DocSource, files: dict[str, str]) -> dict[str, Any]:
        started = time.monotonic()
        report = await reader_for(source.language).describe(self._ctx, source, files)
        if (taken := time.monotonic() - started) > _SLOW_S:
            self._retry_at[source] = time.monotonic() + _PATIENCE * taken
        return report

    def _forget(self, task: asyncio.Task[Index]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # Whoever still waits reports it; the next call tries again.

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._indexers.aclose()


def _key(source: DocSource, worded: bool) -> object:
    """The same for a package that is installed again, whose files are then compared."""
    version = code_version(type(reader_for(source.language)))
    return source._replace(mark="", role="direct", provides=source.provides[:1]), worded, version


def _place(source: DocSource) -> object:
    """The same for each version of a package, so that an upgrade frees the old index."""
    part = source.within if source.role == "standard" else ()
    return source.language, source.name, source.root, part


def _readable(source: DocSource, index: Index) -> bool:
    """Whether a file that could not be opened can be now."""
    paths = (f"{source.root}/{path}" for path, passing in index.unread.items() if passing)
    return any(os.access(path, os.R_OK) for path in paths)
