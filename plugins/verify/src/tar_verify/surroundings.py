"""What a result may depend on besides the visible files: toolchains, and other files."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from tar_toolkit.languages import installed, is_environment
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Toolchain, Toolchains
from tar_toolkit.workspace import Stamp, Tree, Workspace, stamp_of
from tarloop import CannotCheck, Context, in_thread

from .judging import names

MAX_IGNORED_FILES = 5_000


@dataclass(frozen=True)
class Surroundings:
    tree: Tree
    toolchains: list[Toolchain]
    fingerprints: list[str]
    ignored: dict[str, Stamp]
    """Ignored files, and what links lead to."""
    granted: dict[str, Stamp]
    """The files in the paths that the sandbox's settings grant, by absolute path."""
    whole: bool
    """False if there were too many of those to look at."""

    @classmethod
    async def of(cls, ctx: Context) -> Surroundings:
        tree, service = await ctx.service(Workspace).current(), ctx.service(Toolchains)
        found: list[Toolchain] = []
        for pack in installed("toolchain"):
            for project in service.projects(pack.name):
                with suppress(CannotCheck):
                    if (toolchain := await service.find(project)) not in found:
                        found.append(toolchain)

        def look() -> Surroundings:
            fingerprints = [toolchain.fingerprint() for toolchain in found]
            ignored, all_ignored = _stamps(str(ctx.workspace), (*tree.ignored, *tree.links))
            granted, all_granted = _stamps("", map(str, ctx.service(Sandbox).granted_paths))
            return cls(tree, found, fingerprints, ignored, granted, all_ignored and all_granted)

        return await in_thread(look)

    def still_hold(self, later: Surroundings) -> bool:
        """Whether it is certain that nothing has changed."""
        return (
            self.whole
            and not later.tree.changes_since(self.tree)
            and self.fingerprints == later.fingerprints
            and self.ignored == later.ignored
            and self.granted == later.granted
        )


def _stamps(root: str, paths: Iterable[str]) -> tuple[dict[str, Stamp], bool]:
    """The stamps of the files at or below these paths, and whether those are all of them."""
    stamps: dict[str, Stamp] = {}
    waiting, now = sorted(paths), time.time_ns()
    for count, path in enumerate(waiting):
        if count > MAX_IGNORED_FILES:
            return stamps, False
        full = os.path.join(root, path)
        if names.is_scratch(path):
            continue
        with suppress(OSError):
            status = os.stat(full)
            if not stat.S_ISDIR(status.st_mode):
                stamps[path] = stamp_of(full, status, None, now)
            elif not is_environment(full):
                waiting += (f"{path}/{name}" for name in sorted(os.listdir(full)))
    return stamps, True
