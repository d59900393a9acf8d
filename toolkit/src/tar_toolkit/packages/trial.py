"""Running the tests with and without a change, and telling what the change did to them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tarloop import CannotCheck, Result, clip, in_thread

from ..languages import language_of
from ..snapshots import Snapshot, Snapshots
from ..text import count, some
from ..views import open_view
from .manager import PackageManager
from .report import PackageFinding, PackageReport

_FAILING = ("failed", "error")


@dataclass
class TrialEnvironment:
    """How the copy in which the tests run differs from the workspace."""

    files: Mapping[str, bytes | None] = field(default_factory=dict)
    """By relative path, bytes to use in place of the workspace's. None removes a file."""
    environment: dict[str, Any] = field(default_factory=dict)
    """Keyword arguments for `open_view`, which put other installed packages in place."""
    without: Path | None = None
    """A folder to leave out."""


async def compare_tests(
    manager: PackageManager,
    report: PackageReport,
    before: TrialEnvironment,
    after: TrialEnvironment,
) -> PackageReport:
    """Run `tr` without a change and with it, and add what differs to the change's report.

    Returns:
        The same report. It is `fail` if a test fails only with the change, and `unknown` if the
        tests could not be run or not all of them pass.
    """
    snapshot = await in_thread(manager.ctx.service(Snapshots).take)
    try:
        new = await _run(manager, snapshot, after)
        old = await _run(manager, snapshot, before)
    except CannotCheck as error:
        return mark_untested(report, str(error))
    was, now = _outcomes(manager, old), _outcomes(manager, new)
    if not now and not was:
        return mark_untested(report, clip(new.text, 600))
    failing = [test for test, outcome in now.items() if outcome in _FAILING]
    # A file that could not be loaded is one entry, and stands for each of its tests.
    older = [t for t in failing if was.get(t, was.get(t.partition("::")[0])) in _FAILING]
    # Where the first run broke off, a test that it did not reach proves nothing.
    ran = old.data.get("complete")
    caused = [t for t in failing if t not in older and (ran or _passed(was, t))]
    lost = [
        test
        for test, outcome in was.items()
        if outcome == "passed"
        and now.get(test) not in ("passed", *_FAILING)
        and test.partition("::")[0] not in failing
    ]
    passed = [test for test, outcome in now.items() if outcome == "passed"]
    fixed = [t for t in passed if was.get(t, was.get(t.partition("::")[0])) in _FAILING]
    report.data["tests"] = {
        "passed": len(passed),
        "caused": caused,
        "older": older,
        "fixed": fixed,
        "lost": lost,
    }
    details = {failure["id"]: failure for failure in new.data.get("failures", [])}
    report.findings += _findings(manager, caused, details)
    if caused:
        report.status, verdict = "fail", f"It breaks {count(len(caused), 'test')}"
    elif failing or lost or not passed or not _complete(manager, new):
        report.status, verdict = "unknown", "No test newly fails, but not all of them pass"
        if not now and new.status == "fail" and "passed" in was.values():
            report.status, verdict = "fail", "The tests no longer start"
        if not _complete(manager, new):
            report.lines.append(clip(new.text, 700))
    else:
        verdict = "The tests pass with it"
    report.verdict = (
        f"{verdict}: {len(passed):,} passed in a throw-away environment.\n{report.verdict}"
    )
    for tests, what in (
        (older, "Failing without the change too"),
        (lost, "Passed before, but now skipped, flaky or not run"),
        (fixed, "Fixed by the change"),
    ):
        report.notes += [f"{what} ({len(tests):,}): {some(tests, 3)}."] * bool(tests)
    return report


def mark_untested(report: PackageReport, reason: str) -> PackageReport:
    """Make a report `unknown`, because the tests could not be run, and return it."""
    report.status = "unknown"
    report.verdict = f"The tests could not be run. {reason}\n{report.verdict}"
    return report


async def _run(manager: PackageManager, snapshot: Snapshot, side: TrialEnvironment) -> Result:
    files = dict(side.files)
    if side.without:
        prefix = manager.files.name(side.without) + "/"
        files |= {name: None for name in snapshot.files if name.startswith(prefix)}
    folder = manager.files.name(manager.root)
    async with open_view(manager.ctx, snapshot, files=files, **side.environment) as view:
        return await view.call("tr", {} if folder == "." else {"select": [folder]})


def _outcomes(manager: PackageManager, result: Result) -> dict[str, str]:
    """The outcomes of the tests in the project's language."""
    outcomes = {}
    for test in result.data.get("tests", []):
        language = language_of(test.get("file") or "")
        if not language or language.name == manager.project.language:
            outcomes[test["id"]] = test["outcome"]
    return outcomes


def _complete(manager: PackageManager, result: Result) -> bool:
    ours = [p for p in result.data.get("projects", []) if p["language"] == manager.project.language]
    return bool(ours) and all(project["complete"] for project in ours)


def _passed(outcomes: dict[str, str], test: str) -> bool:
    return any(
        o == "passed" and (t == test or t.startswith(f"{test}::")) for t, o in outcomes.items()
    )


def _findings(
    manager: PackageManager, tests: list[str], details: dict[str, Any]
) -> Iterator[PackageFinding]:
    """One for all the tests that fail at the same place in the same way."""
    # Paths into the throw-away environment are shown from the package's name on.
    inside = rf"\S*?/{re.escape(manager.install_folder)}/" if manager.install_folder else ""
    thrown_away = re.compile(re.escape(f"{manager.cache}/") + inside)
    alike: dict[tuple[str, str], list[str]] = {}
    for test in tests:
        failure = details.get(test, {})
        message = " ".join(thrown_away.sub("", failure.get("message") or "failed").split())
        alike.setdefault((failure.get("place") or "", message[:180]), []).append(test)
    for (place, message), group in alike.items():
        yield PackageFinding("test", "", f"{some(group, 1)}: {message}", place)
