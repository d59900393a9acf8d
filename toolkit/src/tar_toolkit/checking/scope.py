"""Which files a call is about, by language and project."""

import asyncio
import hashlib
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_core import from_json

from tar_toolkit.diagnostics import Check, Coverage, Diagnostic, Report, Source
from tar_toolkit.git import git
from tar_toolkit.projects import SUFFIXES, TYPESCRIPT
from tar_toolkit.sandbox import Finished, Sandbox
from tar_toolkit.toolchains import Language, Project, Toolchain, Toolchains
from tar_toolkit.workspace import Workspace
from tar_toolkit.workspace.patterns import fits_any
from tarloop import CannotCheck, Context, ToolError, in_thread

from .opened import Opened
from .sources import MAX_PYTHON_BYTES, Files, Sources

MAX_REPORT = 512 << 20
SYNTAX_ONLY = "syntax only"
APART = "in a folder that is by convention no part of the project"
_MANIFESTS = ("tsconfig.json", "jsconfig.json", "package.json", "go.mod", "pyproject.toml")
_COMPILED = {"typescript": TYPESCRIPT, "go": SUFFIXES["go"]}
_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts", ".test-d.ts")  # Plain JavaScript has these too.
_SOURCES = sum(SUFFIXES.values(), ())
_EXCLUDED = "excluded by the setting checks.exclude"
_PROJECTS_AT_ONCE = 4


