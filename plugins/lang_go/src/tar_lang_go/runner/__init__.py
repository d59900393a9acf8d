"""Runs Go's tests."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from tar_toolkit.runners import ChangeRules, Job, Recording, Runner, Suite, SuiteReport, innermost
from tar_toolkit.toolchains import Project, Toolchain

from . import running
from .commands import NO_CACHE
from .skipping import SKIPS


class GoRunner(Runner):
    # The comment before `import "C"` is C.
    change_rules = ChangeRules(
        directives=re.compile(rb"^//(go:|export |line | ?\+build)|#\w|[;{}]")
    )
    skip_rules = SKIPS
    defines_test = re.compile(r"^[ \t]*func Test(?!Main)", re.M)

    async def find_suites(self, projects: list[Project], files: Collection[str]) -> Sequence[Suite]:
        suites = [Suite(project.name, project.root, project.language) for project in projects]
        self.assign_files(suites, files)
        suites = [suite for suite in suites if suite.files]
        for suite in suites:
            outer = innermost((other for other in suites if other is not suite), suite.name)
            suite.optional = bool(outer and not self._takes_in(outer, suite))
        return suites

    def _takes_in(self, outer: Suite, inner: Suite) -> bool:
        """`go test ./...` leaves out an inner module. A go.work or a Makefile may put it back."""
        folder = re.escape(str(inner.root.relative_to(outer.root)))
        named = re.compile(rf"(?<![\w/-])(\./)?{folder}(?![\w-])|-name .?go\.mod")
        files = ("go.work", f"{outer.name}/go.work", f"{outer.name}/Makefile")
        return any(named.search(re.sub(r"(#|//).*", "", self.read(file))) for file in files)

    def is_test_file(self, path: str) -> bool:
        return path.endswith("_test.go")

    async def run(self, job: Job) -> SuiteReport:
        return await running.run(job)

    async def read_recording(self, job: Job, report: SuiteReport) -> Recording | None:
        """None under a project's own command. Its build tags are not known, counters in GOFLAGS
        would get into all that it builds, and no package could be run again without them."""
        return report.recording if job.suite.language else None

    def observe(self, job: Job, toolchain: Toolchain) -> Toolchain:
        flags = f"{toolchain.env.get('GOFLAGS', '')} {NO_CACHE}".strip()
        return replace(toolchain, env=toolchain.env | {"GOFLAGS": flags})
