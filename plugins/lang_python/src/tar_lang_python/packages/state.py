"""A project's manifest, lock and environment, as they are at one call."""

import os
from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from tar_toolkit.packages import DependencyEdge, DependencyGraph, ManifestFiles
from tar_toolkit.text import some
from tarloop import CannotCheck

from ..toolchain import Python
from .installed import Installed
from .manifest import read_manifest
from .model import Markers, Need, Package, parse, walk

if TYPE_CHECKING:
    from .locks import Lock

LOCKS = ("uv.lock", "poetry.lock")


class State:
    def __init__(self, files: ManifestFiles, root: Path, python: Python) -> None:
        self.files, self.root, self.python = files, root, python
        self.manifest = read_manifest(files, root)
        self.installed = Installed(python.site_packages)
        self.holds = Markers(python.version)
        self.isolated = (python.prefix / "pyvenv.cfg").exists()
        """A virtual environment, so that all that is in it is the project's."""
        self._conda = (python.prefix / "conda-meta").is_dir()
        for path in root.glob("environment.y*ml") if self._conda else ():
            self.manifest.gaps.append(f"{files.name(path)} is in a format that is not read.")
        if not self.manifest.files:
            self._take_as_declared()
        for name, package in self.manifest.locals.items():
            package.version = package.version or self.installed.versions.get(name, "")

    def _take_as_declared(self) -> None:
        """With no manifest, the packages that nothing else needs stand for one."""
        manifest, installed = self.manifest, self.installed
        lack = (
            "Nothing declares Python dependencies: there is no "
            "[project] or Poetry table in a pyproject.toml, and no requirements file."
        )
        if not (self.isolated or self._conda):
            raise CannotCheck(" ".join([lack, *manifest.gaps]))
        manifest.gaps.insert(0, lack)
        needed = {n.name for p in installed.values() for n in p.needs if self.holds(n)}
        reached: set[str] = set()
        for name in sorted(installed, key=needed.__contains__):  # What is left is in a cycle.
            if name not in reached:
                manifest.needs.append(need := Need(parse(name), "installed"))
                reached |= {found.name for _, found in walk([need], installed, self.holds)}

    @cached_property
    def locks(self) -> list[Lock]:
        from .locks import read_lock

        paths = (self.root / name for name in LOCKS)
        return [read_lock(self.files, path) for path in paths if os.path.lexists(path)]

    @property
    def lock(self) -> Lock | None:
        return self.locks[0] if self.locks else None

    def over(self, packages: Mapping[str, Package]) -> Mapping[str, Package]:
        """These packages, but the workspace's own as their manifests have them now."""
        return ChainMap(self.manifest.locals, cast(MutableMapping[str, Package], packages))

    def absent(self, needs: list[Need]) -> list[str]:
        """Those of the requirements that hold here and are not installed."""
        own = self.manifest.package.name
        names = dict.fromkeys(need.name for need in needs if self.holds(need))
        return [name for name in names if name not in self.installed and name != own]

    def graphs(self) -> list[DependencyGraph]:
        locked = (self._graph(lock.file, lock.packages, lambda *_: True) for lock in self.locks)
        return [self._graph(self.python.description, self.installed, self.holds), *locked]

    def _graph(
        self, source: str, packages: Mapping[str, Package], holds: Callable[[Need, str], bool]
    ) -> DependencyGraph:
        known = self.over(packages)
        graph = DependencyGraph(source, {name: (name, known[name].version) for name in known})
        reached = set()
        for parent, need in walk(self.manifest.needs, known, holds):
            reached.add(need.name)
            graph.nodes.setdefault(need.name, (need.name, "[absent]"))
            marker = need.requirement.marker
            terms = [
                need.specifier,
                marker and f"if {marker}",
                parent and need.extra and need.group,
            ]
            where = f"{need.where} ({need.group})" if need.group else need.where
            wanted = " ".join(str(term) for term in terms if term)
            graph.edges.append(
                DependencyEdge(parent.name if parent else "", need.name, wanted, where)
            )
        graph.edges += [
            DependencyEdge(name, need.name)
            for name in packages.keys() - reached - self.manifest.locals.keys()
            for need in packages[name].needs
            if need.name in packages and holds(need, "")
        ]
        required = walk(self.manifest.groups()[""], known, holds)
        if absent := sorted({need.name for _, need in required if need.name not in known}):
            graph.gap = f"{source} lacks {some(absent, 3)}, whose own needs are not known"
        elif self.manifest.gaps:
            graph.gap = self.manifest.gaps[0].removesuffix(".")
        return graph
