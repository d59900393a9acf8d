"""The Sandbox service."""

import asyncio
import hashlib
import os
import shutil
import tempfile
import weakref
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from copy import copy as shallow_copy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tarloop import CannotCheck, Context, in_thread

from ..changes.commands import around_command
from ..files.caches import InUse
from ..files.removal import remove_tree
from ..text import os_text
from ..workspace import Tree, Workspace
from . import backends
from .exposure import Exposure
from .guarded import Guard, Guarded
from .history import History
from .launcher import Launcher
from .layers import Layer, Layers
from .leaks import LeakCheck
from .limits import Limits
from .policy import Command, Policy, StrPath
from .process import Finished, Process
from .settings import SandboxSettings
from .variables import ImportRoots, allowed, defaults, search_paths, user_path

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
        cache = ctx.settings.cache_dir.resolve() / "sandbox" / key
        private = Path(tempfile.mkdtemp(prefix="tar")).resolve()
        self._remove_private = weakref.finalize(self, remove_tree, private)
        self._caches_in_use: list[InUse] = []
        self._take_folders(cache, private)
        self._import_roots: ImportRoots = {}
        self._checks_cache: Path | None = None
        """Set in `apart`: the cache that its own replaces."""
        self.backend: backends.Backend | None = None
        """None until the first command."""
        self._guard = Guard(ctx, self.cache)
        self._history = History(f"{workspace.origin}/.git", self.cache.with_suffix(".git"))
        self._expose_folders()
        self.granted_paths = self._exposure.granted_paths()
        self.shown: list[Path] = []
        """Readable by every command."""
        self._launcher = Launcher()
        self._proofs = self.cache.with_name("backends")
        self._choosing = asyncio.Lock()
        self._running: set[Process] = set()

    def _take_folders(self, cache: Path, private: Path) -> None:
        self._caches_in_use.append(InUse(cache))
        self.temp = private / "t"
        """Like `cache`, but removed with the Toolbox."""
        (self.temp / "home").mkdir(parents=True)
        self.cache = cache
        """Kept for this workspace and its views. Project code can write here, and plant links."""
        if not cache.is_dir() or not os.access(cache, os.W_OK):  # Slower, but it works.
            self.cache = private / "cache"
            self.cache.mkdir()

    def _expose_folders(self, copies: str = "") -> None:
        ctx, folders = self._ctx, (self.temp, self.cache)
        self._exposure = Exposure(ctx, self.settings, self.path, *folders, self._history)
        self.layers = Layers(ctx, self._exposure, self._guard, *folders, copies)
        """For views. Others use `layer()`."""

    @cached_property
    def apart(self) -> Sandbox:
        """This sandbox for commands that a model wrote, which must leave nothing for a check.

        It has a cache, a temp folder, a home and copies of the workspace of its own. A variable
        that names this sandbox's cache is pointed at that one's. It closes with this one.
        """
        other = shallow_copy(self)
        other._take_folders(
            self.cache.with_name(f"{self.cache.name}-apart"), self.temp.parent / "a"
        )
        other._expose_folders(copies="apart")
        other.layers.view = self.layers.view
        other._checks_cache = self.cache
        return other

    def variables(self) -> dict[str, str]:
        """Return the user's environment variables that each command is given."""
        return allowed(self.path, self.settings.variables)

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
        layer: Layer | None = None,
    ) -> Finished:
        """Run a command to its end. Nothing that it started outlives the call.

        It works on a private layer over the workspace. What it writes there is thrown away, unless
        the calling tool declares the effect `write`: then it is applied, and can be undone.

        Args:
            env: Added to the allowed variables.
            network: Reach the user's package index, with its credentials. Not for project code.
            read_only: It cannot write to the workspace at all, and so needs no layer.
            readable: Paths to show besides the workspace, the toolchains and the program's own.
            max_output: The bytes kept of each stream: its start and its end.
            layer: One from `layer()`, to use in place of a new one. Nothing is applied from it.

        Raises:
            CannotCheck: There is no sandbox, or no such program. Or a host was refused or down, or
                a secret file was saved while the command ran.
            ToolError: What it wrote cannot be applied.
        """
        process, piped = self._new(max_output), stdin is not None
        wishes = (network, read_only, readable, writable)
        async with AsyncExitStack() as stack:
            own = None if layer else await self._enter_layer(stack, read_only)
            layer = layer or own
            async with around_command(self._workspace.root, None if read_only else own):
                relay = await self._start(
                    process, argv, cwd, env, *wishes, layer, piped=piped, server=False
                )
                if stdin is not None:
                    process.write(stdin.encode() if isinstance(stdin, str) else stdin)
                    process.close_input()
                async with process.working():
                    done = await process.finish(timeout_s or self.settings.timeout_s)
                if layer and not read_only:
                    done = replace(
                        done, written=tuple(sorted((await in_thread(layer.changes)).files))
                    )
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

        Unless it is `read_only`, it has one layer for its whole life. Paths in its pipes may then
        be rewritten, so one whose messages carry their length needs `read_only`.
        """
        process = self._new(64_000)
        wishes = (network, read_only, readable, writable)
        async with AsyncExitStack() as stack:
            tree = None if read_only else await self._workspace.current()
            layer = await self._enter_layer(stack, read_only)
            await self._start(process, argv, cwd, env, *wishes, layer, piped=True, server=True)
            process.last_cleanup = stack.pop_all()
        if tree:
            self._expire(process, tree)
        return process

    @asynccontextmanager
    async def layer(self) -> AsyncIterator[Layer]:
        """Open a private layer for `run`, so that commands can share it or its changes be read.

        One command at a time may run on it. It is thrown away when the block ends.

        Raises:
            CannotCheck: There is no sandbox, or no room for the layer.
        """
        async with self.layers.open(await self.choose()) as layer:
            yield layer

    async def can_overlay(self) -> bool:
        """Whether layers are overlays, each cheap and apart from the others.

        Raises:
            CannotCheck: There is no sandbox.
        """
        return await self.layers.can_overlay(await self.choose())

    async def is_isolated(self) -> bool:
        """Whether commands that run at once share nothing: no file, port or granted service.

        Raises:
            CannotCheck: There is no sandbox.
        """
        return await self.can_overlay() and not (self.settings.writable or self.settings.ports)

    async def _enter_layer(self, stack: AsyncExitStack, read_only: bool) -> Layer | None:
        """A read-only command needs one only to see ignored files that a view has not copied."""
        if read_only and not (self.layers.view and self.layers.view.uncopied):
            return None
        return await stack.enter_async_context(self.layer())

    def blame(self, output: str) -> str | None:
        """If a failure's output shows that the sandbox caused it: why, and the grant it needs."""
        from .blame import blame, hidden_git, past_limit

        if (limit := past_limit(output)) or not self.settings.enabled:
            return limit
        guarded, workspace = self._guard.look(), self._workspace
        policy = self._exposure.policy(guarded, mounts=True, read_only=False)
        git = hidden_git(workspace.origin, guarded, self.granted_paths)
        linked = [folder for folders in self._import_roots.values() for folder in folders]
        passed, keys = {*self._variables(), "PWD"}, self._ctx.toolbox.secrets
        return blame(output, policy, workspace.root, passed, linked, keys, git, workspace.origin)

    def withheld(self) -> Withheld:
        """Tells what the user's shell has that a command lacks, and how to grant it."""
        from .withheld import Withheld

        policy = self._exposure.policy(self._guard.look(), mounts=True, read_only=False)
        keys = self._ctx.toolbox.secrets
        return Withheld(policy, self._workspace, self._variables(), self.granted_paths, keys)

    def add_import_roots(self, programs: Path, variable: str, roots: list[str]) -> None:
        """Say which folders the interpreter in `programs` imports from, as for editable installs.

        In a view or a copy, those in the workspace are added to `variable`, as the copy's own.
        """
        self._import_roots[variable, str(programs)] = roots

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
        for held in self._caches_in_use:
            held.close()

    def _new(self, max_output: int | None) -> Process:
        folders = (self._workspace.root, self.temp, self.cache, *self.granted_paths)
        return Process(max_output or self.settings.max_output, Limits(self.settings, folders))

    def _variables(self) -> dict[str, str]:
        own = {"TMPDIR": self.temp, "HOME": Path.home()}
        if self.settings.enabled:
            own |= {"HOME": self.temp / "home", "XDG_CACHE_HOME": self.cache}
        env = self.variables()
        keys = self._ctx.toolbox.secrets
        env = {name: text for name, text in env.items() if text not in keys}
        return defaults(self.cache) | {name: str(folder) for name, folder in own.items()} | env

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
        layer: Layer | None,
        *,
        piped: bool,
        server: bool,
    ) -> Relay | None:
        argv, cwd = list(map(os_text, argv)), os_text(cwd or ".")
        env = {os_text(name): os_text(value) for name, value in (env or {}).items()}
        for name, value in env.items():
            if self._checks_cache and Path(value).is_relative_to(self._checks_cache):
                env[name] = str(self.cache / Path(value).relative_to(self._checks_cache))
        readable, writable = list(map(os_text, readable)), list(map(os_text, writable))
        backend = await self.choose()
        workspace, given, readable = self._workspace, dict(env or {}), tuple(readable)
        copy = layer.copy_root if layer else None
        folder = os.path.normpath(workspace.root / (cwd or "."))
        variables = self._variables() | {"PWD": folder} | given
        words = _with_full_path(argv, folder, variables["PATH"])
        if copy or workspace.root != workspace.origin:
            variables |= search_paths(words[0], variables, self._import_roots, workspace)
        if any("\0" in text for text in (folder, *words, *variables, *variables.values())):
            raise CannotCheck(f"Cannot run {argv[0]}: an argument or a variable holds a NUL.")
        guarded = await self._guard.current()
        if self.settings.enabled and not copy:
            await self._check_for_leaks(process, guarded, has_layer=layer is not None)
        if self.settings.enabled and not read_only:
            await self._update_history()
            process.checks.append(self._update_history)
        try:
            relay, handlers = None, {}
            policy = self._exposure.policy(
                guarded,
                mounts=backend.mounts,
                read_only=read_only,
                copy=copy,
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
            if layer:
                command = await layer.adapt(command, process)
            if policy.ports and backend.mounts:
                from .ports import forward

                command = forward(command, process.cleanup, handlers)
        except BaseException:
            await process.cleanup.aclose()
            raise
        if server and self.settings.enabled:
            self._watch(process, guarded, carved=backend.name == "landlock" and not copy)
        process.cleanup.callback(self._ended, process)
        try:
            await process.start(backend.launch, command, piped_input=piped, streamed=server)
        except OSError as error:
            raise CannotCheck(f"Cannot start {argv[0]}: {error.strerror or error}.") from error
        self._running.add(process)
        return relay

    async def _check_for_leaks(self, process: Process, guarded: Guarded, has_layer: bool) -> None:
        """Have the process checked after its work, if it sees files of the real workspace."""
        guard = self._guard
        if view := self.layers.view:
            if not view.uncopied:
                return
            guard, guarded = view.guard, await view.guard.current()
        scratch = (self.temp, self.cache)
        process.after_work.append(LeakCheck(guard, guarded, has_layer, self.granted_paths, scratch))

    def _expire(self, process: Process, tree: Tree) -> None:
        """A layer does not follow the workspace, and keeps what a request wrote."""
        has_worked = False

        async def note_work() -> None:
            nonlocal has_worked
            has_worked = True

        async def is_outdated() -> bool:
            return has_worked or bool((await self._workspace.current()).changes_since(tree))

        process.after_work.append(note_work)
        process.checks.insert(0, is_outdated)

    async def _ask(self, env: dict[str, str], readable: Iterable[StrPath], argv: list[str]) -> str:
        """What a package manager prints, far from any settings of the repository."""
        with suppress(CannotCheck):
            done = await self.run(argv, cwd="/", env=env, read_only=True, readable=readable)
            return done.stderr if done.returncode else done.stdout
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
            self.cache.with_suffix(".overlay").unlink(missing_ok=True)

    def _watch(self, process: Process, guarded: Guarded, carved: bool) -> None:
        entries = self._guard.entries_beside(guarded) if carved else None

        async def changed() -> bool:
            if await self._guard.current() != guarded:
                return True
            return carved and self._guard.entries_beside(guarded) != entries

        process.checks.insert(0, changed)


def _with_full_path(argv: Sequence[StrPath], cwd: str, path: str) -> list[str]:
    name, *words = (os.fspath(word) for word in argv)
    if not (program := shutil.which(os.path.join(cwd, name) if "/" in name else name, path=path)):
        raise CannotCheck(f"Cannot run {name}: there is no such program.")
    return [program, *words]
