"""The Sandbox service."""

import asyncio
import hashlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from tarloop import CannotCheck, Context

from ..caches.entries import InUse
from ..removal import remove_tree
from ..workspace import Workspace
from . import backends
from .exposure import Exposure
from .guarded import Guard, Guarded
from .history import History
from .launcher import Launcher
from .limits import Limits
from .policy import Command, Policy, StrPath
from .process import Finished, Process
from .settings import SandboxSettings
from .variables import allowed, module_path, user_path

if TYPE_CHECKING:
    from .relay import Relay
    from .withheld import Withheld


class Sandbox:
    """Runs commands under the workspace's policy. A service: get it with `ctx.service(Sandbox)`."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._workspace = workspace = ctx.service(Workspace)
        self.settings = ctx.settings.section(SandboxSettings)
        self.path = user_path(workspace.origin)
        """The folders on a command's PATH."""
        key = hashlib.sha256(os.fsencode(workspace.origin)).hexdigest()[:16]
        self.cache = ctx.settings.cache_dir.resolve() / "sandbox" / key
        """Kept for this workspace and its views. Project code can write here, and plant links."""
        private = Path(tempfile.mkdtemp(prefix="tar")).resolve()
        self._remove_private = weakref.finalize(self, remove_tree, private)
        self._cache_in_use = InUse(self.cache)
        if not self.cache.is_dir() or not os.access(self.cache, os.W_OK):  # Slower, but it works.
            self.cache = private / "cache"
            self.cache.mkdir()
        self.temp = private / "t"
        """Like `cache`, but removed with the Toolbox."""
        (self.temp / "home").mkdir(parents=True)
        self.import_roots: dict[str, list[str]] = {}
        """For a Python's bin folder, the folders of its editable installs."""
        self.backend: backends.Backend | None = None
        """None until the first command."""
        self._guard = Guard(ctx, self.cache)
        self.appeared = self._guard.appeared
        self._history = history = History(
            f"{workspace.origin}/.git", self.cache.with_suffix(".git")
        )
        self._exposure = Exposure(ctx, self.settings, self.path, self.temp, self.cache, history)
        self.git_folder = self._exposure.git_folder
        """What `.git` should link to in a view, given whether the back end has mounts."""
        self.granted_paths = self._exposure.granted_paths()
        self.shown: list[Path] = []
        """Readable by every command."""
        self._launcher = Launcher()
        self._proofs = self.cache.with_name("backends")
        self._choosing = asyncio.Lock()
        self._running: set[Process] = set()

    async def run(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        stdin: bytes | str | None = None,
        timeout_s: float | None = None,
        network: bool = False,
        read_only: bool = False,
        readable: Iterable[StrPath] = (),
        writable: Iterable[StrPath] = (),
        max_output: int | None = None,
    ) -> Finished:
        """Run a command to its end. Nothing that it started outlives the call.

        Args:
            env: Added to the allowed variables.
            network: Reach the user's package index, with its credentials. Not for project code.
            read_only: The workspace cannot be changed.
            readable: Paths to show besides the workspace, the toolchains and the program's own.
            max_output: The bytes kept of each stream: its start and its end.

        Raises:
            CannotCheck: There is no sandbox, or no such program. Or a host was refused or down.
        """
        process = self._new(max_output)
        wishes = (network, read_only, readable, writable)
        piped = stdin is not None
        relay = await self._start(process, argv, cwd, env, *wishes, piped=piped, server=False)
        if stdin is not None:
            process.write(stdin.encode() if isinstance(stdin, str) else stdin)
            process.close_input()
        async with process.working():
            done = await process.finish(timeout_s or self.settings.timeout_s)
        if relay and (problem := relay.refused or (done.returncode and relay.unreached)):
            raise CannotCheck(problem)
        if process.never_started and not done.stdout:
            raise CannotCheck(f"Cannot start {argv[0]} in the sandbox: {done.stderr.strip()}")
        return done

    async def spawn(
        self,
        argv: Sequence[StrPath],
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        network: bool = False,
        read_only: bool = False,
        readable: Iterable[StrPath] = (),
        writable: Iterable[StrPath] = (),
    ) -> Process:
        """Start a server with pipes and no time limit. Ask its `stale()` before each request.

        One whose messages carry their length needs `read_only`: otherwise it may run in a copy,
        and then the paths in its pipes are rewritten.
        """
        process = self._new(64_000)
        wishes = (network, read_only, readable, writable)
        await self._start(process, argv, cwd, env, *wishes, piped=True, server=True)
        return process

    def blame(self, output: str) -> str | None:
        """If a failure's output shows that the sandbox caused it: why, and the grant it needs."""
        from .blame import blame, hidden_git, past_limit

        if (limit := past_limit(output)) or not self.settings.enabled:
            return limit
        guarded, workspace = self._guard.look(), self._workspace
        policy = self._exposure.policy(guarded, mounts=True, read_only=False)
        git = hidden_git(workspace.origin, guarded, self.granted_paths)
        linked = [folder for folders in self.import_roots.values() for folder in folders]
        passed, keys = {*self._variables(), "PWD"}, self._ctx.toolbox.secrets
        return blame(output, policy, workspace.root, passed, linked, keys, git)

    def withheld(self) -> "Withheld":
        """Tells what the user's shell has that a command lacks, and how to grant it."""
        from .withheld import Withheld

        policy = self._exposure.policy(self._guard.look(), mounts=True, read_only=False)
        keys = self._ctx.toolbox.secrets
        return Withheld(policy, self._workspace, self._variables(), self.granted_paths, keys)

    def note_secrets(self) -> None:
        """Record the workspace's secret files, for the sandbox of a view to hide."""
        self._guard.look()

    async def choose(self) -> backends.Backend:
        """The back end in use, found by trying them."""
        async with self._choosing:
            if self.backend:
                return self.backend
            if not self.settings.enabled:
                self.backend = backends.unconfined(self._launcher)
            else:
                wanted, origin = self.settings.backend, self._workspace.origin
                self.backend = await backends.choose(wanted, self._launcher, origin, self._proofs)
            return self.backend

    async def aclose(self) -> None:
        await asyncio.gather(*(process.aclose() for process in tuple(self._running)))
        self._launcher.close()
        self._remove_private()
        self._cache_in_use.close()

    def _new(self, max_output: int | None) -> Process:
        folders = (self._workspace.root, self.temp, self.cache, *self.granted_paths)
        return Process(max_output or self.settings.max_output, Limits(self.settings, folders))

    def _variables(self) -> dict[str, str]:
        own = {"TMPDIR": self.temp, "GOCACHE": self.cache / "go-build", "HOME": Path.home()}
        if self.settings.enabled:
            own |= {"HOME": self.temp / "home", "XDG_CACHE_HOME": self.cache}
        env = allowed(self.path, self.settings.variables)
        keys = self._ctx.toolbox.secrets
        env = {name: text for name, text in env.items() if text not in keys}
        return {name: str(folder) for name, folder in own.items()} | env

    async def _start(
        self,
        process: Process,
        argv: Sequence[StrPath],
        cwd: StrPath | None,
        env: Mapping[str, str] | None,
        network: bool,
        read_only: bool,
        readable: Iterable[StrPath],
        writable: Iterable[StrPath],
        *,
        piped: bool,
        server: bool,
    ) -> "Relay | None":
        backend = await self.choose()
        workspace, given, readable = self._workspace, dict(env or {}), tuple(readable)
        landlock = backend.name == "landlock"
        in_copy = landlock and not read_only and workspace.root == workspace.origin
        folder = os.path.normpath(workspace.root / (cwd or "."))
        variables = self._variables() | {"PWD": folder} | given
        words = _with_full_path(argv, folder, variables["PATH"])
        if in_copy or workspace.root != workspace.origin:
            variables |= module_path(words[0], variables, self.import_roots, workspace)
        if any("\0" in text for text in (folder, *words, *variables, *variables.values())):
            raise CannotCheck(f"Cannot run {argv[0]}: an argument or a variable holds a NUL.")
        guarded = self._guard.look(await self._guard.survey())
        if self.settings.enabled and not read_only:
            await self._update_history()
            process.checks.append(self._update_history)
        try:
            copy, relay, handlers = None, None, {}
            if in_copy:
                from .copies import WorkingCopy

                git = self.git_folder(False)
                copy = await WorkingCopy.open(self._ctx, process, self.granted_paths, git)
            policy = self._exposure.policy(
                guarded,
                mounts=backend.mounts,
                read_only=read_only,
                copy=copy.root if copy else None,
                program=words[0],
                readable=(*readable, *self.shown),
                writable=writable,
            )
            if network and self.settings.enabled:
                from .index import Index

                index = Index(policy, self.temp.parent, given, process.cleanup)
                ask = partial(self._ask, {"PATH": variables["PATH"]}, readable)
                relay = index.open(words, self.settings.hosts, self.cache.with_name("indexes"), ask)
                variables, handlers = index.variables(variables), index.handlers
            elif network:
                from .index import index_variables

                variables |= index_variables() | given
            command = Command(words, folder, variables, policy, process.limits)
            if copy:
                command = copy.adapt(command, process, self.temp)
            if policy.ports and backend.mounts:
                from .ports import forward

                command = forward(command, process.cleanup, handlers)
        except BaseException:
            await process.cleanup.aclose()
            raise
        if server and self.settings.enabled:
            self._watch(process, guarded, carved=landlock and not copy)
        if backend.mounts and not read_only and workspace.root == workspace.origin:
            process.sweep = partial(self._guard.sweep, guarded, policy)
        process.cleanup.callback(self._ended, process)
        try:
            await process.start(backend.launch, command, piped_input=piped, streamed=server)
        except OSError as error:
            raise CannotCheck(f"Cannot start {argv[0]}: {error.strerror or error}.") from error
        self._running.add(process)
        return relay

    async def _ask(self, env: dict[str, str], readable: Iterable[StrPath], argv: list[str]) -> str:
        """What a package manager prints, far from any settings of the repository."""
        with suppress(CannotCheck):
            return (
                await self.run(argv, cwd="/", env=env, read_only=True, readable=readable)
            ).stdout
        return ""

    async def _update_history(self) -> bool:
        async def run(argv: list[str], env: dict[str, str], shown: Policy) -> str:
            policy = Policy(self._exposure.system.rules | shown.rules)
            env |= {"PATH": os.pathsep.join(self.path)}
            return (await (await self.choose()).run(argv, env, policy, self.settings)).stdout

        if self._history.exists():
            await self._history.update(run)
        return False

    def _ended(self, process: Process) -> None:
        self._running.discard(process)
        if process.never_started:  # The back end may have stopped working.
            shutil.rmtree(self._proofs, ignore_errors=True)

    def _watch(self, process: Process, guarded: Guarded, carved: bool) -> None:
        entries = self._guard.entries_beside(guarded) if carved else None

        async def changed() -> bool:
            if self._guard.look(await self._guard.survey()) != guarded:
                return True
            return carved and self._guard.entries_beside(guarded) != entries

        process.checks.insert(0, changed)


def _with_full_path(argv: Sequence[StrPath], cwd: str, path: str) -> list[str]:
    name, *words = (os.fspath(word) for word in argv)
    if not (program := shutil.which(os.path.join(cwd, name) if "/" in name else name, path=path)):
        raise CannotCheck(f"Cannot run {name}: there is no such program.")
    return [program, *words]
