"""The warm servers of a Toolbox."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import cast

from tar_toolkit.languages import named
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Project
from tar_toolkit.workspace import Changes, Workspace
from tarloop import CannotCheck, Context, in_thread

from .checkers import Checkers
from .installed import InstalledCode
from .rpc import Refused, ServerDied
from .running import checker_timeout
from .servers import LanguageServer, Launch, Server
from .sources import Files, Sources

_Key = tuple[type[Server], Path]

MAX_IDLE = 12


class Servers:
    """A service. Each server runs in the sandbox, cannot write, and serves one caller at a time."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._sandbox = ctx.service(Sandbox)
        self._idle: dict[_Key, Server] = {}
        self._turns: dict[_Key, asyncio.Lock] = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def language_server(self, project: Project) -> AsyncIterator[LanguageServer]:
        """The project's language server, in step with the files, for the length of the block.

        Raises:
            CannotCheck: The language's pack has none, or it is not installed.
        """
        if not (pack := named(project.language)):
            raise CannotCheck(f"No language pack is called {project.language}.")
        checkers: Checkers = pack.load("checkers")
        async with self.use(*await checkers.language_server(self._ctx, project)) as server:
            yield server

    async def ask[S: Server, T](
        self, kind: type[S], launch: Launch, files: Files, work: Callable[[S], Awaitable[T]]
    ) -> T:
        """Do some work with a server, and once more with a new one if that one dies."""
        try:
            async with self.use(kind, launch, files) as server:
                return await work(server)
        except ServerDied:
            async with self.use(kind, launch) as server:
                return await work(server)

    @asynccontextmanager
    async def use[S: Server](
        self, kind: type[S], launch: Launch, files: Files | None = None
    ) -> AsyncIterator[S]:
        """A server that knows the files as they are now, or as the call found them in `files`.

        Work that is cut short ends the server.
        """
        key = (kind, launch.root)
        async with self._turns[key]:
            server, sound = self._idle.pop(key, None), False
            try:
                files = files or await self._ctx.service(Sources).current()
                if not server or not await self._bring_up_to_date(server, launch, files):
                    if server:
                        await server.aclose()
                    server = await self._spawn(kind, launch)
                    if launch.watched and not self._ctx.toolbox.one_shot:
                        server.installed = await in_thread(lambda: InstalledCode(launch.watched))
                    await server.start()
                try:
                    yield cast(S, server)
                except Refused:
                    sound = isinstance(server, LanguageServer)
                    raise
                sound = True
            finally:
                if server and sound:
                    self._idle[key] = server
                elif server:
                    await server.aclose()
        while len(self._idle) > MAX_IDLE:
            await self._idle.pop(next(iter(self._idle))).aclose()

    async def _bring_up_to_date(self, server: Server, launch: Launch, now: Files) -> bool:
        if server.launch != launch or not await server.connection.usable():
            return False
        changed = await in_thread(server.installed.changed) if server.installed else False
        if changed:
            return False
        before = server.files
        now = now if now.number > before.number else before
        changes = Changes.between(before.stamps, now.stamps)
        if before.tree.links != now.tree.links or server.is_outdated(changes, now):
            return False
        server.files = now
        await server.update(changes, before)
        return True

    async def _spawn[S: Server](self, kind: type[S], launch: Launch) -> S:
        files = await self._ctx.service(Sources).current()  # First, so that no change is missed.
        process = await self._sandbox.spawn(
            launch.argv, cwd=launch.root, env=launch.env, readable=launch.readable, read_only=True
        )
        server = kind(self._ctx.service(Workspace), launch, process, files)
        server.connection.timeout_s = checker_timeout(self._ctx)
        return server

    async def aclose(self) -> None:
        idle, self._idle = self._idle, {}
        await asyncio.gather(*(server.aclose() for server in idle.values()))
