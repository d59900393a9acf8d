"""Python: pyproject.toml, requirements files, uv's and Poetry's locks, resolved by uv."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tar_toolkit.packages import DependencyGraph, Installation, PackageManager, PackageReport
from tarloop import in_thread

from ..toolchain import find_python
from ..toolchain.interpreters import python_environments_in

# `dep` imports this module in a project of any language, so the rest waits until it is needed.
if TYPE_CHECKING:
    from .state import State


class PythonPackages(PackageManager):
    manifests = (
        *("pyproject.toml", "setup.py", "setup.cfg"),
        *("*requirements*.txt", "*requirements*.in", "requirements/*.txt", "requirements/*.in"),
    )
    request_example = "flask or flask>=3.1"
    install_folder = "site-packages"

    @classmethod
    def has_undeclared_packages(cls, folder: Path) -> bool:
        unread = any((folder / name).exists() for name in ("Pipfile", "environment.yml"))
        return unread or bool(python_environments_in(folder))

    @classmethod
    def name_in(cls, request: str) -> str | None:
        from .model import normal, parse

        try:
            requirement = parse(request)
        except ValueError:
            return None
        archive = requirement.name.lower().endswith((".whl", ".zip", ".gz", ".tgz", ".tar"))
        if requirement.url or archive or not re.fullmatch(r"[\w .,;*+!~=<>\[\]()'\"-]+", request):
            return None
        return normal(requirement.name)

    def covers(self) -> set[Path]:
        from .manifest import read_manifest

        packages = read_manifest(self.files, self.root).locals.values()
        return {package.folder for package in packages if package.folder}

    def members(self) -> set[Path]:
        from .manifest import read_manifest

        return read_manifest(self.files, self.root).members

    async def state(self) -> State:
        from .state import LOCKS, State

        python = await find_python(self.ctx, self.project)
        state = await in_thread(lambda: State(self.files, self.root, python))
        # An environment further up may be that of a workspace, whose lock decides on it.
        outer = python.prefix.parent
        if state.isolated and outer in self.root.parents and not state.locks:
            state.manifest.gaps += self.lock_above(LOCKS, outer)
        return state

    async def check(self) -> PackageReport:
        from .checking import check

        state = await self.state()
        return await in_thread(lambda: check(state))

    async def graphs(self) -> list[DependencyGraph]:
        return await in_thread((await self.state()).graphs)

    async def attempt(self, requests: Sequence[str], run_tests: bool) -> PackageReport:
        from .request import Request

        request = Request(await self.state(), requests, run_tests)
        if direct := request.contradictions():
            advice = ["To test it all the same, change that line first."] * run_tests
            return PackageReport("fail", f"{request.label} conflicts:", direct, notes=advice)
        from .trying import Attempt

        return await Attempt(self, request).run(run_tests)

    async def prepare_install(
        self, requests: Sequence[str], scratch: Path
    ) -> Installation | PackageReport:
        from .installing import prepare

        return await prepare(self, await self.state(), requests, scratch)
