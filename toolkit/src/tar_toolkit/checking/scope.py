"""Which files a call is about, by language and project."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from tarloop import CannotCheck, Context, ToolError, in_thread

from ..diagnostics import Check, Coverage, Diagnostic, Report, Source, Uncovered
from ..git import git
from ..languages import Language, installed, language_of, titles
from ..sandbox import Finished
from ..toolchains import Project, Toolchain, Toolchains
from ..workspace import Workspace
from ..workspace.patterns import fits_any
from .checkers import Checkers, installed_checkers
from .running import checker_failure, combined, run_checker, workspace_source
from .settings import Opened
from .sources import Files, Sources

SYNTAX_ONLY = "syntax only"
"""The checker's name in a row for files that were only parsed."""
APART = "in a folder that is by convention no part of the project"
"""The reason for an uncovered file that never stands in the way of a pass."""
OWN_COMMAND = "project"
"""The language in the row of one of the project's own commands."""
UNPLACED = "exit-code"
"""The code of a finding that says only that a command failed."""
_EXCLUDED = "excluded by the setting checks.exclude"


def is_unplaced(finding: Diagnostic) -> bool:
    """Whether a finding says only that a command failed. Two such may have different causes."""
    return finding.code == UNPLACED


def _label(pack: Language) -> str:
    """The language of a pack's rows in a report."""
    return next(iter(pack.dialects), pack.name)


@dataclass(frozen=True)
class Target:
    """One project's share of a call."""

    scope: Scope
    project: Project
    files: list[str]
    """The project's sources that the call is about. None may be, when it is about others'."""

    def coverage(
        self, check: Check, checker: str, environment: str, files: int | None = None
    ) -> Coverage:
        """The row for a check that ran: on all the target's files, unless `files` says less."""
        count = len(self.files) if files is None else files
        return Coverage(self.project.name, self.language, check, checker, "ran", count, environment)

    def gap(self, check: Check, checker: str, reason: object, absent: bool = False) -> Report:
        """The report of a check that could not run, or whose optional checker is `absent`."""
        row = Coverage(self.project.name, self.language, check, checker, reason=str(reason))
        return Report(checks=[replace(row, state="absent" if absent else "failed")])

    @property
    def pack(self) -> Language:
        """The pack of the project's language."""
        return next(pack for pack in installed() if pack.name == self.project.language)

    @property
    def language(self) -> str:
        """The language as a report's rows name it: the pack's first dialect, or else its name."""
        return _label(self.pack)

    async def attempt(
        self, check: Check, checker: str, work: Callable[[Target], Awaitable[Report]]
    ) -> Report:
        """The work's report, or one that says why the check could not run."""
        try:
            return await work(self)
        except CannotCheck as error:
            return self.gap(check, checker, error) if self.files else Report()

    def source(self, path: str) -> Source:
        """For findings in a file, named from the project's root or absolutely."""
        return self.scope.source(os.path.join(self.project.root, path))

    async def run(
        self, toolchain: Toolchain, argv: Sequence[str | Path], readable: Iterable[Path] = ()
    ) -> Finished:
        """Run a checker in the project's folder, where it cannot write. See `run_checker`."""
        shown = [*toolchain.folders, *readable]
        return await run_checker(
            self.scope.ctx, argv, cwd=self.project.root, env=toolchain.env, readable=shown
        )

    async def read_json(
        self, toolchain: Toolchain, argv: Sequence[str | Path], readable: Iterable[Path] = ()
    ) -> Any:
        """A checker's report. Exit code 1 is taken to mean that it has findings."""
        done = await self.run(toolchain, argv, readable)
        with suppress(ValueError):
            if done.returncode in (0, 1):
                return from_json(done.stdout)
        raise self.failure(Path(argv[0]).name, done)

    def failure(self, name: str, finished: Finished) -> CannotCheck:
        """The error to raise for a checker that gave no usable report."""
        return checker_failure(self.scope.ctx, name, finished)


