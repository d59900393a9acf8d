"""A Node project's packages and programs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tarloop import CannotCheck

from ..peeking import entries
from .base import Toolchain, which

_INSTALLERS = {"pnpm-lock.yaml": "pnpm add", "yarn.lock": "yarn add", "bun.lock": "bun add"}


@dataclass(frozen=True, kw_only=True)
class Node(Toolchain):
    modules: tuple[Path, ...]
    """Each node_modules that the project can import from, nearest first."""
    runtime: Path | None

    @property
    def executable(self) -> Path:
        if not self.runtime:
            raise CannotCheck(
                "node is not on PATH. Install Node.js, such as by: apt install nodejs"
            )
        return self.runtime

    def package(self, name: str) -> Path | None:
        """An installed package's folder. One that links to outside any node_modules is refused."""
        for folder in self.modules:
            if os.path.isfile(f"{folder}/{name}/package.json"):
                real = (folder / name).resolve()
                top = self.modules[-1].parent
                return (
                    folder / name if "node_modules" in real.parts or top in real.parents else None
                )
        return None

    def install_command(self, name: str) -> str:
        for folder in self.modules:
            for lock, command in _INSTALLERS.items():
                if folder.with_name(lock).exists():
                    return f"{command} -D {name}"
        return f"npm install -D {'typescript' if name == 'tsc' else name}"

    def watched(self) -> Iterator[str | Path]:
        yield self.runtime or ""
        for folder in self.modules:
            for name in entries(folder):
                if name.startswith("@"):
                    yield from (f"{folder}/{name}/{n}/package.json" for n in entries(folder / name))
                elif not name.startswith("."):
                    yield f"{folder}/{name}/package.json"
                elif name in (".package-lock.json", ".modules.yaml", ".yarn-integrity"):
                    yield folder / name


def find_node(modules: list[Path], path: list[str], named: Path | None, where: str) -> Node:
    runtime = named or which("node", path)
    bins = [folder / ".bin" for folder in modules] + ([named.parent] if named else [])
    bins += map(Path, path)
    return Node(
        description=f"Node ({where})",
        env={"PATH": os.pathsep.join(map(str, bins))},
        folders=(*modules, *([runtime] if runtime else [])),
        bins=tuple(bins),
        modules=tuple(modules),
        runtime=runtime,
    )
