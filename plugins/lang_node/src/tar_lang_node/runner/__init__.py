"""Runs the tests of Node projects."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from tar_toolkit.runners import Job, Runner, Suite, SuiteReport
from tar_toolkit.toolchains import Project, Toolchain

from . import running, suites
from .observing import for_scripts, with_hook
from .skipping import SKIPS

_TEST_FILE = re.compile(r"[./_-](test|spec)\.\w+$|(^|/)(__tests__/|tests?/|test[-.])")
_SETTINGS = re.compile(r"\.config\.\w+$|\.json$")
# Such a file can reach code that it does not name.
_DYNAMIC = re.compile(
    r"\bexec\(|child_process|execa|worker_threads|import\.meta\.glob|readdir|Walk"
    r"""|\b(import|require)\s*\(\s*(`|\w|["'][^"'\n]*["']\s*\+)"""
)
_NAME = re.compile(r'"name"\s*:\s*"([^\s"]+)')
_INDEX = re.compile(r"""["'][./]+(index[.\w]*)?["']""")
_WORD = re.compile(r"\w+")
_PATH = re.compile(r"\S*[./:]\w\S*")


class NodeRunner(Runner):
    skip_rules = SKIPS
    defines_test = re.compile(r"^[ \t]*(await )?(it|test|describe|t(ap)?\.test)[(.]", re.M)
    settings_files = ("tsconfig*.json", "jsconfig*.json")

    async def find_suites(self, projects: list[Project], files: Collection[str]) -> Sequence[Suite]:
        return suites.find_suites(self, projects, files)

    def is_test_file(self, path: str) -> bool:
        return bool(_TEST_FILE.search(path))

    async def run(self, job: Job) -> SuiteReport:
        assert isinstance(job.suite, suites.NodeSuite)
        return await running.run(job, job.suite.script)

    def observe(self, job: Job, toolchain: Toolchain) -> Toolchain:
        return with_hook(job, for_scripts(job, toolchain))

    def names_of(self, path: str) -> list[str] | None:
        if _SETTINGS.search(path):
            return None
        file = PurePosixPath(path)
        stem = file.name.partition(".")[0]
        names = _WORD.findall(file.parent.name if stem == "index" else stem)[-1:]
        if stem == "index":
            names.append(f"in:{file.parent}")
        if not re.search(r"\.(test|spec)\.", file.name):  # Others import it by its package's name.
            packages = (_NAME.search(self.read(f"{f}/package.json")) for f in file.parents)
            if package := next(filter(None, packages), None):
                names += _WORD.findall(package[1])[-1:]
        return names

    def mentions(self, path: str) -> set[str] | None:
        file, text = PurePosixPath(path), self.read(path)
        if file.name == "package.json":  # Not its own name, nor its description.
            return set(_WORD.findall(" ".join(_PATH.findall(text))))
        if file.suffix != ".json" and _DYNAMIC.search(text):
            return None
        above = file.parents if _INDEX.search(text) else ()
        return {*_WORD.findall(text), *(f"in:{folder}" for folder in above)}
