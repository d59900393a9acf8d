"""Runs Rust's tests with `cargo test`: those in sources, in `tests/` and in documentation."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tar_toolkit.runners import ChangeRules, Failure, Job, Runner, Suite, SuiteReport, is_sample
from tar_toolkit.toolchains import Project, read_toml
from tarloop import CannotCheck

from ..cargo import cannot_build, cargo_command
from ..messages import JSON, has_built, problems, without_json
from ..toolchain import find_rust
from ..workspaces import all_members
from .results import add_results


class RustRunner(Runner):
    # Documentation holds tests, and macros read it.
    change_rules = ChangeRules(
        directives=re.compile(rb"^/(//|/!|\*\*|\*!)"), inline_test=re.compile(r"#\[\S*test|```")
    )
    defines_test = re.compile(r"^#\[test\]", re.M)

    def is_test_file(self, path: str) -> bool:
        return True  # Any source may hold tests.

    async def find_suites(self, projects: list[Project], files: Collection[str]) -> Sequence[Suite]:
        crates = [project for project in projects if (project.root / "Cargo.toml").is_file()]
        suites = [Suite(one.name, one.root, one.language) for one in crates]
        self.assign_files(suites, files)
        has_root = any(suite.name == "." for suite in suites)
        for suite in suites:  # A crate that the root's workspace leaves out is not its to test.
            suite.optional = suite.name != "." and (has_root or is_sample(suite.name))
        return suites

    async def run(self, job: Job) -> SuiteReport:
        rust = await find_rust(job.ctx, job.suite.project)
        arguments = ["test", JSON, "--no-fail-fast", *all_members(rust.root), *_narrowing(job)]
        layer = await job.layer()
        argv, rust = await cargo_command(job.ctx, rust, layer, arguments, merge_streams=True)
        ending = await job.run(argv, rust, keep_stdout=True)
        output, report = ending.stdout, SuiteReport("cargo test", rust.description)
        if ending.cut:
            raise CannotCheck("cargo test printed more than tr reads. Select fewer tests.")
        if has_built(output):
            add_results(job, report, output)
        elif errors := [one for one in problems(output) if one.is_error]:
            for one in errors:
                path = str(PurePosixPath(job.suite.name, one.path))
                message = f"[{one.code}] {one.message}" if one.code else one.message
                report.record(path, "error", Failure(message, ((path, one.line),), phase="build"))
        elif not ending.timed_out:
            raise cannot_build(job.ctx, rust, "test", output)
        report.ended = not ending.timed_out
        code = 1 if ending.exit_code and report.failures else ending.exit_code
        ending = replace(ending, exit_code=code, output=without_json(output)[-4000:])
        return report.settle(report.keep(job.select, ending) if has_built(output) else ending)


def _narrowing(job: Job) -> list[str]:
    """Cargo's arguments to run less than all, and yet all that is selected."""
    arguments = []
    if job.paths and all(_is_test_program(path) for path in job.paths):
        arguments += [f"--test={path.stem}" for path in job.paths]
    names = [selector.partition("::")[2] for selector in job.select]
    if names and all(re.fullmatch(r"[\w:]+", name) for name in names):
        arguments += ["--", *names]
    return arguments


def _is_test_program(path: Path) -> bool:
    """Whether Cargo builds a file as a test program of the same name."""
    manifest = read_toml(path.parent.parent / "Cargo.toml")
    is_automatic = "test" not in manifest and manifest.get("package", {}).get("autotests", True)
    return bool(manifest and is_automatic and path.parent.name == "tests" and path.suffix == ".rs")
