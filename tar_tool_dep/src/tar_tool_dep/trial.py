"""Running the tests with and without a change, and telling what the change did to them."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tar_toolkit.projects import language_of
from tar_toolkit.snapshots import Snapshot, Snapshots
from tar_toolkit.views import open_view
from tar_toolkit.wording import count, some
from tarloop import CannotCheck, Result, clip, in_thread

from .backend import Backend
from .report import Finding, Report

_FAILING = ("failed", "error")


@dataclass
class Side:
    """How one run's view differs from the workspace."""

    files: Mapping[str, bytes | None] = field(default_factory=dict)
    environment: dict[str, Any] = field(default_factory=dict)
    without: Path | None = None
    """A folder to leave out."""


async def compare(backend: Backend, report: Report, before: Side, after: Side) -> Report:
    """Add the tests' verdict to the report of a change that resolves."""
    snapshot = await in_thread(backend.ctx.service(Snapshots).take)
    try:
        new = await _run(backend, snapshot, after)
        old = await _run(backend, snapshot, before)
    except CannotCheck as error:
        return untested(report, str(error))
    was, now = _outcomes(backend, old), _outcomes(backend, new)
    if not now and not was:
        return untested(report, clip(new.text, 600))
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
    report.findings += _findings(backend, caused, details)
    if caused:
        report.status, verdict = "fail", f"It breaks {count(len(caused), 'test')}"
    elif failing or lost or not passed or not _complete(backend, new):
        report.status, verdict = "unknown", "No test newly fails, but not all of them pass"
        if not now and new.status == "fail" and "passed" in was.values():
            report.status, verdict = "fail", "The tests no longer start"
        if not _complete(backend, new):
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


def untested(report: Report, reason: str) -> Report:
    report.status = "unknown"
    report.verdict = f"The tests could not be run. {reason}\n{report.verdict}"
    return report


async def _run(backend: Backend, snapshot: Snapshot, side: Side) -> Result:
    files = dict(side.files)
    if side.without:
        prefix = backend.files.name(side.without) + "/"
        files |= {name: None for name in snapshot.files if name.startswith(prefix)}
    folder = backend.files.name(backend.root)
    async with open_view(backend.ctx, snapshot, files=files, **side.environment) as view:
        return await view.call("tr", {} if folder == "." else {"select": [folder]})


def _outcomes(backend: Backend, result: Result) -> dict[str, str]:
    """The outcomes of the tests in the project's language."""
    own, tests = (backend.project.language, None), result.data.get("tests", [])
    return {t["id"]: t["outcome"] for t in tests if language_of(t.get("file") or "") in own}


def _complete(backend: Backend, result: Result) -> bool:
    ours = [p for p in result.data.get("projects", []) if p["language"] == backend.project.language]
    return bool(ours) and all(project["complete"] for project in ours)


def _passed(outcomes: dict[str, str], test: str) -> bool:
    return any(
        o == "passed" and (t == test or t.startswith(f"{test}::")) for t, o in outcomes.items()
    )


def _findings(backend: Backend, tests: list[str], details: dict[str, Any]) -> Iterator[Finding]:
    """One for all the tests that fail at the same place in the same way."""
    thrown_away = re.compile(
        re.escape(f"{backend.cache}/") + r"\S*?/(?:site-packages|node_modules)/"
    )
    alike: dict[tuple[str, str], list[str]] = {}
    for test in tests:
        failure = details.get(test, {})
        message = " ".join(thrown_away.sub("", failure.get("message") or "failed").split())
        alike.setdefault((failure.get("place") or "", message[:180]), []).append(test)
    for (place, message), group in alike.items():
        yield Finding("test", "", f"{some(group, 1)}: {message}", place)
