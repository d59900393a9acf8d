"""pytest where the project has it, and otherwise unittest."""

import re
import shlex
from posixpath import basename

from tar_toolkit.toolchains import Python, Toolchains
from tarloop import CannotCheck

from .events import read_events
from .import_path import with_sources
from .jobs import Job
from .parents import Parents
from .records import Exit, Report
from .sources import read_source
from .suites import FOR_PYTEST, has_test_case, within

_NO_TESTS = 5
_USAGE = 4
_NOT_COLLECTED = re.compile(r"^ERROR: not found: (.*)", re.M)


async def run(job: Job, parents: Parents) -> Report:
    python = with_sources(job, await job.ctx.service(Toolchains).python(job.suite.project))
    root = job.ctx.workspace
    pytest = ["-p", "tarloop_tr.for_pytest", "-q", "--tb=no", "--color=no"]
    pytest += [
        "--continue-on-collection-errors",
        *(f"--ignore={root / n}" for n in job.suite.nested),
    ]
    if job.suite.pytest is None and (others := _unittest_names(job)):
        pytest.append(f"--override-ini=python_files=test_*.py *_test.py {shlex.join(others)}")
    files = _unittest_files(job)
    arguments = {
        "pytest": [*pytest, *map(str, job.paths)],
        "unittest": [str(root / f) for f in files],
    }
    ending = await parents.run(job, python, arguments)
    report = read_events(job.lines("events.jsonl"), Report("Python", python.description))
    if report.runner == "unittest":
        _require_no_pytest(job, python, files)
    elif (
        ending.exit_code == _USAGE
        and (lost := _NOT_COLLECTED.search(ending.output))
        and not report.failures
    ):
        path = lost[1].removeprefix(f"{root}/")
        raise CannotCheck(f"Nothing ran: pytest finds no tests in {path}.")
    elif ending.exit_code == _NO_TESTS and set(report.outcomes.values()) <= {"skipped"}:
        ending = Exit(0)
    return report.settle(ending)


def _unittest_names(job: Job) -> list[str]:
    """Names such as tests.py, which unittest finds and pytest by default does not."""
    return sorted(
        {
            "/".join(path.split("/")[-2:]) if name == "__init__.py" else name
            for path in job.suite.files
            if not ((name := basename(path)).startswith("test_") or name.endswith("_test.py"))
            and has_test_case(job.ctx, path)
        }
    )


def _unittest_files(job: Job) -> list[str]:
    chosen = {selector.partition("::")[0] for selector in job.select}
    named = {path for path in chosen if path.endswith(".py")}
    folders = chosen - named if chosen else {"."}
    return sorted(named | {f for folder in folders for f in job.suite.files if within(f, folder)})


def _require_no_pytest(job: Job, python: Python, files: list[str]) -> None:
    """unittest would pass over tests that are written for pytest without a word."""
    for path in files:
        if FOR_PYTEST.search(read_source(job.ctx, path)):
            install = python.install_command("pytest")
            raise CannotCheck(
                f"{path} needs pytest, which {python.description} lacks. Run: {install}"
            )
