"""Scoring by the hidden tests, in a workspace that the model has never touched."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from tar_toolkit.languages import language_of
from tar_toolkit.runners import TestReport, file_of
from tarloop import Result, Settings, Toolbox, clip

from .bundles import Bundle
from .protection import allowed, is_protected
from .trees import Changes, Tree, overlay
from .workspaces import Site, prepared
from .writing import require_room

_PASSED = ("passed", "flaky")
_SKIPPED = ("skipped", "xfailed")
_GRACE_S = 60


@dataclass(frozen=True)
class Tested:
    status: Literal["pass", "fail", "timeout", "unknown"]
    reason: str
    dropped: tuple[str, ...] = ()
    """The changed tests and settings, which did not count."""
    passed: Counter[str] = field(default_factory=Counter)
    """Where the task names no tests: how many passed in each file that no answer can change."""
    skipped: frozenset[str] = frozenset()


def tested_tree(bundle: Bundle, changes: Changes) -> Tree:
    """The codebase, plus the changes that count, plus the hidden files."""
    return overlay(overlay(bundle.codebase, allowed(bundle, changes)), bundle.hidden)


async def run_tests(site: Site, select: Sequence[str], timeout_s: float) -> Result:
    """The user's limit on a model's calls does not apply."""
    settings = site.settings.override(tool_timeout_s=timeout_s + _GRACE_S)
    box = Toolbox(site.root, tools=["tr"], settings=settings, one_shot=True)
    arguments = {"select": list(select)} if select else {}
    return await box.call("tr", arguments | {"timeout_s": timeout_s})


def report_of(result: Result) -> TestReport:
    """The report in a result of `tr`. It is empty after an error."""
    return TestReport.from_data(result.data) or TestReport()


async def score(
    bundle: Bundle, changes: Changes, settings: Settings, may_skip: Collection[str] = ()
) -> Tested:
    """Only a test that ran and passed counts: one that is skipped or missing does not.

    Args:
        may_skip: Where the task names no tests: those that the reference solution skips too.
    """
    rules = bundle.task.verification
    assert rules
    async with prepared(bundle.task, tested_tree(bundle, changes), settings) as site:
        result = await run_tests(site, rules.select, rules.timeout_s)
        if result.status != "pass":
            require_room(site.root)
    report, named = report_of(result), rules.must_pass
    passed = {id for id, outcome in report.outcomes.items() if outcome in _PASSED}
    skipped = frozenset(id for id, outcome in report.outcomes.items() if outcome in _SKIPPED)
    dropped = tuple(sorted(changes.keys() - allowed(bundle, changes).keys()))
    tested = partial(Tested, dropped=dropped, skipped=skipped)
    excused = skipped if changes == bundle.solution else skipped.intersection(may_skip)
    required = named or [id for id in report.outcomes if id not in excused]
    lacking = [id for id in required if id not in passed]
    if named and not lacking:
        return tested("pass", f"{len(named)} hidden tests pass.")
    if result.status != "pass":
        reason = clip(result.text, 600)
        if any(project.timed_out for project in report.projects):
            return tested("timeout", reason)
        return tested("fail" if result.status == "fail" else "unknown", reason)
    if lacking:
        return tested("fail", f"{lacking[0]} is {report.outcomes.get(lacking[0], 'missing')}.")
    files = [file_of(id) for id in passed]
    code = sorted(path for path, file in bundle.hidden.items() if file and language_of(path))
    if code and set(code).isdisjoint(files):
        reason = f"No test ran from a hidden file, such as {code[0]}. Set select or must_pass."
        return tested("unknown", reason)
    fixed = (
        f for f in files if f in bundle.hidden or (is_protected(f) and f not in rules.editable)
    )
    return tested("pass", f"{len(passed)} hidden tests pass.", passed=Counter(fixed))
