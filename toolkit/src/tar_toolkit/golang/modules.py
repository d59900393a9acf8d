"""A module's errors: by the go command, or after a small edit by its compiler alone."""

import asyncio
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tar_toolkit.checking.scope import APART, Target
from tar_toolkit.checking.sources import Files, Sources
from tar_toolkit.diagnostics import Check, Report, Uncovered
from tar_toolkit.toolchains import Go, Project, Toolchains
from tar_toolkit.wording import count
from tar_toolkit.workspace import Changes
from tarloop import CannotCheck, Context, ToolError, in_thread

from .build import Build, build
from .recompile import Clean, recompile

_BUILT_FROM = (".go", ".c", ".cc", ".cpp", ".h", ".s", ".S", ".syso")
_SETTINGS = ("go.mod", "go.sum", "go.work", "modules.txt")


class _Modules:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._clean: dict[Project, tuple[str, Files, Clean]] = {}
        self._turns: dict[Project, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._compilers: dict[tuple[Path, str], Path] = {}

    async def build(self, target: Target, go: Go) -> tuple[Build, str]:
        """The module as it is now, and what judged it."""
        project, fingerprint = target.project, go.fingerprint()
        async with self._turns[project]:
            files = await self._ctx.service(Sources).current()
            if (known := self._clean.get(project)) and known[0] == fingerprint:
                _, before, clean = known
                with suppress(CannotCheck, ToolError):
                    if (edited := self._edited(target, clean, before, files)) is not None:
                        result = (
                            await recompile(target, go, clean, edited) if edited else clean.build
                        )
                        if not result.errors:
                            self._clean[project] = fingerprint, files, clean
                        return result, "go compile" if edited or clean.own_exports else "go build"
            result = await build(target, go)
            if not result.errors and result.is_closed and not self._ctx.toolbox.one_shot:
                with suppress(CannotCheck, ToolError):
                    await self._remember(target, go, result, files, fingerprint)
            return result, "go build"

    async def _remember(
        self, target: Target, go: Go, result: Build, files: Files, fingerprint: str
    ) -> None:
        packages = result.packages.values()
        if any(path not in files.stamps for one in packages for path in (*one.files, *one.others)):
            return  # Nobody would tell us of a change to it.
        if (key := (go.executable, go.version)) not in self._compilers:
            done = await target.run(go, [go.executable, "env", "GOTOOLDIR"])
            self._compilers[key] = Path(done.stdout.strip(), "compile")
        paths = {path for package in packages for path in package.files}
        contents = await in_thread(lambda: {p: target.scope.workspace.read(p) for p in paths})
        if not Changes.between(files.stamps, (await self._ctx.service(Sources).current()).stamps):
            if old := self._clean.get(target.project):
                old[2].discard()
            clean = Clean(result, self._compilers[key], contents)
            self._clean[target.project] = fingerprint, files, clean

    def _edited(
        self, target: Target, clean: Clean, before: Files, now: Files
    ) -> dict[str, bytes] | None:
        """The sources that differ, or None if more than their text has changed."""
        changes = Changes.between(before.stamps, now.stamps)
        others = {path for package in clean.build.packages.values() for path in package.others}
        sources = [path for path in changes.modified if path.endswith(_BUILT_FROM)]
        if (
            any(path in others or path.endswith(_SETTINGS) for path in changes.paths)
            or any(others or p.endswith(_BUILT_FROM) for p in (*changes.added, *changes.removed))
            or before.tree.links != now.tree.links
            or not clean.contents.keys() >= set(sources)
        ):
            return None
        contents = {path: target.scope.workspace.read(path) for path in sources}
        return {path: text for path, text in contents.items() if text != clean.contents[path]}


def has_sources(target: Target) -> bool:
    return any(_counts(target, path) for path in target.files)


def _counts(target: Target, path: str) -> bool:
    """By Go's conventions, some folders hold no source of the module."""
    parts = path.removeprefix(f"{target.project.name}/").split("/")
    apart = any(part in ("testdata", "vendor") or part[0] in "._" for part in parts)
    return not apart or path in target.scope.named


async def compile_module(target: Target, check: Check) -> Report:
    """The errors in the packages that the call is about, and in those above and below them."""
    scope = target.scope
    files = [path for path in target.files if _counts(target, path)]
    apart = [Uncovered(path, check, APART) for path in target.files if not _counts(target, path)]
    if not (target.project.root / "go.mod").is_file():
        reason = "in no module; run: go mod init NAME"
        return Report(uncovered=[*(Uncovered(path, check, reason) for path in files), *apart])
    if scope.whole and not files:
        return Report(uncovered=apart)
    go = await scope.ctx.service(Toolchains).go(target.project)
    result, checker = await scope.ctx.service(_Modules).build(target, go)
    asked = [path for one in result.packages.values() for path in one.files if scope.holds(path)]
    reached = result.dependents(result.holding(asked))
    needed = result.dependencies(reached) | {""} if reached or files else set()
    errors = (found for name, own in result.errors.items() if name in needed for found in own)
    report = Report([replace(found, check=check) for found in dict.fromkeys(errors)])
    known = {path for package in result.packages.values() for path in package.files}
    report.uncovered += (file for file in apart if file.path not in known)
    if result.packages:
        reason = "left out by a build constraint or by its folder's name"
        report.uncovered += (Uncovered(path, check, reason) for path in files if path not in known)
    elif not result.errors:
        report.uncovered += (Uncovered(path, check, "in no package") for path in files)
    if covered := len(known.intersection(files)):
        report.checks.append(target.coverage(check, checker, go.description, covered))
    waiting = {
        name.partition(" ")[0].removesuffix("_test")
        for name in reached
        if not result.packages[name].compiled and result.packages[name].files
    } - {name.partition(" ")[0].removesuffix("_test") for name in result.errors}
    if waiting or "" in result.errors:
        what = count(len(waiting), "more package") if waiting else "The module"
        report.add(
            target.gap(check, checker, f"{what} cannot be compiled until those errors are gone.")
        )
    return report
