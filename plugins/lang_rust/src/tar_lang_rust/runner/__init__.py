"""Runs Rust's tests with `cargo test`: those in sources, in `tests/` and in documentation."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from tar_toolkit.languages import Language
from tar_toolkit.runners import ChangeRules, Job, Recording, Runner, Suite, SuiteReport, is_sample
from tar_toolkit.toolchains import Project, Toolchain
from tarloop import Context

from ..toolchain import find_rust
from .attempts import attempt
from .layout import Layouts
from .selection import commands_for


class RustRunner(Runner):
    # Documentation holds tests, and macros read it.
    change_rules = ChangeRules(
        directives=re.compile(rb"^/(//|/!|\*\*|\*!)"), inline_test=re.compile(r"#\[\S*test|```")
    )
    defines_test = re.compile(r"^#\[test\]", re.M)

    def __init__(self, ctx: Context, language: Language) -> None:
        super().__init__(ctx, language)
        self._layouts = Layouts()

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
        if job.watch:
            from .watching import WatchedRun

            report, recording = await WatchedRun(job, job.watch, rust, self._layouts).run()
            report.recording = recording
            return report
        commands = await commands_for(job, rust, self._layouts)
        return (await attempt(job, rust, commands, forgives_lints=bool(job.replaced))).report

    async def read_recording(self, job: Job, report: SuiteReport) -> Recording | None:
        return report.recording if job.suite.language == self.language.name else None

    def observe(self, job: Job, toolchain: Toolchain) -> Toolchain:
        """A project's own command would take the builds in `target` for those of replaced files.

        Under a wrapper, even one that does nothing, Cargo builds the workspace's crates apart.
        """
        if not job.replaced:
            return toolchain
        return replace(toolchain, env=toolchain.env | {"RUSTC_WORKSPACE_WRAPPER": "env"})
