"""Rust's checkers: `cargo check` for compiling and types, and Clippy for lint."""

import os
from collections.abc import AsyncIterator, Sequence, Set
from contextlib import asynccontextmanager
from pathlib import Path

from tar_toolkit.checking import APART, Checkers, KnownChecker, Target
from tar_toolkit.diagnostics import Check, Report, Uncovered
from tar_toolkit.languages import is_test_file
from tar_toolkit.runners import is_sample
from tar_toolkit.sandbox import Layer
from tar_toolkit.toolchains import Toolchain
from tarloop import CannotCheck, Context

from .cargo import cannot_build, run_cargo, take_turn
from .known_checkers import KNOWN
from .messages import JSON, Problem, compiled_files, problems
from .toolchain import Rust, find_rust
from .workspaces import all_members

# The library alone comes first, since with the tests it could use what only they depend on.
# Benchmarks are left out, as by `cargo test`: many need a nightly compiler.
_TARGETS = ((), ("--tests", "--examples"))
_NO_STD_UNDER_TEST = "E0152"
"""A program with its own panic handler cannot be built as a test, which brings a second one."""
_NOT_BUILT = "not part of a build with the default features; is its `mod` line missing?"


class RustCheckers(Checkers):
    project_files = ("Cargo.toml",)
    settings_endings = ("Cargo.toml", "Cargo.lock", "clippy.toml", ".cargo/config.toml")
    known = KNOWN

    async def check_project(self, target: Target, checks: Sequence[Check]) -> Report:
        report = Report()
        for check in checks if target.files else ():
            if check == "security":
                report.add(target.gap(check, "none", "Rust has no security checker.", absent=True))
            else:
                checker = "clippy" if check == "lint" else "cargo check"
                try:
                    report.add(await _check(target, check, checker))
                except CannotCheck as error:
                    report.add(_not_checked(target, check, checker, error))
        return report

    @asynccontextmanager
    async def command(
        self, ctx: Context, toolchain: Toolchain, layer: Layer, program: Path, words: Sequence[str]
    ) -> AsyncIterator[tuple[list[str], Toolchain]]:
        assert isinstance(toolchain, Rust)
        async with take_turn(ctx, toolchain, layer, "check", {}) as turn:
            yield turn.command(words), turn.rust

    def runs_itself(self, ctx: Context, checker: KnownChecker) -> bool:
        return checker.name == "clippy"

    def advises(self, chosen: Set[Check]) -> Sequence[Check]:
        return ()


def _not_checked(target: Target, check: Check, checker: str, error: CannotCheck) -> Report:
    """A crate such as `fuzz`, which needs a set-up of its own, matters only once it is changed."""
    if not is_sample(target.project.name):
        return target.gap(check, checker, error)
    reason = str(error).partition("\n")[0]
    return Report(uncovered=[Uncovered(path, check, reason) for path in target.files])


async def _check(target: Target, check: Check, checker: str) -> Report:
    if not (target.project.root / "Cargo.toml").is_file():
        reason = "in no crate; run: cargo init"
        return Report(uncovered=[Uncovered(path, check, reason) for path in target.files])
    rust = await find_rust(target.scope.ctx, target.project)
    command = "clippy" if check == "lint" else "check"
    if check == "lint" and (await run_cargo(target.scope.ctx, rust, [command, "-V"])).returncode:
        return target.gap(check, checker, f"Run: {rust.install_command(command)}", absent=True)
    found, compiled, stopped = await _build(target, rust, command)
    report = Report()
    for one in found:
        source = target.source(one.path)
        # An error stands in the way of every file, but a warning concerns only its own.
        is_lint = not one.is_error or one.code.startswith("clippy::")
        if is_lint == (check == "lint") and (
            not is_lint or _path(target, one.path) in target.files
        ):
            report.diagnostics.append(
                source.diagnostic(
                    one.line,
                    one.column,
                    "error" if one.is_error else "warning",
                    check,
                    one.code,
                    one.message,
                )
            )
    covered = {_path(target, path) for path in (*compiled, *(one.path for one in found))}
    for path in target.files:
        if path not in covered:
            is_apart = not stopped and is_test_file(path) and path not in target.scope.named
            reason = "not reached, because of errors" if stopped else _NOT_BUILT
            report.uncovered.append(Uncovered(path, check, APART if is_apart else reason))
    count = len(covered.intersection(target.files))
    report.checks.append(target.coverage(check, checker, rust.description, count))
    return report


async def _build(target: Target, rust: Rust, command: str) -> tuple[list[Problem], set[str], bool]:
    """The problems, the files that compiled, and whether errors stopped a part of the build."""
    output, stopped = "", False
    keep_going = ["--keep-going"] if rust.is_at_least(1, 74) else []
    for targets in _TARGETS:
        arguments = [command, JSON, *keep_going, *all_members(rust.root), *targets]
        done = await run_cargo(target.scope.ctx, rust, arguments)
        is_explained = any(one.is_error for one in problems(done.stdout))
        if done.timed_out:
            raise CannotCheck(f"cargo {command} timed out. What it has built so far is kept.")
        if done.cut or (done.returncode and not is_explained):
            raise cannot_build(target.scope.ctx, rust, command, done.output)
        errors = {one.code for one in problems(done.stdout) if one.is_error}
        if targets and not stopped and errors == {_NO_STD_UNDER_TEST}:
            break
        output, stopped = output + done.stdout, stopped or bool(done.returncode)
    return problems(output), compiled_files(output), stopped


def _path(target: Target, path: str) -> str:
    return os.path.normpath(os.path.join(target.project.name, path))


CHECKERS = RustCheckers()
