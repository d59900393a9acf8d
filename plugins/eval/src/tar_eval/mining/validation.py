"""Runs a commit's tests without its change and with it, twice each, in a scratch copy."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from tar_toolkit.files import remove
from tarloop import in_thread

from ..bundles import Bundle
from ..packs import environment_folders
from ..scoring import report_of, run_tests, tested_tree
from ..trees import Changes, Tree, parents, write_tree
from ..workspaces import Site
from ..writing import require_room


class Rejected(Exception):
    """Why a commit makes no task."""


@dataclass(frozen=True)
class Proof:
    fixed: tuple[str, ...]
    kept: tuple[str, ...] | None
    """The other tests that pass after the commit. None if all do."""


class Bench:
    """Serves one commit after another, so that its build caches stay warm."""

    def __init__(self, site: Site, tree: Tree, timeout_s: float) -> None:
        """`tree` is what `site` holds now."""
        self._site, self._timeout_s = site, timeout_s
        self._note(tree)

    async def validate(self, bundle: Bundle) -> Proof:
        before, _ = await self._run(bundle, {})
        # Without this, a missing package would make a commit seem to fix every test.
        if "passed" not in before.values():
            raise Rejected("no test passes before it")
        if not (failing := [test for test in before if before[test] in ("failed", "error")]):
            raise Rejected("no test fails before it")
        after, clean = await self._run(bundle, bundle.solution)
        if not (fixed := tuple(test for test in failing if after.get(test) == "passed")):
            raise Rejected("it makes no failing test pass")
        for changes, first in (({}, before), (bundle.solution, after)):
            if (await self._run(bundle, changes))[0] != first:
                raise Rejected("a second run gave other results")
        if clean and set(after.values()) == {"passed"}:
            return Proof(fixed, None)
        return Proof(fixed, tuple(t for t in after if after[t] == "passed" and t not in fixed))

    async def _run(self, bundle: Bundle, changes: Changes) -> tuple[Mapping[str, str], bool]:
        """Each test's outcome, and whether the run as a whole passed."""
        assert bundle.task.verification
        await in_thread(lambda: self._refill(tested_tree(bundle, changes)))
        result = await run_tests(self._site, bundle.task.verification.select, self._timeout_s)
        require_room(self._site.root)
        outcomes = (report := report_of(result)).outcomes
        ended = result.status in ("pass", "fail") or report.complete
        if not ended or {"passed", "failed"}.isdisjoint(outcomes.values()):
            raise Rejected(f"its tests do not run: {' '.join(result.text.split())[:300]}")
        return outcomes, result.status == "pass"

    def _refill(self, tree: Tree) -> None:
        """Nothing that the last run wrote is kept. The sandbox keeps the environment read-only."""
        missing = _own(tree)
        folders, left = {folder for path in missing for folder in parents(path)}, [""]
        while left:
            for entry in list(os.scandir(self._site.root / (folder := left.pop()))):
                path, status = folder + entry.name, entry.stat(follow_symlinks=False)
                if entry.is_dir(follow_symlinks=False):
                    if path in folders and status.st_mode & 0o700 == 0o700:
                        left.append(f"{path}/")
                    elif path not in environment_folders():
                        remove(None, entry.path)
                elif self._held.get(path) == (missing.get(path), status.st_ctime_ns):
                    del missing[path]
                else:
                    remove(None, entry.path)
        write_tree(missing, self._site.root)
        self._note(tree)

    def _note(self, tree: Tree) -> None:
        root = self._site.root
        self._held = {p: (f, os.lstat(f"{root}/{p}").st_ctime_ns) for p, f in _own(tree).items()}


def _own(tree: Tree) -> Tree:
    return {
        path: file
        for path, file in tree.items()
        if path.partition("/")[0] not in environment_folders()
    }
