"""Reads the events that our reporters write from inside a test runner."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from pydantic import TypeAdapter

from .ids import file_of
from .records import Failure, Outcome, SuiteReport, Uncovered

MAX_UNREADABLE = 1000
UNREADABLE = Failure("Part of the runner's report is unreadable.")


@dataclass(frozen=True)
class _Event:
    event: Literal[
        "begin",
        "collected",
        "deselected",
        "uncollected",
        "start",
        "result",
        "busy",
        "idle",
        "problem",
        "gap",
        "stuck",
        "end",
    ]
    runner: str = ""
    language: str = ""
    id: str = ""
    ids: tuple[str, ...] = ()
    outcome: Outcome = "not_run"
    failure: Failure | None = None


_EVENT = TypeAdapter(_Event)


def read_events(lines: Iterable[bytes], report: SuiteReport) -> SuiteReport:
    """Add the events to the report. A command may start its runner several times."""
    begun = ended = unreadable = 0
    for line in lines:
        try:
            event = _EVENT.validate_python(json.loads(line))
        except ValueError, RecursionError:
            if (unreadable := unreadable + 1) >= MAX_UNREADABLE:
                break
            continue
        match event.event:
            case "begin":
                begun += 1
                report.runner = event.runner[:100] or report.runner
                report.reporters[event.language] = None
            case "collected":
                for test in event.ids:
                    report.outcomes.setdefault(test, "not_run")
            case "deselected":
                report.deselected.update(event.ids)
            case "uncollected":
                report.uncovered += (Uncovered("tests", file_of(id), id) for id in event.ids)
            case "start":
                report.running[event.id] = None
                report.outcomes.setdefault(event.id, "not_run")
            case "result" if event.id:
                report.record(event.id, event.outcome, event.failure)
            case "busy":  # With a whole file, for runners that report no single test's start.
                report.running[event.id] = None
            case "idle":
                report.running.pop(event.id, None)
            case "problem":
                report.problems.append(event.failure or Failure("The runner failed."))
            case "gap" if event.failure:
                report.gaps.append(event.failure)
            case "stuck":
                report.stuck = event.failure
            case "end" if ended < begun:
                ended += 1
            case _:
                unreadable += 1
    report.ended = begun == ended > 0
    report.deselected -= report.outcomes.keys()
    if unreadable:
        report.gaps.append(UNREADABLE)
    return report
