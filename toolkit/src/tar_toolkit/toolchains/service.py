"""The Toolchains service."""

import os
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from tarloop import CannotCheck, Context, Section, log

from .. import languages
from ..projects import Project, Projects
from ..sandbox import Sandbox
from ..workspace import Workspace
from .base import Toolchain, which


class ToolchainSettings(Section):
    """Programs that stand in for those found: a path, absolute or from the workspace, or a name.

    Each key is a language pack's name, or one of its `toolchain_settings`.
    """

    model_config = ConfigDict(extra="allow")
    table = "toolchains"
    __pydantic_extra__: dict[str, str | Path | None]


class Toolchains:
    """A service that finds each project's own toolchain.

    In a view, projects lie in the view and environments in the real workspace.

    Each installed pack's name is a method too: `await toolchains.rust(project)` is `find`, and
    without a project it gives the toolchain of the workspace's root.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._workspace = ctx.service(Workspace)
        self._projects = ctx.service(Projects)
        self._settings = ctx.settings.section(ToolchainSettings).model_extra or {}
        packs = languages.installed()
        known = {key for pack in packs for key in (pack.name, *pack.toolchain_settings)}
        for key in self._settings.keys() - known:
            log("warning", f"No installed language pack has the setting toolchains.{key}.")

    def projects(self, language: str) -> list[Project]:
        """A pack's projects, outer ones first. Sources in none make the workspace's root one."""
        return self._projects.of(language)

    def owner(self, path: str | Path, language: str) -> Project:
        """A pack's nearest project at or above a path, or else the workspace's root."""
        return self._projects.owner(path, language)

    async def find(self, project: Project) -> Toolchain:
        """The project's own toolchain, as it is now.

        Raises:
            CannotCheck: There is none. The message says how to install it.
        """
        if not (pack := languages.named(project.language)):
            raise CannotCheck(f"No language pack for {project.language} is installed.")
        toolchain: Toolchain = await pack.load("toolchain")(self._ctx, project)
        return toolchain

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if not languages.named(name):
            raise AttributeError(f"No language pack named {name!r} is installed.")
        return lambda project=None: self.find(project or self.owner(".", name))

    async def for_shell(self, folder: str | Path = ".") -> Toolchain:
        """The toolchains of all the workspace's languages as one, for a shell command in a folder.

        A toolchain that is missing is left out, since the command may not need it.
        """
        found = []
        for pack in languages.installed("toolchain"):
            if self.projects(pack.name):
                with suppress(CannotCheck):
                    found.append(await self.find(self.owner(folder, pack.name)))
        return self.joined(found)

    def joined(self, found: Collection[Toolchain]) -> Toolchain:
        """Several toolchains as one, with the programs of each ahead of the common ones."""
        common = self._ctx.service(Sandbox).path
        listed = (f for one in found for f in one.env.get("PATH", "").split(os.pathsep))
        path = [*dict.fromkeys(f for f in listed if f and f not in common), *common]
        env = {name: value for one in found for name, value in one.env.items()}
        return Toolchain(
            description=", ".join(one.description for one in found),
            env=env | {"PATH": os.pathsep.join(path)},
            folders=tuple(folder for one in found for folder in one.folders),
            bins=tuple(map(Path, path)),
        )

    def setting(self, key: str) -> Path | None:
        """The path that the user's `[toolchains]` table gives for a key, made absolute."""
        value = self._settings.get(key)
        return self._workspace.origin / Path(value).expanduser() if value else None

    def named_program(self, key: str) -> Path | None:
        """The program that the user's `[toolchains]` table names, in place of the one found.

        Raises:
            CannotCheck: The setting names no program, nor a folder with one in its `bin`.
        """
        if not (path := self.setting(key)):
            return None
        if path.is_dir():
            path = path / "bin" / key
        value = self._settings[key]
        if found := which(str(path), ()) or which(str(value), self._ctx.service(Sandbox).path):
            return found.absolute()
        raise CannotCheck(f"The setting toolchains.{key} names {value}, which is no program.")
