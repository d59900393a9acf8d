"""What a result may depend on besides the visible files: toolchains, and ignored files."""

import os
import stat
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from tar_toolkit.projects import is_python_environment
from tar_toolkit.toolchains import Language, Python, Toolchain, Toolchains
from tar_toolkit.workspace import Stamp, Tree, Workspace
from tar_toolkit.workspace.tree import stamp_of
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
    whole: bool
    """False if there were too many of those to look at."""

    @classmethod
    async def of(cls, ctx: Context) -> "Surroundings":
        tree, service = await ctx.service(Workspace).current(), ctx.service(Toolchains)
        found: list[Toolchain] = []
        for language in get_args(Language):
            for project in service.projects(language):
                with suppress(CannotCheck):
                    if (toolchain := await getattr(service, language)(project)) not in found:
                        found.append(toolchain)

        def look() -> Surroundings:
            fingerprints = [toolchain.fingerprint() for toolchain in found]
            return cls(tree, found, fingerprints, *_ignored(str(ctx.workspace), tree))

        return await in_thread(look)

    def still_hold(self, later: "Surroundings") -> bool:
        """Whether it is certain that nothing has changed."""
        return (
            self.whole
            and not later.tree.changes_since(self.tree)
            and self.fingerprints == later.fingerprints
            and self.ignored == later.ignored
        )

    def modules(self) -> set[str]:
        """The names that Python finds installed."""
        sites = (s for t in self.toolchains if isinstance(t, Python) for s in t.site_packages)
        return {name.removesuffix(".py") for site in sites for name in os.listdir(site)}


def _ignored(root: str, tree: Tree) -> tuple[dict[str, Stamp], bool]:
    stamps: dict[str, Stamp] = {}
    waiting, now = sorted((*tree.ignored, *tree.links)), time.time_ns()
    for count, path in enumerate(waiting):
        if count > MAX_IGNORED_FILES:
            return stamps, False
        full = f"{root}/{path}"
        if names.is_scratch(path):
            continue
        with suppress(OSError):
            status = os.stat(full)
            if not stat.S_ISDIR(status.st_mode):
                stamps[path] = stamp_of(full, status, None, now)
            elif not is_python_environment(full):
                waiting += (f"{path}/{name}" for name in sorted(os.listdir(full)))
    return stamps, True
