"""Python: pyproject.toml, requirements files, uv's and Poetry's locks, resolved by uv."""

import re
from collections.abc import Sequence
from pathlib import Path

from tarloop import in_thread

from ..backend import Backend
from ..graph import Graph
from ..report import Report
from .manifest import read_manifest
from .model import normal, parse
from .request import Request
from .state import LOCKS, State


class PythonBackend(Backend):
    @staticmethod
    def name_in(request: str) -> str | None:
        try:
            requirement = parse(request)
        except ValueError:
            return None
        archive = requirement.name.lower().endswith((".whl", ".zip", ".gz", ".tgz", ".tar"))
        if requirement.url or archive or not re.fullmatch(r"[\w .,;*+!~=<>\[\]()'\"-]+", request):
            return None
        return normal(requirement.name)

    def covers(self) -> set[Path]:
        packages = read_manifest(self.files, self.root).locals.values()
        return {package.folder for package in packages if package.folder}

    def members(self) -> set[Path]:
        return read_manifest(self.files, self.root).members

    async def state(self) -> State:
        python = await self.toolchains.python(self.project)
        state = await in_thread(lambda: State(self.files, self.root, python))
        # An environment further up may be that of a workspace, whose lock decides on it.
        outer = python.prefix.parent
        if state.isolated and outer in self.root.parents and not state.locks:
            state.manifest.gaps += self.lock_above(LOCKS, outer)
        return state

    async def check(self) -> Report:
        from .checking import check

        state = await self.state()
        return await in_thread(lambda: check(state))

    async def graphs(self) -> list[Graph]:
        return await in_thread((await self.state()).graphs)

    async def attempt(self, requests: Sequence[str], run_tests: bool) -> Report:
        request = Request(await self.state(), requests, run_tests)
        if direct := request.contradictions():
            advice = ["To test it all the same, change that line first."] * run_tests
            return Report("fail", f"{request.label} conflicts:", direct, notes=advice)
        from .trying import Attempt

        return await Attempt(self, request).run(run_tests)


BACKEND = PythonBackend
