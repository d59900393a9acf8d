"""Opens the right kind of layer: an overlay where that works, and a copy otherwise."""

import asyncio
import os
from collections.abc import AsyncIterator, Mapping, Set
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tarloop import CannotCheck, Context, in_thread

from ...files.storing import read_cache, write_cache
from ...languages.folders import is_package_folder
from ...mirrors import Mirror, Plan
from ...projects import Projects
from ...workspace import Workspace
from ..backends import Backend, circumstances, problem_with
from ..exposure import Exposure
from ..guarded import Guard
from ..history import git_folders
from .base import Layer
from .copy import CopyLayer, plan_visible_files
from .overlay import OverlayLayer
from .translation import PathTranslation

_FOLDERS_SAMPLED = 500


@dataclass(frozen=True)
class ViewFiles:
    """Where a view's files are, for the layers over it."""

    mirror: Mirror
    overlay: bool
    uncopied: tuple[str, ...]
    """The ignored entries that only an overlay shows, from the real workspace."""
    removed: tuple[str, ...]
    """The files that the view must lack, even among those."""
    guard: Guard
    """The real workspace's."""


class Layers:
    """Makes the layers of one sandbox. `copies` names the pool that its mirrors come from."""

    def __init__(
        self, ctx: Context, exposure: Exposure, guard: Guard, temp: Path, cache: Path, copies: str
    ) -> None:
        self._ctx, self._workspace = ctx, ctx.service(Workspace)
        self._exposure, self._temp, self._cache = exposure, temp, cache
        self.guard, self._copies = guard, copies
        self._has_cache = cache.parent != temp.parent
        self._home = cache.parent.with_name("layers") if self._has_cache else temp.with_name("l")
        self._can_overlay: bool | None = None
        self._trying = asyncio.Lock()
        self.view: ViewFiles | None = None
        """Set in the sandbox of a view."""

    @asynccontextmanager
    async def open(self, backend: Backend) -> AsyncIterator[Layer]:
        """A new layer, which is thrown away at the end. Raises `CannotCheck` on a full disk."""
        if await self.can_overlay(backend):
            try:
                overlay = self._overlay()
            except OSError as error:
                raise CannotCheck(f"Cannot write in {self._home}: {error.strerror}.") from error
            try:
                yield overlay
            finally:
                await asyncio.shield(in_thread(overlay.close))
        elif self.view:
            yield CopyLayer(self._workspace, self.view.mirror)
        else:
            with closing(self.new_mirror()) as mirror:
                yield await self._copy(backend, mirror)

    async def can_overlay(self, backend: Backend) -> bool:
        """Whether an overlay works here and behaves like the workspace. It is tried once."""
        if self.view:
            return self.view.overlay
        async with self._trying:
            if self._can_overlay is None:
                apart = not self._home.is_relative_to(self._workspace.origin)
                self._can_overlay = (
                    backend.mounts and apart and await self._is_ours() and await self._try(backend)
                )
            return self._can_overlay

    async def _is_ours(self) -> bool:
        """A user namespace maps only our own ids, and overlayfs cannot copy another's files up."""
        root, ours = self._workspace.root, (os.getuid(), os.getgid())
        folders = islice((await self._workspace.current(names_only=True)).folders, _FOLDERS_SAMPLED)
        try:
            statuses = [os.stat(f"{root}/{folder}") for folder in ("", *folders)]
        except OSError:
            return False
        return all((status.st_uid, status.st_gid) == ours for status in statuses)

    async def _try(self, backend: Backend) -> bool:
        """It fails on an old kernel, some file systems, and a workspace with mounts inside."""
        proof = self._cache.with_suffix(".overlay")
        facts = circumstances(None)
        if facts and read_cache(proof) == facts + backend.name.encode():
            return True
        try:
            with closing(self._overlay()) as overlay:
                if await problem_with(backend, self._workspace.root, overlay.adapt):
                    return False
        except OSError:
            return False
        write_cache(proof, facts + backend.name.encode())
        return True

    def _overlay(self) -> OverlayLayer:
        view, origin = self.view, self._workspace.origin

        async def hidden() -> list[str]:
            assert view
            guarded = await view.guard.current()
            paths = [path for path, _ in guarded.secrets | guarded.repositories]
            return [*paths, *(f"{origin}/{name}" for name in view.removed)]

        shared = (str(self._temp), str(self._cache))
        uncopied = view.uncopied if view else ()
        return OverlayLayer(self._workspace, self._home, shared, uncopied, hidden)

    def new_mirror(self) -> Mirror:
        """A folder for a copy of the workspace. Close it when done."""
        home = self._ctx.settings.cache_dir if self._has_cache else self._home
        return Mirror(home, self._workspace.origin, self._copies)

    async def _copy(self, backend: Backend, mirror: Mirror) -> CopyLayer:
        workspace = self._workspace

        def fill() -> None:
            plan_visible_files(plan := Plan(workspace, mirror.root), workspace)
            self.complete(plan, mirror, backend, overlay=False)
            mirror.fill(plan.wanted, os.fsencode)

        try:
            await mirror.in_thread(fill)
        except OSError as error:
            raise CannotCheck(f"Cannot copy the workspace to {mirror.root}: {error}.") from error
        environments = self._ctx.service(Projects).environments()
        fixed = [name for name in environments if not is_package_folder(name)]
        translation = PathTranslation(workspace.root, mirror.root, fixed, self._temp)
        return CopyLayer(workspace, mirror, translation)

    def complete(
        self,
        plan: Plan,
        mirror: Mirror,
        backend: Backend | None,
        overlay: bool,
        unwanted: Set[str] = frozenset(),
        packages: Mapping[str, Path] | None = None,
    ) -> None:
        """Add to the plan of a copy or a view all that is not a visible file. It blocks.

        Args:
            unwanted: Ignored files to leave out.
            packages: By its relative path, a folder of packages to use in place of that.
        """
        workspace, mounts = self._workspace, bool(backend and backend.mounts)
        tree, secrets, special = workspace.survey()
        granted = self._exposure.granted_paths()
        if backend and backend.name == "none":  # All is granted then.
            above, own = workspace.origin.parent, self._exposure.own
            granted = [workspace.origin / name for name in (*secrets, *special)]
            granted = [path for path in granted if str(path) not in own] + list(above.iterdir())
            for name in special:
                if name.endswith(".git") and (folders := git_folders(f"{workspace.origin}/{name}")):
                    plan.add_repository(name, *folders)
        elif backend and (git := self._exposure.git_folder(mounts)):
            plan.add(".git", ("link", git))
        environments = self._ctx.service(Projects).environments(tree)
        plan.add_environments(environments, dict(packages or {}), mounts)
        plan.add_ignored(tree, unwanted, overlay)
        plan.add_granted(granted, mounts)
        mirror.link_beside(granted)
