"""The policy for one workspace: what its commands may read and write."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from tarloop import Context, Settings

from ..languages.folders import is_package_folder, layout_of
from ..workspace import Workspace
from .guarded import Guarded, is_served
from .helper.procfs import bound_sockets
from .history import History, git_folders
from .installs import holds_home, show_installation, show_system
from .policy import Policy, StrPath, follow, parents, within
from .settings import SandboxSettings


class Exposure:
    def __init__(
        self,
        ctx: Context,
        settings: SandboxSettings,
        path: list[str],
        temp: Path,
        cache: Path,
        history: History,
    ) -> None:
        self._workspace = workspace = ctx.service(Workspace)
        self._settings = settings
        self._history = history
        self._path = path
        self._root, self._origin = str(workspace.root), str(workspace.origin)
        self._temp, self._cache = str(temp), str(cache)
        own = (ctx.settings.state_dir, ctx.settings.cache_dir, Settings.user_file())
        self.own = [os.path.realpath(folder) for folder in own]
        """tarloop's own state, cache and settings."""

    @cached_property
    def system(self) -> Policy:
        shm = Path(self._temp).with_name("shm")
        shm.mkdir(exist_ok=True)
        policy = Policy(ports=self._settings.ports, shm=str(shm))
        show_system(policy, self._path)
        return policy

    def policy(
        self,
        guarded: Guarded,
        *,
        mounts: bool,
        read_only: bool,
        copy: Path | None = None,
        program: str = "",
        readable: Iterable[StrPath] = (),
        writable: Iterable[StrPath] = (),
    ) -> Policy:
        """The rules for one command, which works on `copy` if one is given."""
        policy = self.system.copy()
        root, origin = str(copy or self._root), self._origin
        for unused in {self._root, origin} - {root}:
            policy.hide([unused])
        policy.set(root, "read" if read_only else "write")
        nested = any(within(path, origin) for path in (self._temp, *self.own))
        if root != origin and mounts and not nested:
            # What still points at the workspace finds the view or the copy.
            policy.set(origin, "read" if read_only else "write", root)
        reads = [os.path.join(self._root, path) for path in readable]
        writes = [os.path.join(self._root, path) for path in writable]
        named = [os.path.dirname(os.path.dirname(program)), *reads]
        environments = {path for path, _ in guarded.environments}
        environments.update(p for p in named if within(p, origin) and layout_of(p))
        for environment in sorted(environments):
            self._environment(policy, environment, mounts)
        policy.hide(self.own)
        policy.set(self._temp, "write")
        policy.set(self._cache, "write")
        self._requested(policy, program, reads, writes)
        if root != origin:
            reals = (os.path.realpath(path) for path in environments)
            self._close_origin(policy, guarded, [r for r in reals if self._is_environment(r)])
        if not copy:
            self._protect(policy, guarded)
        if not read_only:
            self._show_history(policy, mounts, in_place=root == origin)
        self._granted(policy, mounts)
        if mounts:
            self._close_sockets(policy, guarded)
        policy.hide(os.path.realpath(os.path.expanduser(path)) for path in self._settings.hidden)
        return policy

    def _is_environment(self, real: str) -> bool:
        return (
            real.startswith(f"{self._origin}/")
            and (layout_of(real) is not None or is_package_folder(real))
            and not self._is_secret_folder(real[len(self._origin) + 1 :])
        )

    def _is_secret_folder(self, name: str) -> bool:
        """An environment may itself be called `.env`."""
        return "/" in name and self._workspace.is_secret(os.path.dirname(name))

    def _environment(self, policy: Policy, path: str, mounts: bool) -> None:
        real, links = follow(path)
        if within(real, self._origin):
            if self._is_environment(real):
                policy.set(real, "read")
                policy.link(links)
                twin = self._root + real[len(self._origin) :]
                if mounts and layout_of(real) and os.path.isdir(twin):
                    policy.set(twin, "read", real)
        else:
            show_installation(policy, path)
        if layout := layout_of(path):
            show_installation(policy, f"{path}/{layout.program}")

    def _requested(
        self, policy: Policy, program: str, readable: list[str], writable: list[str]
    ) -> None:
        """What a tool asks for. A path that project code could have turned into a link is not."""
        for path in filter(None, (program, *readable)):
            show_installation(policy, path)
            real = os.path.realpath(path)
            if self._untrusted(path) or policy.visible(real):
                continue
            if not holds_home(real):
                policy.show(path)
        for path in writable:
            if not self._untrusted(path) or os.path.realpath(path) == path:
                policy.show(path, "write")

    def _untrusted(self, path: str) -> bool:
        real, links = follow(path)
        folders = (self._root, self._origin, self._temp, self._cache)
        ours = any(within(real, own) for own in self.own) and not links
        steps = (real, *links)
        return not ours and any(within(step, folder) for step in steps for folder in folders)

    def _protect(self, policy: Policy, guarded: Guarded) -> None:
        repositories = {os.path.realpath(path) for path, _ in guarded.repositories}
        for path in {*repositories, *(path for path, _ in guarded.secrets)}:
            if path.startswith(f"{self._root}/"):
                pointer = path in repositories and path.endswith("/.git") and os.path.isfile(path)
                policy.set(path, "read" if pointer and policy.visible(path) else "hide")

    def _show_history(self, policy: Policy, mounts: bool, in_place: bool) -> None:
        """A view or a copy has a link to `git_folder` as its `.git`."""
        folder = str(self._history.folder)
        if source := self.git_folder(mounts=False):
            if source == folder and os.path.isdir(folder):
                policy.set(self._history.real if in_place else folder, "read", folder)
            elif source == self._history.real:
                policy.set(source if in_place or not mounts else folder, "read", source)

    def git_folder(self, mounts: bool) -> str | None:
        """What a copy's `.git` links to: the stand-in, unless the whole repository is granted."""
        if not self._settings.enabled or not (folders := git_folders(self._history.real)):
            return None
        own, common = folders
        is_granted = Path(common) in self.granted_paths()
        return (
            own
            if is_granted and (own != self._history.real or not mounts)
            else str(self._history.folder)
        )

    def _close_sockets(self, policy: Policy, guarded: Guarded) -> None:
        """A read-only mount does not keep a command from a socket. Landlock's gate does."""
        known = {path for path, _ in guarded.sockets}
        shown = filter(policy.visible, map(os.path.realpath, bound_sockets()))
        opened = [self._temp, self._cache, *map(os.path.realpath, self._granted_paths("writable"))]
        for path in {*known, *filter(is_served, shown)}:
            if not any(within(path, folder) for folder in opened):
                policy.hide([path])

    def _close_origin(self, policy: Policy, guarded: Guarded, environments: list[str]) -> None:
        """From a view or a copy, the real workspace shows its environments and nothing else."""
        for path, rule in list(policy.rules.items()):
            shown = rule == ("read", path) and within(path, self._origin)
            if shown and not any(within(path, kept) for kept in (*environments, *self.own)):
                del policy.rules[path]
                policy.hide([path] if path == self._origin else [])
        for path, _ in guarded.secrets:
            if any(within(path, environment) for environment in environments):
                policy.hide([path])
                twin = self._root + path[len(self._origin) :]
                if any(policy.rules.get(p, ("", p))[1] in environments for p in parents(twin)):
                    policy.set(twin, "hide", path)

    def granted_paths(self) -> list[Path]:
        return [*self._granted_paths("readable"), *self._granted_paths("writable")]

    def _granted_paths(self, key: str) -> list[Path]:
        names: tuple[str, ...] = getattr(self._settings, key)
        return [Path(os.path.normpath(Path(self._origin, Path(n).expanduser()))) for n in names]

    def _granted(self, policy: Policy, mounts: bool) -> None:
        for number, path in enumerate(self.granted_paths()):
            write = number >= len(self._settings.readable)
            if not path.is_relative_to(self._origin):
                before = policy.copy()
                if Path(self._origin).parent in path.parents:  # By the link beside a view too.
                    policy.show(Path(self._root, os.path.relpath(path, self._origin)))
                policy.show(path, "write" if write else "read")
                kept = (*self.own, self._origin)  # A grant of a folder above them opens neither.
                policy.hide(p for p in kept if not before.visible(p) and not within(str(path), p))
                continue
            inside = str(self._workspace.root / path.relative_to(self._origin))
            if write and path.is_socket() and path.resolve() == path:
                if not mounts:  # A view or a copy has a link to it.
                    policy.set(str(path), "write")
                elif os.path.realpath(inside) == inside and policy.access(inside) == "write":
                    policy.set(inside, "write", str(path))
            elif os.path.realpath(inside) == inside and os.path.exists(inside):
                if write and (mounts or policy.visible(self._root)):
                    policy.set(inside, "write")
                elif policy.access(inside) == "hide":
                    policy.set(inside, "read")
