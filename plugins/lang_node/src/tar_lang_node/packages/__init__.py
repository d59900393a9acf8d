"""JavaScript and TypeScript: package.json, its workspaces and its lock, resolved by npm."""

import os
from collections.abc import Sequence
from pathlib import Path

from tar_toolkit.packages import DependencyGraph, Installation, PackageManager, PackageReport
from tarloop import CannotCheck, in_thread

from ..toolchain import find_node
from .locks import read_locks
from .manifests import LOCKS, read_manifests
from .program import Npm
from .specs import REQUEST
from .tree import Installed, Tree

_PLUG_N_PLAY = (".pnp.cjs", ".pnp.js")


class NpmPackages(PackageManager):
    request_pattern = REQUEST
    request_example = "zod or zod@4"
    install_folder = "node_modules"

    def members(self) -> set[Path]:
        members = read_manifests(self.files, self.root).members
        return {Path(os.path.normpath(self.root / member)) for member in members}

    @property
    def pnp(self) -> bool:
        """Whether Yarn keeps the packages in archives, in place of node_modules."""
        return any(os.path.lexists(self.root / name) for name in _PLUG_N_PLAY)

    async def trees(self) -> tuple[Installed, list[Tree], list[str]]:
        """What is installed, the locks, and what could not be read."""
        modules = (await find_node(self.ctx, self.project)).modules
        above = tuple(folder for folder in modules if folder.parent != self.root)

        def read() -> tuple[Installed, list[Tree], list[str]]:
            manifests = read_manifests(self.files, self.root)
            installed = Installed(manifests, self.root, above)
            locks, unread = read_locks(self.files, self.root, manifests)
            for tree in (installed, *locks):
                tree.versions()  # Reads it all, off the event loop.
            gaps = [f"{name} is in a format that is not read." for name in unread]
            if not locks and not unread and installed.shares_packages():
                gaps += self.lock_above(LOCKS, Path("/"))
            return installed, locks, gaps

        return await in_thread(read)

    async def npm(self) -> Npm:
        return Npm(self, (await find_node(self.ctx, self.project)).executable)

    async def check(self) -> PackageReport:
        from .checking import check

        installed, locks, gaps = await self.trees()
        gaps += ["What Yarn's Plug'n'Play has installed is not read."] * self.pnp
        return await check(await self.npm(), installed, locks, gaps, self.pnp)

    async def graphs(self) -> list[DependencyGraph]:
        installed, locks, _ = await self.trees()
        return sorted((tree.graph() for tree in (installed, *locks)), key=lambda g: bool(g.gap))

    async def attempt(self, requests: Sequence[str], run_tests: bool) -> PackageReport:
        from tar_toolkit.packages import mark_untested

        from .trying import Attempt

        attempt = Attempt(self, await self.npm(), *await self.trees(), requests)
        report = await attempt.run(run_tests and not self.pnp)
        if run_tests and self.pnp and report.status != "fail":
            return mark_untested(report, "Yarn's Plug'n'Play would load the old versions.")
        return report

    async def prepare_install(
        self, requests: Sequence[str], scratch: Path
    ) -> Installation | PackageReport:
        from .installing import Installer

        installed, locks, gaps = await self.trees()
        if gaps and not locks and installed.shares_packages():
            raise CannotCheck(f"{gaps[-1]} Install there.")
        return await Installer(self, await self.npm(), installed, scratch).prepare(requests)