@dataclass(frozen=True)
class Target:
    """One project's share of a call."""

    scope: "Scope"
    project: Project
    files: list[str]
    """The project's sources that the call is about. None may be, when it is about others'."""

    def coverage(
        self, check: Check, checker: str, environment: str, files: int | None = None
    ) -> Coverage:
        count = len(self.files) if files is None else files
        return Coverage(self.project.name, self.language, check, checker, "ran", count, environment)

    def gap(self, check: Check, checker: str, reason: object, absent: bool = False) -> Report:
        row = Coverage(self.project.name, self.language, check, checker, reason=str(reason))
        return Report(checks=[replace(row, state="absent" if absent else "failed")])

    @property
    def language(self) -> str:
        return "typescript" if self.project.language == "node" else self.project.language

    async def attempt(
        self, check: Check, checker: str, work: Callable[["Target"], Awaitable[Report]]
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
        """Run a checker in the project's folder, where it cannot write."""
        done = await self.scope.ctx.service(Sandbox).run(
            argv,
            cwd=self.project.root,
            env=toolchain.env,
            readable=[*toolchain.folders, *readable],
            read_only=True,
            max_output=MAX_REPORT,
            timeout_s=patience(self.scope.ctx),
        )
        if done.timed_out or done.cut or done.returncode > 127:
            raise self.failure(Path(argv[0]).name, done)
        return done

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
        return failure(self.scope.ctx, name, finished)


def patience(ctx: Context) -> float:
    """The seconds that one checker gets: half of a call's, which can then say what is missing."""
    return min(ctx.service(Sandbox).settings.timeout_s, ctx.settings.tool_timeout_s / 2)


def workspace_source(workspace: Workspace, path: str) -> Source:
    """A checker may name any file, but we quote only those that a tool may read."""
    try:
        content = workspace.read(path)
    except ToolError:
        content = b""
    return Source(workspace.root, path, content)


def failure(ctx: Context, name: str, finished: Finished) -> CannotCheck:
    """Why a command gave no usable report."""
    if finished.timed_out:
        return CannotCheck(f"{name} timed out.")
    said = finished.stderr.strip() or finished.stdout.strip()
    grant = ctx.service(Sandbox).blame(finished.output) or ""
    return CannotCheck(f"{name} exited with {finished.returncode}: {said[:500]} {grant}".strip())


@contextmanager
def scratch(ctx: Context) -> Iterator[Path]:
    with TemporaryDirectory(dir=ctx.service(Sandbox).temp, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class _Owners:
    """A service that groups sources by project, anew only when files come or go."""

    def __init__(self, ctx: Context) -> None:
        self._toolchains = ctx.service(Toolchains)
        self._root = ctx.workspace
        self._known: dict[str, tuple[object, dict[Project, list[str]]]] = {}

    def group(self, language: Language, paths: list[str]) -> dict[Project, list[str]]:
        key = (paths, self._toolchains.projects(language))
        if (known := self._known.get(language)) and known[0] == key:
            return known[1]
        owners: dict[str, Project] = {}
        groups: dict[Project, list[str]] = {}
        for path in sorted(paths):
            if (folder := path.rpartition("/")[0]) not in owners:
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
        folders = set()
        for given in paths or ():
            real = self.workspace.resolve(given)
            if not real.exists():
                raise ToolError(f"There is no {given}. Give paths relative to the workspace.")
            if real.is_dir() or real.name in _MANIFESTS:
                folders.add(self.workspace.relative(real if real.is_dir() else real.parent))
            else:
                self.named.add(self.workspace.relative(real))
        self._folders = tuple("" if name == "." else f"{name}/" for name in folders)
        self.whole = not paths or "." in folders

    @classmethod
    async def of(cls, ctx: Context, paths: Sequence[str] | None) -> "Scope":
        return cls(ctx, await ctx.service(Sources).current(), paths)

    def _source(self, path: str) -> Source:
        return workspace_source(self.workspace, self.workspace.relative(path))

    def holds(self, path: str) -> bool:
        asked = self.whole or path.startswith(self._folders)
        return path in self.named or (asked and not self.excludes(path))

    def excludes(self, path: str) -> bool:
        return path not in self.named and fits_any(path, self.settings.exclude)

    def has(self, language: Language) -> bool:
        suffixes = SUFFIXES[language]
        named = any(path.endswith(suffixes) for path in self.named)
        return named or bool(self.files.layout.ending(*suffixes))

    def targets(self, language: Language) -> list[Target]:
        """Every project in this language, or none if the call is about no such file."""
        suffixes, tree = SUFFIXES[language], self.files.tree
        hidden = (p for p in self.named if p in self.files.stamps and p not in tree.files)
        paths = self.files.layout.ending(*suffixes) + sorted(
            p for p in hidden if p.endswith(suffixes)
        )
        if language == "python" and (vast := self._too_large):
            paths = [path for path in paths if path not in vast]
        groups = self.ctx.service(_Owners).group(language, paths) if paths else {}
        everything = self.whole and not self.settings.exclude
        targets = [
            Target(self, project, files if everything else list(filter(self.holds, files)))
            for project, files in groups.items()
        ]
        return targets if any(target.files for target in targets) else []

    @cached_property
    def _too_large(self) -> set[str]:
        stamps, suffixes = self.files.stamps, SUFFIXES["python"]
        named = (path for path in self.named if path in stamps and path.endswith(suffixes))
        paths = (*self.files.layout.ending(*suffixes), *named)
        return {path for path in paths if stamps[path].size > MAX_PYTHON_BYTES}

    def strays(self) -> Iterable[tuple[str, str]]:
        """What the call is about but no language takes, with the reason."""
        for path in sorted(self.named):
            if not path.endswith(_SOURCES):
                yield path, "not Python, TypeScript, JavaScript or Go"
            elif path not in self.files.stamps:
                yield path, "part of an installed package or an ignored, hidden folder"
        for path in sorted(filter(self.holds, self._too_large)):
            yield path, f"over the limit of {MAX_PYTHON_BYTES >> 20} MB"
        for path in self.files.layout.ending(*_SOURCES) if self.settings.exclude else ():
            if (self.whole or path.startswith(self._folders)) and self.excludes(path):
                yield path, _EXCLUDED
        for link in sorted(filter(self.holds, self.files.tree.links)):
            real = self.workspace.relative(os.path.realpath(self.workspace.root / link))
            if link.endswith(_SOURCES) and real not in self.files.tree.files:
                yield link, "a link to a file that is missing, ignored or outside the workspace"
        for folder in sorted(filter(self.holds, self.files.tree.unreadable)):
            yield folder, "a folder that cannot be read"

    async def each(
        self, language: Language, check: Callable[[Target], Awaitable[Report]]
    ) -> Report:
        turns = asyncio.Semaphore(_PROJECTS_AT_ONCE)

        async def one(target: Target) -> Report:
            async with turns:
                return await check(target)

        return await combined(*map(one, self.targets(language)))

    def is_touched(self, path: str) -> bool:
        """Whether the call names this file, or it changed since the Toolbox opened."""
        stamp = self.files.stamps.get(path)
        return path in self.named or not stamp or self._opened.is_new(stamp.ctime_ns)

    def touched(self, diagnostics: Iterable[Diagnostic]) -> set[str]:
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
            for language, suffixes in _COMPILED.items()
            if file.path.endswith(suffixes) and (file.check, language) not in ran
            if not file.path.endswith(_DECLARATIONS)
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


async def combined(*work: Awaitable[Report]) -> Report:
    """One report from several, made at once. If one raises, the others are stopped."""
    tasks = [asyncio.ensure_future(item) for item in work]
    report = Report()
    try:
        for part in await asyncio.gather(*tasks):
            report.add(part)
    finally:
        for task in tasks:
            task.cancel()
    return report
