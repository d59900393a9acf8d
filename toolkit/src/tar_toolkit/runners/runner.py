"""What a language pack's `runner` capability provides."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import ClassVar

from tarloop import CannotCheck, Context

from .. import languages
from ..projects import Project
from ..toolchains import Toolchain
from .dependencies.rules import ChangeRules
from .footprints import Recording
from .jobs import Job
from .records import SuiteReport
from .skipping import SkipRules
from .sources import read_source
from .suites import Suite, innermost


class Runner:
    """Finds and runs one language's tests. A subclass needs only `command`, or else `run`."""

    command: ClassVar[str | None] = None
    """The shell command that runs a project's tests. `run_command` says how it is read."""
    defines_test: ClassVar[re.Pattern[str] | None] = None
    """Finds a test in a file's text, so that a file of which none was reported can be named."""
    skip_rules: ClassVar[SkipRules | None] = None
    """Without them, a skip is laid to the sandbox only by its reason."""
    change_rules: ClassVar[ChangeRules | None] = None
    """Without them, more tests count as affected by a change."""
    takes_any_file: ClassVar[bool] = False
    """Whether it can find tests in files of no language, such as in documents."""

    def __init__(self, ctx: Context, language: languages.Language) -> None:
        self.ctx, self.language = ctx, language

    async def find_suites(self, projects: list[Project], files: Collection[str]) -> Sequence[Suite]:
        """The suites of the pack's projects. By default, one for each that has a manifest.

        Args:
            projects: Outer ones first, less those for which the settings give a command.
            files: The workspace's files, as relative paths, less those of such projects.
        """
        suites = [Suite(p.name, p.root, p.language, command=self.command) for p in projects]
        self.assign_files(suites, files)
        manifests = self.language.manifests
        return [s for s in suites if s.files or any((s.root / m).exists() for m in manifests)]

    def assign_files(self, suites: Sequence[Suite], files: Collection[str]) -> None:
        """Add each test file to the `files` of the innermost suite that holds it."""
        for path in files:
            is_ours = languages.language_of(path) is self.language
            if is_ours and self.is_test_file(path) and (holder := innermost(suites, path)):
                holder.files.append(path)

    def is_test_file(self, path: str) -> bool:
        """Whether one of the language's files is named like a test."""
        return languages.is_test_file(path)

    async def run(self, job: Job) -> SuiteReport:
        """Run the job's tests, and return the report after its `settle`.

        Raises:
            CannotCheck: They cannot be run here. The message says what would let them.
        """
        from .command import run_command

        if not job.suite.command:
            raise CannotCheck(
                f"The {self.language.title} pack has no test runner. Set `command` under [tr] in"
                " tarloop.toml."
            )
        return await run_command(job, job.suite.command)

    def observe(self, job: Job, toolchain: Toolchain) -> Toolchain:
        """The toolchain, with what makes the language's runners report from inside any command."""
        return toolchain

    async def read_recording(self, job: Job, report: SuiteReport) -> Recording | None:
        """What the pack's recorders saw of a job that has a `watch`. None if they were not in it.

        It is asked when the job's commands have ended, and its layer and folders are still there.
        For a command from the settings, it is asked of every pack that has a project.
        """
        return None

    def label(self, path: str) -> str | None:
        """What `{labels}` gives for a path from the suite's `label_root`. None if it has none."""
        return None

    def recover(self, report: SuiteReport) -> bool:
        """Repair a cache of the pack's own that broke a run. True to have it run once more."""
        return False

    def read(self, path: str) -> str:
        """`read_source` in this workspace."""
        return read_source(self.ctx, path)


class _Unloadable(Runner):
    async def run(self, job: Job) -> SuiteReport:
        self.language.load("runner")  # It raises, with the cause.
        return await super().run(job)


class Runners:
    """A service: the runner of each installed pack. One that lacks it gets one that says so."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._made: dict[str, Runner] = {}

    def of(self, language: str) -> Runner:
        """The runner of the installed pack with this name. It is imported now."""
        if language not in self._made:
            pack = self._packs[language]
            try:
                kind = pack.load("runner") if pack.has("runner") else Runner
            except CannotCheck:
                kind = _Unloadable
            self._made[language] = kind(self._ctx, pack)
        return self._made[language]

    def for_file(self, path: str) -> Runner | None:
        """The runner of the pack that claims a file, as a source or as a manifest."""
        name = path.rpartition("/")[2]
        by_manifest = (pack for pack in self._packs.values() if name in pack.manifests)
        pack = languages.language_of(path) or next(by_manifest, None)
        return self.of(pack.name) if pack else None

    @cached_property
    def _packs(self) -> dict[str, languages.Language]:
        return {pack.name: pack for pack in languages.installed()}
