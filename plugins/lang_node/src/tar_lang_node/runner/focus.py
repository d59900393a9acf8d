"""Finds a `.only` that keeps other tests from running."""

import re

from tar_toolkit.runners import Failure, Job, SuiteReport, file_of, read_source

_FOCUS = re.compile(
    r"""^[^/\n]{0,200}?(\w\.only[(.`]|\[["']only["']\]|\bf(it|describe)[(.]|\bonly: ?true)""", re.M
)


def find_focused(job: Job, report: SuiteReport, silent: bool) -> None:
    """Runners call a test skipped, or are `silent` on it, if a `.only` in its file left it out."""
    skipped = [test for test, outcome in report.outcomes.items() if outcome == "skipped"]
    files = dict.fromkeys(map(file_of, report.outcomes if silent else skipped))
    focused = {file: None for file in files if _FOCUS.search(read_source(job.ctx, file))}
    report.gaps += [
        Failure(f"A `.only` in {f} keeps its other tests from running.") for f in focused
    ]
    report.outcomes.update((test, "not_run") for test in skipped if file_of(test) in focused)
