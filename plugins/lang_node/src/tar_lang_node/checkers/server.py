"""A warm compiler: `tsc --api`, or for TypeScript 5 and 6 a script that answers as it does."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tar_toolkit.checking import Files, Launch, Refused, Server
from tar_toolkit.text import Document
from tar_toolkit.toolchains import stamp
from tar_toolkit.workspace import Changes
from tarloop import ToolError, in_thread

from .. import NODE
from .compiler import Compiler
from .imports import Reach
from .program import Program

_HOST = Path(__file__).with_name("host.cjs")
_INPUTS = (*NODE.suffixes, ".json")


def tsc_launch(tsc: Compiler, root: Path, configs: Sequence[Path]) -> Launch:
    argv = (
        (tsc.native, "--api", "--async")
        if tsc.native
        else (tsc.node.executable, _HOST, tsc.package)
    )
    options = {"configs": list(map(str, configs))}
    readable = (*tsc.folders, _HOST)
    return Launch(tsc.name, root, argv, tsc.node.env, readable, tsc.node.fingerprint(), options)


class Tsc(Server):
    settings_files = ("package.json", "tsconfig.json", "jsconfig.json")

    async def start(self) -> None:
        self.programs: dict[str, Program] = {}
        """By the path of its settings: those asked for, and those that they refer to."""
        self._reach: dict[str, Reach] = {}
        self._settings: set[str] = set()
        self._unlisted: dict[str, tuple[int, ...]] = {}
        await self.request("initialize")
        configs = list(self.launch.options["configs"])
        for config in configs:
            parsed = await self.request("parseConfigFile", {"file": config})
            for reference in parsed.get("projectReferences") or ():
                path = os.path.normpath(reference["path"])
                path = path if path.endswith(".json") else f"{path}/tsconfig.json"
                if path not in configs and os.path.isfile(path):
                    configs.append(path)
        self.programs = {config: Program(self.request, self._reach) for config in configs}
        self._take(await self.request("createSnapshot", {"openProjects": configs}))
        for program in self.programs.values():
            if not program.handle:
                raise Refused(f"{self.launch.name} could not load a project's settings.")
            self._settings.update(await program.ask("getConfigFileNames"))
            await program.list_files()
        await self._note_files()

    def is_outdated(self, changes: Changes, now: Files) -> bool:
        return (
            super().is_outdated(changes, now)
            or not self._settings.isdisjoint(self._absolute(changes.paths))
            or any(stamp(path) != known for path, known in self._unlisted.items())
        )

    async def update(self, changes: Changes, before: Files) -> None:
        created, deleted = self._absolute(changes.added), self._absolute(changes.removed)
        changed = self._absolute(changes.modified)
        if not (created or deleted or changed):
            return
        programs = self.programs.values()
        was = {name: self._reach[name] for name in changed if name in self._reach}
        signatures = [{} if created or deleted else await one.signatures(was) for one in programs]
        notes = {"created": created, "deleted": deleted, "changed": changed}
        old = self._snapshot
        wishes = {"fileNotifications": notes, "ensurePrograms": True}
        self._take(await self.request("updateSnapshot", {"snapshot": old, "changes": wishes}))
        await self.request("release", {"snapshot": old})
        for name in deleted:
            self._reach.pop(name, None)
        self._read(was)
        listed = [program.files for program in programs]
        for program, known in zip(programs, signatures, strict=True):
            if created or deleted or not program.files.isdisjoint(set(changed) - was.keys()):
                program.forget()
                await program.list_files()
            else:
                await program.edited(was, known)
        if created or listed != [program.files for program in programs]:
            await self._note_files()

    def _take(self, snapshot: dict[str, Any]) -> None:
        self._snapshot: int = snapshot["snapshot"]
        for project in snapshot["projects"]:
            if program := self.programs.get(project.get("configFileName")):
                program.handle["project"] = project["handle"]
                program.options = project["parsedCommandLine"]["options"]
        for program in self.programs.values():
            if program.handle:
                program.handle["snapshot"] = self._snapshot

    def _absolute(self, paths: Iterable[str]) -> list[str]:
        return [f"{self.workspace.root}/{path}" for path in paths if path.endswith(_INPUTS)]

    async def _note_files(self) -> None:
        """Read the new sources, and stamp those whose changes nobody will tell us of."""
        names = self._settings.union(*(program.files for program in self.programs.values()))
        base, listed = f"{self.workspace.root}/", self.files.stamps
        unlisted = {name for name in names if name.removeprefix(base) not in listed}
        own = {
            name
            for name in names
            if name.startswith(base) and "/node_modules/" not in name[len(base) - 1 :]
        }
        # A file that comes beside one of those, or its package's manifest, may change what it is.
        folders = {os.path.dirname(name) for name in unlisted}
        unlisted |= {path for folder in folders for path in (folder, f"{folder}/package.json")}
        self._unlisted = {name: stamp(name) for name in unlisted}
        await in_thread(lambda: self._read(own - self._reach.keys()))

    def _read(self, names: Iterable[str]) -> None:
        for name in names:
            text = None
            with suppress(ToolError):
                text = Document.of(self.workspace.read(name), name).text
            self._reach[name] = Reach(name, text)
