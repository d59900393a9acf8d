"""A Node project's packages and programs."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tar_toolkit.files import entries, small_text
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import (
    Project,
    Toolchain,
    Toolchains,
    repository_top,
    shown,
    upward,
    which,
)
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context

_INSTALLERS = {"pnpm-lock.yaml": "pnpm add", "yarn.lock": "yarn add", "bun.lock": "bun add"}
_SETUP = {
    "pnpm-lock.yaml": "pnpm install",
    "yarn.lock": "yarn install",
    "bun.lock": "bun install",
    "package-lock.json": "npm ci",
}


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
        if self.setup:
            return self.setup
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


async def find_node(ctx: Context, project: Project | None = None) -> Node:
    """The packages and programs of a project, or of the workspace's root.

    Raises:
        CannotCheck: The setting `toolchains.node` names no program.
    """
    workspace, path = ctx.service(Workspace), ctx.service(Sandbox).path
    root, origin = workspace.root, workspace.origin
    steps = list(upward(origin / (project.name if project else "."), repository_top(origin)))
    modules = []
    for folder in steps:
        inside = folder.is_relative_to(origin)
        found = (root / folder.relative_to(origin) if inside else folder) / "node_modules"
        if found.is_dir() and found.resolve().name == "node_modules":
            modules.append(found)
    where = shown(modules[0], root) if modules else "no node_modules; PATH"
    named = ctx.service(Toolchains).named_program("node")
    runtime = named or which("node", path)
    bins = [folder / ".bin" for folder in modules] + ([named.parent] if named else [])
    bins += map(Path, path)
    return Node(
        description=f"Node ({where})",
        env={"PATH": os.pathsep.join(map(str, bins))},
        folders=(*modules, *([runtime] if runtime else [])),
        bins=tuple(bins),
        setup=None if modules else _setup_command(steps),
        modules=tuple(modules),
        runtime=runtime,
    )


def _setup_command(folders: list[Path]) -> str | None:
    """What installs the dependencies of the first folder's project, if it declares any."""
    if 'ependencies"' not in small_text(folders[0] / "package.json"):
        return None
    locks = (lock for folder in folders for lock in _SETUP if (folder / lock).exists())
    return _SETUP.get(next(locks, ""), "npm install")
