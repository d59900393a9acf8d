"""`only`: the tests that failed, or that the changes can reach. In doubt, all of them."""

import hashlib
from dataclasses import dataclass

from tar_toolkit.runners import Suite, file_of, selectors
from tar_toolkit.snapshots import Snapshot, Snapshots
from tar_toolkit.toolchains import Toolchains
from tar_toolkit.workspace import Tree
from tarloop import CannotCheck, Context, TarloopError, in_thread

from .history import History
from .ignored import MAX_FILES, ignored_fingerprint


class Unsure(Exception):
    """The message says why everything must run."""


@dataclass
class Narrowing:
    ctx: Context
    history: History
    suites: list[Suite]
    tree: Tree
    snapshot: Snapshot | None = None

    async def choose(self, select: list[str], only: str) -> tuple[list[str], list[str]]:
        """The selectors to run, and what to say of them."""
        if only == "all":
            return select, []
        try:
            tests = self._failed() + (await self._affected() if only == "affected" else [])
            if not (chosen := _overlap(tests, select)):
                raise Unsure("nothing has changed" if only == "affected" else "none is failing")
        except Unsure as reason:
            return select, [f"Not narrowed to {only} tests, since {reason}."]
        which = "that last failed" if only == "failed" else "that the changes reach or that failed"
        return chosen, [f"Only the tests {which} ran. Run all before you finish."]

    def _failed(self) -> list[str]:
        if not self.history.memory.tests:
            raise Unsure("no earlier run is known")
        if self.history.memory.broken:
            raise Unsure("the last run broke off")
        failing, test_files = [], {file for suite in self.suites for file in suite.files}
        for test in self.history.failing():
            path = file_of(test)
            is_helper = path == test and path in self.tree.files and path not in test_files
            if is_helper or path.startswith(("/", "..")):
                raise Unsure(f"any test may depend on {path}")
            if (self.ctx.workspace / path).exists():
                failing.append(test)
        return failing

    async def _affected(self) -> list[str]:
        baseline = self.history.memory.baseline
        if not baseline or (changed := self.changed_since(baseline.snapshot)) is None:
            raise Unsure("no complete run of all tests is known")
        if baseline.environments != await self.environments():
            raise Unsure("the environment has changed")
        if (ignored := await self.ignored()) is None:
            raise Unsure(f"more than {MAX_FILES:,} files are ignored, and any may have changed")
        if ignored != baseline.ignored:
            raise Unsure("an ignored file has changed")
        if not changed:
            return []
        raise Unsure("it is not known what each test depends on")

    def changed_since(self, snapshot: str) -> list[str] | None:
        """None if that is not known."""
        try:
            older = self.ctx.service(Snapshots).load(snapshot)
        except (TarloopError, OSError):
            return None
        return sorted(self.snapshot.changes_since(older).paths) if self.snapshot else None

    async def ignored(self) -> str | None:
        """Changes when an ignored file does. None if there are too many to tell."""
        return await in_thread(lambda: ignored_fingerprint(self.ctx, self.tree))

    async def environments(self) -> str:
        """Changes when a package is installed, or a setting that decides which tests run."""
        toolchains = self.ctx.service(Toolchains)
        marks = []
        for suite in self.suites:
            try:
                finding = toolchains.find(suite.project) if suite.language else None
                environment = await (finding or toolchains.for_shell(suite.root))
                marks.append((suite.key, suite.optional, environment.fingerprint()))
            except CannotCheck:
                continue
        return hashlib.sha256(repr(marks).encode(errors="replace")).hexdigest()


def _overlap(tests: list[str], select: list[str]) -> list[str]:
    """What both lists select, with nothing twice."""
    ours, theirs = set(tests), set(select)
    if select:
        ours = {test for test in tests if not theirs.isdisjoint(selectors(test))} | {
            selector for selector in select if not ours.isdisjoint(selectors(selector))
        }
    return sorted(test for test in ours if ours.isdisjoint(selectors(test)[1:]))