class _Owners:
    """A service that groups sources by project, anew only when files come or go."""

    def __init__(self, ctx: Context) -> None:
        self._toolchains = ctx.service(Toolchains)
        self._root = ctx.workspace
        self._known: dict[str, tuple[object, dict[Project, list[str]]]] = {}

    def group(self, language: str, paths: list[str]) -> dict[Project, list[str]]:
        key = (paths, projects := self._toolchains.projects(language))
        if (known := self._known.get(language)) and known[0] == key:
            return known[1]
        owners: dict[str, Project] = {}
        groups: dict[Project, list[str]] = {}
        is_single = all(project.name == "." for project in projects)
        for path in sorted(paths):
            if (folder := "" if is_single else path.rpartition("/")[0]) not in owners:
                owners[folder] = self._toolchains.owner(self._root / path, language)
            groups.setdefault(owners[folder], []).append(path)
        self._known[language] = key, groups
        return groups


class Scope:
    """The files of one call. Make it with `Scope.of`."""

    def __init__(self, ctx: Context, files: Files, paths: Sequence[str] | None) -> None:
        self.ctx = ctx
        self.files = files
        self.workspace = ctx.service(Workspace)
        self._opened = ctx.service(Opened)
        self.settings = self._opened.settings
        self.source = lru_cache(maxsize=32)(self._source)
        """For findings in a file, named from the workspace's root or absolutely."""
        self.named: set[str] = set()
        """The files that the call names one by one."""
        self._checkers = installed_checkers()
        project_files = {name for one in self._checkers.values() for name in one.project_files}
        folders = set()
        for given in paths or ():
            real = self.workspace.resolve(given)
            if not real.exists():
                raise ToolError(f"There is no {given}. Give paths relative to the workspace.")
            if real.is_dir() or real.name in project_files:
                folders.add(self.workspace.relative(real if real.is_dir() else real.parent))
            else:
                self.named.add(self.workspace.relative(real))
        self._folders = tuple("" if name == "." else f"{name}/" for name in folders)
        self.whole = not paths or "." in folders
        self.names_only_files = not self.whole and not folders

    @classmethod
    async def of(cls, ctx: Context, paths: Sequence[str] | None) -> Scope:
        """The scope of these files and folders, or of the whole workspace if there are none.

        Raises:
            ToolError: A path does not exist, or may not be read.
        """
        return cls(ctx, await ctx.service(Sources).current(), paths)

    def _source(self, path: str) -> Source:
        return workspace_source(self.workspace, self.workspace.relative(path))

    def holds(self, path: str) -> bool:
        """Whether the call is about this file."""
        asked = self.whole or path.startswith(self._folders)
        return path in self.named or (asked and not self.excludes(path))

    def excludes(self, path: str) -> bool:
        """Whether the user's settings leave this file out."""
        return path not in self.named and fits_any(path, self.settings.exclude)

    async def check(self, checks: Sequence[Check], packs: Iterable[Language] = ()) -> Report:
        """Have each of these packs, or each installed one, check its share of the call."""
        return await combined(*(self._check(pack, checks) for pack in packs or installed()))

    async def _check(self, pack: Language, checks: Sequence[Check]) -> Report:
        if not (targets := self.targets(pack)):
            return Report()
        try:
            checkers: Checkers = pack.load("checkers")
            report = await checkers.check(targets, checks)
        except CannotCheck as error:
            gaps = (
                one.gap(check, "none", error) for one in targets for check in checks if one.files
            )
            report = Report(checks=[row for gap in gaps for row in gap.checks])
        for target in targets:
            failed = [
                r for r in report.checks if (r.project, r.state) == (target.project.name, "failed")
            ]
            if failed and self._is_bystander(target):
                apart = [
                    Uncovered(path, row.check, APART) for row in failed for path in target.files
                ]
                rows = [row for row in report.checks if row not in failed]
                report = Report(report.diagnostics, rows, report.uncovered + apart)
        return report

    def _is_bystander(self, target: Target) -> bool:
        """Whether it lies in a git submodule that the call does not name, and nobody has edited.

        Such a project, often test data, need not be set up for the workspace to pass.
        """
        folder = Path(target.project.name)
        tops = (self.workspace.origin / one for one in (folder, *folder.parents) if one.name)
        return (
            self.whole
            and bool(target.files)
            and any((top / ".git").exists() for top in tops)
            and not any(map(self.is_touched, target.files))
        )

    def targets(self, pack: Language) -> list[Target]:
        """Every project in this language, or none if the call is about no such file."""
        suffixes, tree = pack.suffixes, self.files.tree
        hidden = (p for p in self.named if p in self.files.stamps and p not in tree.files)
        paths = self.files.layout.ending(*suffixes) + sorted(
            p for p in hidden if p.endswith(suffixes)
        )
        if vast := self._too_large:
            paths = [path for path in paths if path not in vast]
        groups = self.ctx.service(_Owners).group(pack.name, paths) if paths else {}
        everything = self.whole and not self.settings.exclude
        targets = [
            Target(self, project, files if everything else list(filter(self.holds, files)))
            for project, files in groups.items()
        ]
        return targets if any(target.files for target in targets) else []

    @cached_property
    def _too_large(self) -> dict[str, int]:
        """The sources that are over their pack's limit, each with that limit."""
        stamps = self.files.stamps
        found: dict[str, int] = {}
        for pack, checkers in self._checkers.items():
            if limit := checkers.max_file_bytes:
                named = (p for p in self.named if p in stamps and p.endswith(pack.suffixes))
                paths = (*self.files.layout.ending(*pack.suffixes), *named)
                found |= {path: limit for path in paths if stamps[path].size > limit}
        return found

    def strays(self) -> Iterable[tuple[str, str]]:
        """What the call is about but no language takes, with the reason."""
        suffixes = [suffix for pack in installed() for suffix in pack.suffixes]
        for path in sorted(self.named):
            if not language_of(path):
                yield path, f"not in a language that has a pack: {titles()}"
            elif path not in self.files.stamps:
                yield path, "part of an installed package or an ignored, hidden folder"
        for path in sorted(filter(self.holds, self._too_large)):
            yield path, f"over the limit of {self._too_large[path] / 2**20:g} MB"
        for path in self.files.layout.ending(*suffixes) if self.settings.exclude else ():
            if (self.whole or path.startswith(self._folders)) and self.excludes(path):
                yield path, _EXCLUDED
        for link in sorted(filter(self.holds, self.files.tree.links)):
            real = self.workspace.relative(os.path.realpath(self.workspace.root / link))
            if language_of(link) and real not in self.files.tree.files:
                yield link, "a link to a file that is missing, ignored or outside the workspace"
        for folder in sorted(filter(self.holds, self.files.tree.unreadable)):
            yield folder, "a folder that cannot be read"

    def is_touched(self, path: str) -> bool:
        """Whether the call names this file, or it changed since the Toolbox opened."""
        stamp = self.files.stamps.get(path)
        return path in self.named or not stamp or self._opened.is_new(stamp.ctime_ns)

    def touched(self, diagnostics: Iterable[Diagnostic]) -> set[str]:
        """The files of these findings for which `is_touched` holds."""
        return set(filter(self.is_touched, {found.path for found in diagnostics}))

    async def needed(self, report: Report) -> set[str]:
        """The uncovered files that stand in the way of a pass.

        Those are the named ones, the edited ones, and all in a language of which none was covered.
        """
        opened = self._opened
        uncovered = [file for file in report.uncovered if file.reason not in (_EXCLUDED, APART)]
        paths = {file.path for file in uncovered}
        ran = {(r.check, r.language) for r in report.checks if r.files and r.checker != SYNTAX_ONLY}
        alone = {
            file.path
            for file in uncovered
            for pack, checkers in self._checkers.items()
            if file.path.endswith(pack.suffixes) and (file.check, _label(pack)) not in ran
            if checkers.must_cover(file.path)
        }
        old = {path for path in paths - alone if not self.is_touched(path)}
        if unasked := old - opened.uncommitted.keys():
            opened.uncommitted |= await in_thread(lambda: self._differing(unasked))
        return (paths - old) | {path for path in old if opened.uncommitted[path]}

    def _differing(self, paths: set[str]) -> dict[str, bool]:
        """Whether each file differs from git's last commit."""
        try:
            rows = os.fsdecode(git(self.workspace.root, "ls-tree", "-r", "-z", "HEAD")).split("\0")
        except ToolError:  # Outside a repository, nothing tells what was edited earlier.
            return dict.fromkeys(paths, False)
        blobs = {row.partition("\t")[2]: row.split()[2] for row in rows if row}
        differing = dict.fromkeys(paths, True)
        for path in paths & blobs.keys():
            with suppress(ToolError):
                content = self.workspace.read(path)
                kind = "sha1" if len(blobs[path]) == 40 else "sha256"
                blob = hashlib.new(kind, b"blob %d\0%b" % (len(content), content))
                differing[path] = blob.hexdigest() != blobs[path]
        return differing
