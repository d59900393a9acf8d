"""The `runner` capability: what `tr`, the language packs and the readers of its results share."""

from typing import TYPE_CHECKING

from ..exports import lazy_exports

if TYPE_CHECKING:
    from .command import run_command
    from .comparisons import differences, ends, keep_differences
    from .dependencies.rules import ChangeRules, NameRules
    from .dependencies.service import Affected, Dependencies, FinishedRun
    from .events import read_events
    from .footprints import SOMEWHERE, Footprint, Recording, Watch
    from .ids import file_of, selectors, within
    from .jobs import MAX_PATTERN, Job, escape_pattern, open_job
    from .junit import read_junit
    from .records import (
        FAILING,
        MAX_MESSAGE,
        PASSING,
        Exit,
        Failure,
        Outcome,
        SuiteReport,
        Uncovered,
        shorten,
    )
    from .report import Age, FailedTest, ProjectRun, Scope, TestReport
    from .requests import RunRequest
    from .runner import Runner, Runners
    from .skipping import SkipRules
    from .sources import read_source
    from .suites import Suite, innermost, is_sample
    from .tap import read_tap

__all__ = [
    "FAILING",
    "MAX_MESSAGE",
    "MAX_PATTERN",
    "PASSING",
    "SOMEWHERE",
    "Affected",
    "Age",
    "ChangeRules",
    "Dependencies",
    "Exit",
    "FailedTest",
    "Failure",
    "FinishedRun",
    "Footprint",
    "Job",
    "NameRules",
    "Outcome",
    "ProjectRun",
    "Recording",
    "RunRequest",
    "Runner",
    "Runners",
    "Scope",
    "SkipRules",
    "Suite",
    "SuiteReport",
    "TestReport",
    "Uncovered",
    "Watch",
    "differences",
    "ends",
    "escape_pattern",
    "file_of",
    "innermost",
    "is_sample",
    "keep_differences",
    "open_job",
    "read_events",
    "read_junit",
    "read_source",
    "read_tap",
    "run_command",
    "selectors",
    "shorten",
    "within",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".command": "run_command",
        ".comparisons": "differences ends keep_differences",
        ".dependencies.rules": "ChangeRules NameRules",
        ".dependencies.service": "Affected Dependencies FinishedRun",
        ".events": "read_events",
        ".footprints": "SOMEWHERE Footprint Recording Watch",
        ".requests": "RunRequest",
        ".ids": "file_of selectors within",
        ".jobs": "MAX_PATTERN Job escape_pattern open_job",
        ".junit": "read_junit",
        ".records": "FAILING MAX_MESSAGE PASSING Exit Failure Outcome SuiteReport Uncovered "
        "shorten",
        ".report": "Age FailedTest ProjectRun Scope TestReport",
        ".runner": "Runner Runners",
        ".skipping": "SkipRules",
        ".sources": "read_source",
        ".suites": "Suite innermost is_sample",
        ".tap": "read_tap",
    },
)
