"""Tells a run's own changes from those that someone else made while it went on."""

from tar_toolkit.runners import FAILING

from .bench import Bench
from .judgement import Judgement
from .material import Material


async def limit_credit(bench: Bench, found: Judgement, material: Material) -> None:
    """Credit the run only with the repaired tests that would fail without its own changes.

    Others move from `found.fixed` to `found.not_credited`. A file that both the run and someone
    else changed cannot be taken apart, so it earns the run nothing.
    """
    change = bench.change
    if not (change.by_others and found.fixed):
        return
    own = set(change.paths).difference(change.by_others, material.tests, material.others)
    earned: set[str] = set()
    if own:
        without = await bench.test(change.restoring(own), found.select)
        earned = {t for t in found.fixed if without.crashed or without.outcome_for(t) in FAILING}
        earned.update(without.running)
    found.not_credited = [test for test in found.fixed if test not in earned]
    found.fixed = [test for test in found.fixed if test in earned]
