"""Runs Python's tests: pytest, unittest, and what is built on them."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from tar_toolkit.runners import Job, Recording, Runner, Suite, SuiteReport
from tar_toolkit.toolchains import Project, Toolchain
from tarloop import in_thread

from ..toolchain import Python
from . import recordings, running, suites
from .bytecode import BytecodeCache
from .changes import CHANGES
from .import_path import with_sources
from .skipping import SKIPS


class PythonRunner(Runner):
    change_rules = CHANGES
    skip_rules = SKIPS
    defines_test = re.compile(r"^[ \t]*(async )?def test", re.M)
    takes_any_file = True  # pytest's plugins collect files of any kind.

    async def find_suites(self, projects: list[Project], files: Collection[str]) -> Sequence[Suite]:
        return await suites.find_suites(self, projects, files)

    def is_test_file(self, path: str) -> bool:
        return "test" in path and suites.is_test_file(self.ctx, path)

    async def run(self, job: Job) -> SuiteReport:
        assert isinstance(job.suite, suites.PythonSuite)
        return await running.run(job, job.suite)

    def observe(self, job: Job, toolchain: Toolchain) -> Toolchain:
        assert isinstance(toolchain, Python)
        python = running.with_reporters(job, with_sources(job, toolchain))
        path = os.pathsep.join(filter(None, [str(running.INSIDE), python.env.get("PYTHONPATH")]))
        hooks = {"PYTHONPATH": path, "PYTEST_PLUGINS": "tarloop_tr.for_pytest"}
        return replace(python, env=python.env | hooks)

    async def read_recording(self, job: Job, report: SuiteReport) -> Recording | None:
        return await in_thread(lambda: recordings.read(job, report))

    def label(self, path: str) -> str | None:
        label = path.replace("/", ".").removesuffix(".py").removesuffix(".__init__")
        return label if re.match(r"\w", label) else None

    def recover(self, report: SuiteReport) -> bool:
        return self.ctx.service(BytecodeCache).recover(report)
