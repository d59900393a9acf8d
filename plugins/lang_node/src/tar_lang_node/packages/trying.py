"""`try`: let npm resolve a change in a copy, then read the lock that it wrote."""

import json
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tar_toolkit.packages import (
    PackageFinding,
    PackageManager,
    PackageReport,
    VersionChange,
    try_report,
    version_changes,
)
from tar_toolkit.text import count, some
from tarloop import CannotCheck, ToolError, in_thread

from .checking import broken, describe, pairs, unmet_in
from .program import Npm
from .specs import REQUEST
from .staging import Stage
from .tree import Tree

_ABSENT = re.compile(
    r"No matching version found for (\S+?)\.?$|404 +(?:The requested resource )?'(.+?)' ", re.M
)


@dataclass
class Staged:
    folder: Path
    tree: Tree
    absent: str = ""
    """What the registry said that it does not have."""


class Attempt:
    def __init__(
        self,
        manager: PackageManager,
        npm: Npm,
        installed: Tree,
        locks: list[Tree],
        gaps: list[str],
        requests: Sequence[str],
    ) -> None:
        self.manager, self.npm, self.installed = manager, npm, installed
        self.label = ", ".join(requests)
        matches = filter(None, map(REQUEST.fullmatch, requests))
        self.requests = {match[1]: match[2] or "latest" for match in matches}
        if own := self.requests.keys() & set(map(installed.name, installed.manifests.owned())):
            raise ToolError(f"{some(sorted(own))} is part of the workspace, not of the registry.")
        self.flat = not any("node_modules/." in place for place in installed.records)
        self.gaps = gaps
        # npm trusts what it starts from, so that must name the peers of each package.
        lock = locks[0] if locks else None
        self.start: Tree | None = None
        if lock and lock.peers and lock.source.endswith(".json"):
            self.start = lock
        elif installed.records and (installed.complete or not (lock and lock.peers)):
            self.start = installed if self.flat else installed.hoisted()
        elif lock and lock.peers:
            self.start = lock.hoisted()
        if lock and not lock.peers and not installed.complete:
            gaps.append(
                f"{lock.source} names no peers, so what is not installed was taken at its newest "
                "version and not at the locked one. Install the project first."
            )
        self.stage = Stage(manager.files, manager.root, installed, self.start)

    async def run(self, run_tests: bool) -> PackageReport:
        async with self.manager.scratch() as self.scratch:
            after = await self.resolve("after", self.requests)
            if after.absent:
                return await self.not_found(after.absent)
            before = None if self.start and not run_tests else await self.resolve("before", {})
            old = self.start or (before.tree if before else after.tree)
            report = await self.judge(old, after.tree)
            if run_tests and before and report.status != "fail":
                return await self.test(report, before, after)
            return report

    async def resolve(self, label: str, requests: dict[str, str]) -> Staged:
        folder, manifests = self.stage.write(self.scratch / label, requests)
        done = await self.npm.install(folder, self.scratch, "--package-lock-only")
        tree = Tree("the new lock", manifests)
        if not done.returncode:
            tree.records = json.loads((folder / "package-lock.json").read_bytes())["packages"]
            return Staged(folder, tree)
        if absent := _ABSENT.search(done.stderr):
            return Staged(folder, tree, absent[1] or absent[2])
        raise self.failed("npm got no answer from the registry", done.stderr)

    def failed(self, what: str, output: str) -> CannotCheck:
        lines = re.sub(r"(?m)^npm (?:error|ERR!) ?", "", output).splitlines()
        told = [
            line for line in lines if not re.match(r"\s*(at |Log files|You can rerun|[{}])", line)
        ]
        return self.manager.unanswered(what, "\n".join(told[:6]))

    async def not_found(self, absent: str) -> PackageReport:
        name = absent[0] + absent[1:].partition("@")[0]
        finding = PackageFinding("conflict", name, f"the registry has no {absent}")
        known = self.installed.versions() | (self.start.versions() if self.start else {})
        own = (self.manager.root / ".npmrc").exists()
        notes = ["The project's .npmrc was not used: only yours is."] * own
        private = (own and name.startswith("@")) or (
            name in known and self.requests.get(name) in (None, "latest")
        )
        if private or (await self.resolve("before", {})).absent:
            verdict = (
                "Your registry lacks a package that may be in another, so nothing was checked:"
            )
            return PackageReport("unknown", verdict, [finding], notes=notes)
        return PackageReport("fail", f"{self.label} cannot be resolved:", [finding], notes=notes)

    async def judge(self, old: Tree, new: Tree) -> PackageReport:
        unmet = await unmet_in(self.npm, [old, new])

        def problems(tree: Tree) -> dict[tuple[object, ...], PackageFinding]:
            return {
                (tree.label(link.parent), link.name, *pairs(tree, link)): replace(
                    describe(tree, link, "which npm could not place", "it would get {}"),
                    kind="conflict",
                )
                for link in broken(tree, unmet)
            }

        was, now = problems(old), problems(new)
        caused = [f for key, f in now.items() if key not in was or f.package in self.requests]
        if caused:
            holders = [
                PackageFinding("conflict", link.name, f"needs {link.name}@{link.spec}", where)
                for link in new.links
                if link.parent in new.manifests.records and link.section != "peerDependencies"
                if link.name in {f.package for f in caused} - self.requests.keys()
                for where in [new.manifests.where(link.parent, link.section, link.name)]
            ]
            return PackageReport("fail", f"{self.label} conflicts:", [*caused, *holders])
        changes = self.changes(old, new)
        changes.sort(key=lambda change: change.package not in self.requests)
        gaps, manifests = list(self.gaps), self.installed.manifests
        if left := sorted(self.stage.left_out):
            gaps.append(f"Left out, as not installed and not from your registry: {some(left)}.")
        if masked := sorted(self.requests.keys() & manifests.conditional.keys()):
            gaps.append(f"An override keeps some packages from the new {some(masked)}.")
        report = try_report(self.label, changes, gaps, "npm, scripts off")
        if replaced := self.stage.replaced:
            report.notes.append(f"It replaces {some(dict.fromkeys(replaced), 3)}.")
        if now:
            report.notes.append(
                f"{count(len(now), 'older conflict')} would stay; check lists them."
            )
        if self.stage.held:
            names = sorted(place.partition("/")[2] for place in self.stage.held)
            report.notes.append(f"Kept as they are, not being from your registry: {some(names)}.")
        return report

    def changes(self, old: Tree, new: Tree) -> list[VersionChange]:
        """But for what only the layout decides: other platforms' packages, and copied folders."""
        lacking = old.lacking() - self.requests.keys()
        local = set(map(new.name, new.manifests.records))
        found = version_changes(old.versions(lacking), new.versions(lacking))
        return [change for change in found if change.package not in local or change.after]

    async def test(self, report: PackageReport, before: Staged, after: Staged) -> PackageReport:
        from tar_toolkit.packages import TrialEnvironment, compare_tests, mark_untested

        sides = []
        same = self.installed.complete and not self.changes(self.installed, before.tree)
        for staged in (before, after):
            if staged is before and same and self.flat:
                sides.append(TrialEnvironment())
                continue
            if self.flat:
                await in_thread(partial(self.seed, staged.folder))
            done = await self.npm.install(staged.folder, self.scratch)
            if done.returncode:
                return mark_untested(report, str(self.failed("npm could not install", done.stderr)))
            await in_thread(partial(self.restore, staged.folder))
            modules = {}
            for place in self.installed.manifests.owned():
                (staged.folder / place / "node_modules").mkdir(exist_ok=True)
                name = self.manager.files.name(Path(os.path.normpath(self.manager.root / place)))
                modules[name] = staged.folder / place / "node_modules"
            sides.append(TrialEnvironment(environment={"node_modules": modules}))
        built = sorted(
            after.tree.name(place)
            for place, record in after.tree.records.items()
            if record.get("hasInstallScript")
            and after.tree.version(place) != self.installed.version(place)
        )
        report = await compare_tests(self.manager, report, *sides)
        if built and report.status != "pass":
            report.status = "unknown"
            report.notes.append(
                f"The install scripts of {some(built)} were not run, which may be why."
            )
        return report

    def seed(self, folder: Path) -> None:
        """Start from what is installed, so that what its scripts once built is kept."""
        for place in self.installed.manifests.owned():
            source = self.manager.root / place / "node_modules"
            if source.is_dir() and not source.is_symlink():
                left = shutil.ignore_patterns(".package-lock.json", ".cache", ".npmrc")
                shutil.copytree(source, folder / place / "node_modules", True, left)

    def restore(self, folder: Path) -> None:
        """Put the packages themselves where npm linked to their stand-ins."""
        for stand_in, original in self.stage.held.items():
            for place in self.installed.manifests.owned():
                link = folder / place / "node_modules" / stand_in.partition("/")[2]
                source = Path(os.path.normpath(self.manager.root / original))
                inside = link.parent.resolve().is_relative_to(self.scratch.resolve())
                if link.is_symlink() and inside and source.is_relative_to(self.manager.files.root):
                    link.unlink()
                    shutil.copytree(source, link, symlinks=True)
