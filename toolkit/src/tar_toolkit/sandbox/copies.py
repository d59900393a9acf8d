"""The copy that a writing command runs in under Landlock, which cannot hide a file in a folder.

The workspace's path is replaced by the copy's in all that goes in, and back in all that comes out.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from glob import escape, glob
from pathlib import Path
from typing import Self

from tarloop import CannotCheck, Context

from ..mirrors import Mirror, Plan
from ..projects import Projects
from ..workspace import Workspace
from .policy import Command
from .process import Process

_MAX_REWRITTEN_BYTES = 256 << 20
_PATH_START = rb"(?:(?<![\w.])|(?<=\\[nrt])|(?<=\B-[A-Za-z]))"
"""Not the end of a longer path, though it may follow an escape or an option such as -I."""


class WorkingCopy:
    def __init__(self, ctx: Context, granted: list[Path], git: str | None) -> None:
        self._workspace = ctx.service(Workspace)
        self._projects = ctx.service(Projects)
        self._granted, self._git = granted, git
        self._mirror = Mirror(ctx.settings.cache_dir, self._workspace.root)
        self.root = self._mirror.root
        self._real, self._copy = os.fsencode(self._workspace.root), os.fsencode(self.root)
        pythons = [name for name in self._projects.environments() if "node_modules" not in name]
        kept = b"".join(rb"(?!/%s\b)" % re.escape(os.fsencode(name)) for name in pythons)
        forms = {self._real, json.dumps(str(self._workspace.root))[1:-1].encode()}
        either = b"|".join(map(re.escape, forms))
        self._pattern = re.compile(rb"%s(?:%s)(?![\w.-])%s" % (_PATH_START, either, kept))

    @classmethod
    async def open(
        cls, ctx: Context, process: Process, granted: list[Path], git: str | None
    ) -> Self:
        copy = cls(ctx, granted, git)
        process.cleanup.callback(copy._mirror.close)
        await copy._update()
        process.checks.append(copy._update)
        return copy

    async def _update(self) -> bool:
        try:
            await self._mirror.in_thread(self._fill)
        except OSError as error:
            raise CannotCheck(f"Cannot copy the workspace to {self.root}: {error}.") from error
        return False

    def _fill(self) -> None:
        workspace = self._workspace
        tree, plan = workspace.scan(), Plan(workspace, self.root)
        if self._git:
            plan.add(".git", ("link", self._git))
        for folder in tree.folders:
            plan.folder(folder)
        for path, stamp in tree.files.items():
            plan.add(path, ("file", stamp.mode, f"{workspace.root}/{path}", stamp[:]))
        plan.add_environments(self._projects.environments(), {}, mounts=False)
        for path in tree.links:
            plan.add_file(path)
        plan.borrow_ignored(tree, set())
        plan.add_granted(self._granted, mounts=False)
        self._mirror.fill(plan.wanted, os.fsencode)
        self._mirror.link_beside(self._granted)

    def _inward(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda _: self._copy, data)

    def _outward(self, data: bytes) -> bytes:
        return data.replace(self._copy, self._real)

    def adapt(self, command: Command, process: Process, temp: Path) -> Command:
        """Also covers what the command names in the temp folder: settings and reports."""

        def inward(text: str) -> str:
            return os.fsdecode(self._inward(os.fsencode(text)))

        named = re.compile(re.escape(f"{temp}/") + r"[^\s:,'\"]+")
        texts = (*command.argv, *command.env.values())
        paths = {path for text in texts for path in named.findall(text)} - {command.env["HOME"]}

        def restore() -> None:
            for path in paths:
                for file in (path, *glob(f"{escape(path)}/*")):
                    _rewrite(file, self._outward)

        for path in paths:
            _rewrite(path, self._inward)
        process.cleanup.callback(restore)
        process.rewrite_input = self._inward
        process.rewrite_output = self._copy, self._real
        return replace(
            command,
            argv=list(map(inward, command.argv)),
            cwd=inward(command.cwd),
            env={name: inward(value) for name, value in command.env.items()},
        )


def _rewrite(path: str, change: Callable[[bytes], bytes]) -> None:
    flags = os.O_RDWR | os.O_NONBLOCK | os.O_NOFOLLOW
    with suppress(OSError), open(os.open(path, flags), "r+b") as file:
        if os.readlink(f"/proc/self/fd/{file.fileno()}") == path:  # No link led out of the folder.
            data = file.read(_MAX_REWRITTEN_BYTES)
            if not file.read(1) and (changed := change(data)) != data:
                file.seek(0)
                file.write(changed)
                file.truncate()
