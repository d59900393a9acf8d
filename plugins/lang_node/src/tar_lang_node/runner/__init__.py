"""Runs the tests of Node projects."""

import re
from collections.abc import Collection, Sequence

from tar_toolkit.runners import ChangeRules, Job, Recording, Runner, Suite, SuiteReport
from tar_toolkit.toolchains import Project, Toolchain

from . import recording, running, suites
from .observing import for_scripts, with_hook
from .skipping import SKIPS

_TEST_FILE = re.compile(r"[./_-](test|spec)\.\w+$|(^|/)(__tests__/|tests?/|test[-.])")


class NodeRunner(Runner):
    change_rules = ChangeRules(
        directives=re.compile(rb"@(ts-|jsx|vite|jest)|^///"),
        is_compiled=False,
        inline_test=re.compile(r"import\.meta\.vitest"),
    )
    skip_rules = SKIPS
    defines_test = re.compile(r"^[ \t]*(await )?(it|test|describe|t(ap)?\.test)[(.]", re.M)

    async def find_suites(self, projects: list[Project], files: Collection[str]) -> Sequence[Suite]:
        return suites.find_suites(self, projects, files)

    def is_test_file(self, path: str) -> bool:
        return bool(_TEST_FILE.search(path))

    async def run(self, job: Job) -> SuiteReport:
        assert isinstance(job.suite, suites.NodeSuite)
        return await running.run(job, job.suite.script)

    def observe(self, job: Job, toolchain: Toolchain) -> Toolchain:
        return with_hook(job, for_scripts(job, toolchain))

    async def read_recording(self, job: Job, report: SuiteReport) -> Recording | None:
        return await recording.read(job, report)
