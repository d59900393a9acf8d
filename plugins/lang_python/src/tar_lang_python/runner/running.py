"""pytest where the project has it, and otherwise unittest."""

import json
import os
import re
import shlex
import time
from dataclasses import replace
from pathlib import Path
from posixpath import basename

from tar_toolkit.runners import (
    Exit,
    Job,
    SuiteReport,
    Uncovered,
    read_events,
    read_source,
    run_command,
    within,
)
from tarloop import CannotCheck

from ..toolchain import Python, find_python
from . import recordings
from .bytecode import BytecodeCache
from .import_path import with_sources
from .inside.tarloop_tr import options
from .inside.tarloop_tr.stuck import SIGNAL
from .invocations import PytestCall
from .setting_up import USAGE, check_set_up, refused_option
from .suites import FOR_PYTEST, PythonSuite, has_test_case

INSIDE = Path(__file__).parent / "inside"
# The project's folder stays off the module path until the bytecode cache has been checked.
_LAUNCH = (
    "import sys; sys.path.append(sys.argv[1]); first = [p for p in sys.path[:1] if not p];"
    " del sys.path[:len(first)]; from tarloop_tr.launch import main; main(bool(first))"
)
_GRACE_S = 0.5
"""The time that a run gets, after its deadline, to say where it was."""
_FEW_TESTS = 60
_TESTS_IN_FILE = 25
_MAX_VARIABLE = 30_000
"""Past this, sources are told from their other versions only by their time."""
_SIGNALLED = 128
_NO_TESTS = 5
_NOT_COLLECTED = re.compile(r"^ERROR: not found: (.*)", re.M)


def with_reporters(job: Job, python: Python) -> Python:
    """The environment in which all Python tests run."""
    env = python.env | job.ctx.service(BytecodeCache).variables()
    env |= _options(job) | recordings.variables(job, python)
    return replace(python, env=env, folders=(INSIDE, *python.folders))


def _options(job: Job) -> dict[str, str]:
    files = [selector for selector in job.select if "::" not in selector]
    tests = len(job.select) + _TESTS_IN_FILE * len(files)
    is_short = 0 < tests <= _FEW_TESTS and all(file.endswith(".py") for file in files)
    replaced = [str(job.ctx.workspace / path) for path in job.replaced if path.endswith(".py")]
    found = {
        options.FAIL_FAST: "1" * job.fail_fast,
        options.VERBOSE: "1" * job.is_verbose,
        options.IS_PART: "1" * bool(job.select or job.replaced),
        options.IS_SHORT: "1" * is_short,
        options.REPLACED: "\n".join(replaced)[:_MAX_VARIABLE],
    }
    return {name: value for name, value in found.items() if value}


async def run(job: Job, suite: PythonSuite) -> SuiteReport:
    """Run the suite as its project does. Raises CannotCheck if it cannot be run."""
    python = await find_python(job.ctx, suite.project)
    if suite.command:
        report = await run_command(job, suite.command)
    else:
        python = _with_variables(suite, with_sources(job, python))
        calls = suite.declared.pytest or [PytestCall()]
        if job.select:
            calls = list(dict.fromkeys(PytestCall(call.options) for call in calls))
        report = await _run_call(job, suite, python, calls[0])
        for call in calls[1:]:
            report.add(await _run_call(job.step(), suite, python, call))
    if not job.select:
        report.uncovered += (Uncovered("step", suite.name, s) for s in suite.declared.left_out)
    check_set_up(suite, python, report)
    return report


def _with_variables(suite: PythonSuite, python: Python) -> Python:
    """With the variables that the project's own recipe sets for pytest."""
    given = suite.declared.variables if suite.declared.pytest else {}
    folders = (str(suite.root / f) for f in given.get("PYTHONPATH", "").split(os.pathsep) if f)
    path = os.pathsep.join(filter(None, [*folders, python.env.get("PYTHONPATH")]))
    return replace(python, env=given | python.env | ({"PYTHONPATH": path} if path else {}))


async def _run_call(job: Job, suite: PythonSuite, python: Python, call: PytestCall) -> SuiteReport:
    """Start pytest, or else unittest, in a new process."""
    root = job.ctx.workspace
    pytest = ["-p", "tarloop_tr.for_pytest", "-q", "--tb=no", "--color=no"]
    pytest += [
        f"--override-ini=cache_dir={job.folder / 'cache'}",
        "--continue-on-collection-errors",
        *(f"--ignore={root / n}" for n in job.suite.nested),
    ]
    if suite.pytest is None and (others := _unittest_names(job)):
        pytest.append(f"--override-ini=python_files=test_*.py *_test.py {shlex.join(others)}")
    files = _unittest_files(job)
    (job.folder / "unittest.json").write_text(json.dumps(files))
    runner = "unittest" if suite.unittest else "pytest"
    launch = [str(python.executable), "-c", _LAUNCH, str(INSIDE), runner, str(job.deadline)]
    argv = [*launch, *pytest, *call.options, *call.paths, *_pytest_paths(job)]
    ending = await job.run(argv, with_reporters(job, python), grace_s=_GRACE_S)
    if refused := refused_option(ending):
        if set(call.options).isdisjoint(refused.split()):
            raise CannotCheck(
                f"pytest lacks a plugin that the project's settings need ({refused}). Install the"
                f" project's test dependencies into {python.description}."
            )
        # The recipe is for an environment with more plugins than the project's own has.
        report = await _run_call(job.step(), suite, python, PytestCall(paths=call.paths))
        report.uncovered.append(
            Uncovered("step", suite.name, shlex.join(["pytest", *call.options]))
        )
        return report
    report = read_events(job.lines("events.jsonl"), SuiteReport("Python", python.description))
    if ending.exit_code and ending.exit_code > _SIGNALLED:
        ending = replace(ending, exit_code=_SIGNALLED - ending.exit_code)
    if time.monotonic() >= job.deadline and (report.stuck or ending.exit_code == -SIGNAL):
        ending = replace(ending, timed_out=True)
    if report.runner == "unittest":
        _require_no_pytest(job, python, files)
    elif (
        ending.exit_code == USAGE
        and (lost := _NOT_COLLECTED.search(ending.output))
        and not report.failures
    ):
        path = lost[1].removeprefix(f"{root}/")
        raise CannotCheck(f"Nothing ran: pytest finds no tests in {path}.")
    elif ending.exit_code == _NO_TESTS and set(report.outcomes.values()) <= {"skipped"}:
        ending = Exit(0)
    return report.settle(ending)


def _pytest_paths(job: Job) -> list[str]:
    """The selected paths, as pytest can take them.

    It reads a `[` as the start of a test's parameters. So paths are relative, and end at the last
    folder without one. Our plugin then leaves out the tests that were not selected.
    """
    paths = [f"./{os.path.relpath(path, job.suite.root)}" for path in job.paths]
    usable = [path.partition("[")[0].rpartition("/")[0] if "[" in path else path for path in paths]
    return list(dict.fromkeys(usable))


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
