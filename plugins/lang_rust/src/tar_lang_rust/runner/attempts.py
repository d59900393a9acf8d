"""Builds one version of a project and runs its tests."""

import os
import time
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from tar_toolkit.files import replace_file
from tar_toolkit.runners import Exit, Failure, Job, SuiteReport, shorten
from tarloop import CannotCheck

from ..cargo import Turn, cannot_build, take_turn
from ..messages import JSON, Artifact, artifacts, has_built, problems, without_json
from ..toolchain import Rust
from .results import Ran, add_results

_LENIENT_COMPILER = b'#!/bin/sh\nexec "$@" --cap-lints=warn\n'
_BUILD_FAILURES = ("error: could not compile", "error: failed to run custom build command")


@dataclass
class Attempt:
    """What came of it."""

    report: SuiteReport
    seen_at: Path
    """The workspace's root in the paths of `built`."""
    has_built: bool = True
    ran: tuple[Ran, ...] = ()
    built: tuple[tuple[Artifact, set[str]], ...] = ()
    """If the job has a watch: each artifact, with the workspace's files that went into it."""
    waited_s: float = 0
    """For the build folder. That time is not the tests' own, and does not count against them."""


async def attempt(
    job: Job, rust: Rust, commands: list[list[str]], forgives_lints: bool = False
) -> Attempt:
    """Run `cargo test` on the job's layer, with each list of arguments.

    Args:
        forgives_lints: If only denied lints stop the build, build without them.

    Raises:
        CannotCheck: Cargo failed, though the project's own code has no error.
    """
    layer, asked = await job.layer(), time.monotonic()
    async with take_turn(job.ctx, rust, layer, "test", job.replaced) as turn:
        waited = time.monotonic() - asked
        job = replace(job, deadline=job.deadline + waited)
        done = await _test(job, turn, commands, forgives_lints, job.fail_fast)
    job.written.difference_update(turn.touched)
    done.waited_s = waited
    return done


async def _test(
    job: Job, turn: Turn, commands: list[list[str]], forgives_lints: bool, fail_fast: bool
) -> Attempt:
    done = Attempt(SuiteReport("cargo test", turn.rust.description), turn.workspace)
    report, ending = done.report, Exit(0)
    for arguments in commands:
        options = ["test", JSON, *([] if fail_fast else ["--no-fail-fast"]), *arguments]
        last = await _cargo(job, turn, options)
        errors = [one for one in problems(last.stdout) if one.is_error]
        if forgives_lints and errors and all(one.is_lint for one in errors):
            turn = _lenient(turn)
            last = await _cargo(job, turn, options)
        output = last.stdout
        ending = last if last.exit_code or last.timed_out or not ending.exit_code else ending
        if not has_built(output):
            done.has_built = False
            _add_build_errors(job, turn.rust, report, last)
            break
        done.ran += tuple(add_results(job, report, output, turn.workspace))
        if job.watch:
            place = (await job.layer()).copy_root or turn.workspace
            done.built += tuple((one, _inputs(job, one, place)) for one in artifacts(output))
        if last.timed_out or (fail_fast and last.exit_code):
            break
    report.ended, had_failures = not ending.timed_out, bool(report.failures)
    code = 1 if ending.exit_code and had_failures else ending.exit_code
    ending = replace(ending, exit_code=code, output=without_json(ending.stdout)[-4000:])
    if done.has_built:
        ending = report.keep(job.select, ending)
    if fail_fast and had_failures and not report.failures:  # It stopped for a test not selected.
        return await _test(job, turn, commands, forgives_lints, fail_fast=False)
    report.settle(ending)
    return done


def _inputs(job: Job, artifact: Artifact, place: Path) -> set[str]:
    """The workspace's files that went into it. A link stands for what it leads to as well."""
    root = job.ctx.workspace
    named = {os.path.relpath(place / job.suite.name / path, place) for path in artifact.inputs()}
    real = {os.path.relpath(os.path.realpath(root / path), root) for path in named}
    return {path for path in named | real if not path.startswith("../")}


async def _cargo(job: Job, turn: Turn, arguments: list[str]) -> Exit:
    ending = await job.run(turn.command(arguments, merge_streams=True), turn.rust, keep_stdout=True)
    if ending.cut:
        raise CannotCheck("cargo test printed more than tr reads. Select fewer tests.")
    return ending


def _lenient(turn: Turn) -> Turn:
    """Cargo keeps what a wrapper built apart from the rest, and leaves dependencies as they are."""
    wrapper = Path(turn.rust.env["CARGO_TARGET_DIR"]).with_suffix(".sh")
    try:
        replace_file(wrapper, _LENIENT_COMPILER)
        wrapper.chmod(0o700)
    except OSError as error:
        raise CannotCheck(f"Cannot write {wrapper}: {error.strerror}.") from error
    env = turn.rust.env | {"RUSTC_WORKSPACE_WRAPPER": str(wrapper)}
    return replace(turn, rust=replace(turn.rust, env=env))


def _add_build_errors(job: Job, rust: Rust, report: SuiteReport, ending: Exit) -> None:
    output = ending.stdout
    errors = [one for one in problems(output) if one.is_error]
    for one in errors:
        path = str(PurePosixPath(job.suite.name, one.path))
        message = f"[{one.code}] {one.message}" if one.code else one.message
        report.record(path, "error", Failure(message, ((path, one.line),), phase="build"))
    if errors or ending.timed_out:
        return
    if not job.replaced or not any(words in output for words in _BUILD_FAILURES):
        raise cannot_build(job.ctx, rust, "test", output)
    failure = Failure("It does not build.", output=shorten(without_json(output)), phase="build")
    report.record(min(job.replaced), "error", failure)
