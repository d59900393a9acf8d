"""Runs a package's test script, with our reporters in vitest, jest, mocha and node:test."""

import json
import re
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from tar_toolkit.runners import (
    Failure,
    Job,
    SuiteReport,
    file_of,
    read_events,
    read_source,
    within,
)
from tar_toolkit.toolchains import upward
from tarloop import CannotCheck

from ..toolchain import Node, find_node
from .arguments import ARGUMENTS, can_bail, for_node_test, own_arguments
from .as_written import manifest, run_other, run_tests
from .focus import find_focused
from .observing import for_scripts
from .recording import OPTION_VARIABLE, with_recorder
from .scripts import BUILT, NodeScript, Other, Step
from .shell import Verbatim, for_shell
from .short_runs import is_short, note_early_end, only_tests, without_coverage

_IMPORTS_OTHER_RUNNER = re.compile(r"""["'](ava|tape?|uvu)["']""")
_LOADS_TYPES = re.compile(r"tsx|ts-node|strip-types|\.ts\b")
_IMPORTS_BUILT = rf"""\.\.?(/\.\.)*(/{BUILT}|/?["'])"""


async def run(job: Job, script: NodeScript) -> SuiteReport:
    """Run every step of the script or, for a selection, those that it needs."""
    node = await find_node(job.ctx, job.suite.project)
    node = for_scripts(job, replace(node, env=node.env | script.variables))
    commands = script.commands
    if _uses_plug_n_play(job) and script.is_written:  # Only Yarn can find its programs then.
        commands = [Other(f"yarn run {script.variables['npm_lifecycle_event']}", "test")]
    elif node.setup and any(s.runner != "node:test" for s in script.steps):
        raise CannotCheck(f"The project's packages are not installed. Run: {node.setup}")
    elif not (script.is_written or script.steps) and (guess := _guess(job, script)):
        commands = [*commands, guess]
    script = replace(script, commands=commands)
    needs_build = bool(script.others("test")) or _runs_built_files(job, script, script.steps)
    report = SuiteReport("", node.description, ended=True)
    if job.select:
        commands = _for_selection(job, script, needs_build)
    elif job.replaced:
        commands = only_tests(script, needs_build)
    if job.replaced and needs_build:  # An incremental build takes only newer files for changed.
        await job.run(["touch", "-c", *(job.ctx.workspace / path for path in job.replaced)], node)
    for command in commands:
        is_build = needs_build and isinstance(command, Other) and command.kind == "build"
        report.add(done := await _run_command(job.step(), node, command, is_build))
        if done.timed_out or (is_build and (done.failures or done.gaps)):
            break  # The tests would run on an older build.
        if job.fail_fast and done.failures:
            break
    is_missing = len(report.uncovered) > len(script.others("online"))
    if not (script.steps or script.others("test") or is_missing):
        _count_as_one_test(job, report)
    report.runner = report.runner or "The test script"
    return report


async def _run_command(job: Job, node: Node, command: Step | Other, is_needed: bool) -> SuiteReport:
    try:
        if isinstance(command, Step):
            return await _run_step(job, node, command)
        if command.kind == "test":
            return await run_tests(job, node, command)
        return await run_other(job, node, command, is_needed)
    except CannotCheck as reason:  # The other steps may still have something to say.
        return SuiteReport("", gaps=[Failure(str(reason))])


def _count_as_one_test(job: Job, report: SuiteReport) -> None:
    """For a script that only checks, as that of a package of types does."""
    test, failure = f"{manifest(job)}::test script", report.failures.pop(manifest(job), None)
    report.outcomes.clear()
    report.record(test, "failed" if failure else "not_run" if report.gaps else "passed", failure)
    report.exit_code_only.append(test)
    report.files_unknown = True


def _uses_plug_n_play(job: Job) -> bool:
    return any((f / ".pnp.cjs").exists() for f in upward(job.suite.root, job.ctx.workspace))


