"""vitest, jest, mocha and node:test."""

import json
import re
from dataclasses import replace
from pathlib import Path

from tar_toolkit.runners import (
    Failure,
    Job,
    SuiteReport,
    Uncovered,
    file_of,
    read_events,
    read_source,
    within,
)
from tarloop import CannotCheck

from ..toolchain import Node, find_node
from .arguments import ARGUMENTS, INSIDE, for_node_test, own_arguments
from .scripts import BUILT, NodeScript, Step
from .shell import Verbatim, for_shell

_FOCUS = re.compile(
    r"""^[^/\n]{0,200}?(\w\.only[(.`]|\[["']only["']\]|\bf(it|describe)[(.]|\bonly: ?true)""", re.M
)
_LOADS_TYPES = re.compile(r"tsx|ts-node|strip-types|\.ts\b")
_IMPORTS_BUILT = rf"""\.\.?(/\.\.)*(/{BUILT}|/?["'])"""
_OTHER_RUNNER = "In tarloop.toml under [tr], set a `command` that writes JUnit XML to {junit}"


async def run(job: Job, script: NodeScript) -> SuiteReport:
    node = await find_node(job.ctx, job.suite.project)
    node = replace(node, folders=(INSIDE, *node.folders))
    steps = script.steps or [Step(_guess(job, script))]
    if job.select and len(steps) > 1:
        steps = _steps_for(job, steps)
    build = script.build if script.build and _runs_built_files(job, script, steps) else []
    sources = [file for file in _selected(job) if file.endswith("ts")]
    if sources and build and _needs_javascript(steps):
        raise CannotCheck(f"{sources[0]} runs only once built. Select the built file, or run all.")
    report = await _run_step(job, node, steps[0], build)
    for step in steps[1:]:
        report.add(await _run_step(job.step(), node, step, []))
    files = {file_of(test).removeprefix(f"{job.suite.name}/") for test in report.outcomes}
    done = {*build, *(f"node {start}{file}" for file in files for start in ("", "./"))}
    for line, may_test in script.others.items():
        if not job.select and line not in done:
            report.uncovered.append(Uncovered("step", job.suite.name, line))
            if may_test:
                told = f"Not run, of the test script: {line[:100]}. {_OTHER_RUNNER}."
                report.gaps.append(Failure(told))
    return report


def _selected(job: Job) -> list[str]:
    paths = dict.fromkeys(map(file_of, job.select))
    return [file for file in job.suite.files if any(within(file, path) for path in paths)]


def _words(steps: list[Step]) -> str:
    return " ".join(word for step in steps for word in (*step.node_options, *step.arguments))


def _needs_javascript(steps: list[Step]) -> bool:
    return steps[0].runner == "node:test" and not _LOADS_TYPES.search(_words(steps))


def _runs_built_files(job: Job, script: NodeScript, steps: list[Step]) -> bool:
    """Whether the tests would miss an edit until the project is built again."""
    files = job.suite.files
    if script.finds_built or re.search(rf"""(^|[ /="']){BUILT}""", _words(steps)):
        return True
    if _needs_javascript(steps) and all(file.endswith("ts") for file in files):
        return True
    itself = rf"""|{re.escape(script.name)}["'/]""" if script.name else ""
    imports = re.compile(rf"""["']({_IMPORTS_BUILT}{itself})""")
    return any(imports.search(read_source(job.ctx, file)) for file in files)


def _steps_for(job: Job, steps: list[Step]) -> list[Step]:
    """One step for each way to run the selection. node:test would run any file that it is given."""
    for_node = {"node:test" in read_source(job.ctx, file) for file in _selected(job)}
    able = [step for step in steps if (step.runner == "node:test") in for_node] or steps[:1]
    return list({repr(replace(s, arguments=own_arguments(job, s))): s for s in able}.values())


async def _run_step(job: Job, node: Node, step: Step, build: list[str]) -> SuiteReport:
    report = SuiteReport(step.runner, node.description)
    if step.runner == "node:test":
        arguments = await _for_node_test(job, node, step)
    else:
        program, version = _program(node, step.runner)
        report.runner = f"{step.runner} {version}"
        arguments = [Verbatim(program), *ARGUMENTS[step.runner](job, step)]
    # It is all one command, since what a command writes is thrown away when it ends.
    before = " && ".join([*build, *step.setup, "exec"])
    argv = for_shell([before, Verbatim(node.executable), *step.node_options, *arguments])
    ending = await job.run(argv, node)
    if build and ending.missing_program:
        raise CannotCheck(f"The build before the tests could not start: {ending.output[-300:]}")
    read_events(job.lines("events.jsonl"), report)
    ending = report.keep(job.select, ending)
    if step.runner != "mocha":
        _find_focused(job, report, silent="--test-only" in step.arguments)
    return report.settle(ending)


async def _for_node_test(job: Job, node: Node, step: Step) -> list[str]:
    files, selected = [], _selected(job)
    for path in dict.fromkeys(map(file_of, job.select)):
        files += [file for file in selected if within(file, path)] or [path]
    paths, patterns = (for_node_test(job, step, files, globs) for globs in (False, True))
    if paths == patterns:
        return paths
    told = await job.run([str(node.executable), "--version"], node)
    return paths if re.match(r"v(1\d|20)\.", told.output) else patterns


def _guess(job: Job, script: NodeScript) -> str:
    """The runner that the tests import."""
    if script.invalid:
        raise CannotCheck(f"package.json cannot be read: {script.invalid}.")
    for path in job.suite.files[:50]:
        if found := re.search(r"""["'](vitest|node:test|@jest)["'/]""", read_source(job.ctx, path)):
            return found[1].lstrip("@")
    uses = f"runs `{' && '.join(script.others)[:100]}`" if script.others else "names no test runner"
    raise CannotCheck(
        f"The project {uses}; tr reads vitest, jest, mocha and node:test. {_OTHER_RUNNER}, or"
        " leave node out of `languages`."
    )


def _program(node: Node, runner: str) -> tuple[Path, str]:
    try:
        if package := node.package(runner):
            told = json.loads((package / "package.json").read_bytes())
            program = told["bin"] if isinstance(told["bin"], str) else told["bin"][runner]
            return package / program, str(told["version"])[:20]
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        pass
    raise CannotCheck(f"{runner} is not installed. Run: {node.install_command(runner)}")


def _find_focused(job: Job, report: SuiteReport, silent: bool) -> None:
    """Runners call a test skipped, or are `silent` on it, if a `.only` in its file left it out."""
    skipped = [test for test, outcome in report.outcomes.items() if outcome == "skipped"]
    files = dict.fromkeys(map(file_of, report.outcomes if silent else skipped))
    focused = {file: None for file in files if _FOCUS.search(read_source(job.ctx, file))}
    report.gaps += [
        Failure(f"A `.only` in {f} keeps its other tests from running.") for f in focused
    ]
    report.outcomes.update((test, "not_run") for test in skipped if file_of(test) in focused)
