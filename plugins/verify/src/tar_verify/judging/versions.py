"""Runs tests on a version other than the final one, and never the same ones twice."""

import asyncio
from collections.abc import Mapping, Sequence

from tar_toolkit.runners import FAILING, selectors

from .baselines import Baselines
from .bench import Bench
from .change import Version
from .results import Results


class Versions:
    """What the tests have shown of each version in one check.

    Args:
        scope: The selectors that stand for all the tests. Empty for the whole suite.
    """

    def __init__(self, bench: Bench, scope: Sequence[str]) -> None:
        self._bench, self._scope = bench, list(scope)
        self._kept = bench.ctx.service(Baselines)
        self._runs: dict[object, list[tuple[list[str], asyncio.Future[Results]]]] = {}
        self._differences: dict[object, Mapping[str, bytes | None]] = {}

    def has_run(self, version: Version) -> bool:
        """Return whether any tests were started on a version."""
        return _key(version) in self._runs

    async def test(
        self, version: Version, select: Sequence[str], limit_s: float | None = None
    ) -> Results:
        """Return all that is known of a version, once the selected tests have run on it."""
        runs = self._runs.setdefault(_key(version), [])
        done = {one for earlier, _ in runs for one in earlier}
        is_whole = list(select) == self._scope
        missing = [one for one in select if done.isdisjoint(selectors(one))]
        if all(earlier != self._scope for earlier, _ in runs) and (missing or is_whole):
            chosen = self._scope if is_whole else missing
            runs.append((chosen, asyncio.ensure_future(self._run(version, chosen, limit_s))))
        return await self.so_far(version)

    async def so_far(self, version: Version) -> Results:
        """Return what the tests that were started on a version show."""
        joined: Results | None = None
        for chosen, run in list(self._runs.get(_key(version), ())):
            results = await asyncio.shield(run)
            joined = joined.plus(results) if joined and chosen != self._scope else results
        return joined or Results()

    def lay_over_final(self, version: Version, paths: Sequence[str]) -> None:
        """Note that a version differs from the final files only in these sources of the product.

        Its tests are then the final ones, and can run on a layer, which is quicker than a view.
        """
        stored, find = version.snapshot.files, self._bench.change.snapshots.find
        self._differences[_key(version)] = {
            path: find(stored[path]) if path in stored else None for path in paths
        }

    def kept(self, version: Version) -> Results | None:
        """Return an earlier run of all the tests on a version, in the same circumstances.

        Tests may depend on what no key holds, such as the date or a database. So this may confirm
        that all is well, but never decides who is to blame or to thank.
        """
        known = self._kept.get(self._bench.key(version, "tests", self._scope), Results)
        return known if known and known.circumstances == self._bench.circumstances else None

    def keep(self, version: Version, results: Results) -> None:
        """Keep a run of all the tests, if all was well."""
        if not (results.problems or results.having(*FAILING)):
            key = self._bench.key(version, "tests", self._scope)
            self._kept.put(key, results.without_recording())

    async def close(self) -> None:
        """End the runs that nobody waits for any more."""
        pending = [run for runs in self._runs.values() for _, run in runs if run.cancel()]
        if pending:
            await asyncio.wait(pending)

    async def _run(self, version: Version, select: list[str], limit_s: float | None) -> Results:
        if files := self._differences.get(_key(version)):
            results = await self._bench.test_with(files, select, limit_s)
        else:
            results = await self._bench.test(version, select, limit_s)
        if select == self._scope:
            self.keep(version, results := results.as_whole())
        return results


def _key(version: Version) -> object:
    return version.snapshot.id, version.without