def _for_selection(job: Job, script: NodeScript, needs_build: bool) -> list[Step | Other]:
    """The steps that can run the selected tests, after the builds that those need."""
    steps, as_written = script.steps, script.others("test")
    if not (steps or as_written):
        return script.commands
    texts = [read_source(job.ctx, file) for file in _selected(job)]
    names_script = any(file_of(selector) == manifest(job) for selector in job.select)
    if as_written and (names_script or any(map(_IMPORTS_OTHER_RUNNER.search, texts))):
        steps = steps if len(texts) > 1 else []
    elif steps:
        as_written = []
    sources = [file for file in _selected(job) if file.endswith("ts")]
    if sources and steps and needs_build and script.others("build") and _needs_javascript(steps):
        raise CannotCheck(f"{sources[0]} runs only once built. Select the built file, or run all.")
    before = takewhile(lambda c: isinstance(c, Other) and c.kind != "test", script.commands)
    prepares = [c for c in before if isinstance(c, Other) and c.kind != "check"]
    if not (needs_build and any(c.kind == "build" for c in prepares)):
        prepares = []
    return [*prepares, *_steps_for(job, steps), *as_written]


def _selected(job: Job) -> list[str]:
    paths = dict.fromkeys(map(file_of, job.select))
    return [file for file in job.suite.files if any(within(file, path) for path in paths)]


def _words(steps: list[Step]) -> str:
    return " ".join(word for step in steps for word in (*step.node_options, *step.arguments))


def _needs_javascript(steps: list[Step]) -> bool:
    return bool(steps) and steps[0].runner == "node:test" and not _LOADS_TYPES.search(_words(steps))


def _runs_built_files(job: Job, script: NodeScript, steps: list[Step]) -> bool:
    """Whether the tests would miss an edit until the project is built again."""
    files = job.suite.files
    if not script.others("build"):
        return False
    if (
        script.has_members
        or script.finds_built
        or re.search(rf"""(^|[ /="']){BUILT}""", _words(steps))
    ):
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


async def _run_step(job: Job, node: Node, step: Step) -> SuiteReport:
    report = SuiteReport(step.runner, node.description)
    step = without_coverage(job, step) if is_short(job) else step
    if step.runner == "node:test":
        arguments = await _for_node_test(job, node, step)
        if can_bail(job, step):  # It has no such option, so our reporter ends it.
            node = replace(node, env=node.env | {"TARLOOP_TR_BAIL": "1"})
    else:
        program, version = _program(node, step.runner)
        report.runner = f"{step.runner} {version}"
        arguments = [Verbatim(program), *ARGUMENTS[step.runner](job, step)]
    setup = step.setup
    if job.watch and any("NODE_OPTIONS" in line for line in setup):
        setup = [*setup, f'export NODE_OPTIONS="${OPTION_VARIABLE} $NODE_OPTIONS"']
    before = " && ".join([*setup, "exec"])
    start = [before, *step.wrapper, Verbatim(node.executable), *step.node_options]
    ending = await job.run(for_shell([*start, *arguments]), with_recorder(job, node))
    if step.wrapper and (missing := ending.missing_program):
        raise CannotCheck(f"The test script could not start: {missing}")
    read_events(job.lines("events.jsonl"), report)
    note_early_end(job, report)
    ending = report.keep(job.select, ending)
    if step.runner != "mocha":
        find_focused(job, report, silent="--test-only" in step.arguments)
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


def _guess(job: Job, script: NodeScript) -> Step | None:
    """The runner that the tests import. None if the script's checks are all that there is."""
    if script.invalid:
        raise CannotCheck(f"package.json cannot be read: {script.invalid}.")
    for path in job.suite.files[:50]:
        if found := re.search(r"""["'](vitest|node:test|@jest)["'/]""", read_source(job.ctx, path)):
            return Step(found[1].lstrip("@"))
    if script.others("check"):
        return None
    raise CannotCheck(
        "The project has no test script. Add one to package.json or, in tarloop.toml under [tr],"
        " set `command` or leave node out of `languages`."
    )


def _program(node: Node, runner: str) -> tuple[Path, str]:
    try:
        if package := node.package(runner):
            told = json.loads((package / "package.json").read_bytes())
            program = told["bin"] if isinstance(told["bin"], str) else told["bin"][runner]
            return package / program, str(told["version"])[:20]
    except OSError, ValueError, TypeError, KeyError, RecursionError:
        pass
    raise CannotCheck(f"{runner} is not installed. Run: {node.install_command(runner)}")
