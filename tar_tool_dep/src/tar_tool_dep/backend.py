"""What each language provides, and what all of them run their resolvers with."""

import os
import re
import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from tar_toolkit.caches.entries import InUse
from tar_toolkit.sandbox import Finished, Sandbox
from tar_toolkit.toolchains import Project, Toolchains
from tarloop import CannotCheck, Context, clip, in_thread

from .files import Files
from .graph import Graph
from .report import Report, hosts_only

_CREDENTIAL = re.compile(
    r"://(?:[^\s/:]*:)?([^\s/]+)@|(?:_authToken|_auth|_password|_PASSWORD)\s*=\s*[\"']?([^\s\"']+)"
)
_FULL = re.compile("no space left on device|disk quota exceeded|file too large", re.I)
_SHORTEST_CREDENTIAL = 6
_DAY = 86_400


def _hold_cache(ctx: Context) -> InUse:
    return InUse(ctx.settings.cache_dir / "dep")


class Backend(ABC):
    """One project, for the length of one call."""

    def __init__(self, ctx: Context, project: Project) -> None:
        self.ctx = ctx
        self.project = project
        self.root = project.root
        self.files = Files(ctx)
        self.toolchains = ctx.service(Toolchains)
        self.cache = ctx.settings.cache_dir / "dep"
        """Out of the reach of project code, which could otherwise forge what an index said."""
        self.secrets: set[str] = set()

    @staticmethod
    @abstractmethod
    def name_in(request: str) -> str | None:
        """The package that a request names, or None unless it is a plain name with versions."""

    def members(self) -> set[Path]:
        """The folders of the projects that share this one's lock and environment."""
        return set()

    def covers(self) -> set[Path]:
        """The folders of all other projects that are checked with this one."""
        return self.members()

    @abstractmethod
    async def check(self) -> Report: ...

    @abstractmethod
    async def graphs(self) -> list[Graph]:
        """What needs what, the most telling source first."""

    @abstractmethod
    async def attempt(self, requests: Sequence[str], run_tests: bool) -> Report: ...

    def lock_above(self, names: Iterable[str], top: Path) -> list[str]:
        """The gap, where a project uses the packages of a larger one that has the lock."""
        paths = (
            folder / name
            for folder in self.root.parents
            if folder.is_relative_to(top)
            for name in names
        )
        if not (lock := next(filter(os.path.lexists, paths), None)):
            return []
        shown = os.path.relpath(lock, self.files.root)
        return [f"Its packages are shared with the project of {shown}, which was not read."]

    def conceal(self, settings: str) -> None:
        """Keep the credentials in these index settings out of the result, even if echoed."""
        found = {"".join(groups) for groups in _CREDENTIAL.findall(settings)}
        found |= set(map(unquote, found))
        self.secrets |= {secret for secret in found if len(secret) >= _SHORTEST_CREDENTIAL}

    def cached(self, *names: str) -> Path:
        """A folder of the cache, made anew if something else is in its place."""
        folder = self.cache.parent
        for name in (self.cache.name, *names):
            if os.path.lexists(folder := folder / name) and not folder.is_dir():
                folder.unlink(missing_ok=True)
        self.ctx.state(_hold_cache)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @asynccontextmanager
    async def scratch(self) -> AsyncIterator[Path]:
        self.cached()
        for old in self.cache.glob("try-*"):  # Left by a process that was killed.
            with suppress(OSError):
                if time.time() - old.stat().st_mtime > _DAY:
                    await in_thread(partial(shutil.rmtree, old))
        folder = Path(tempfile.mkdtemp(prefix="try-", dir=self.cache))
        try:
            yield folder
        finally:
            await in_thread(lambda: shutil.rmtree(folder, ignore_errors=True))

    async def run(
        self,
        argv: Sequence[str | Path],
        *,
        cwd: Path,
        env: Mapping[str, str] | None = None,
        stdin: bytes | None = None,
        network: bool = False,
        readable: Iterable[Path] = (),
        writable: Iterable[Path] = (),
    ) -> Finished:
        """Run a package manager in the sandbox, where the workspace is read-only."""
        done = await self.ctx.service(Sandbox).run(
            [str(word) for word in argv],
            cwd=cwd,
            env=dict(env or {}),
            stdin=stdin,
            network=network,
            read_only=True,
            readable=list(readable),
            writable=list(writable),
            max_output=100_000_000,
        )
        if done.exceeded:
            raise CannotCheck(done.exceeded)
        if done.timed_out or done.cut:
            raise CannotCheck(f"{Path(argv[0]).name} ran out of time or room for output.")
        if done.returncode and (full := _FULL.search(done.stderr)):
            raise CannotCheck(
                f"{Path(argv[0]).name} could not write: {full[0].lower()}. Free some space, or "
                "name another folder in TARLOOP_CACHE_DIR."
            )
        return done

    def unanswered(self, what: str, output: str) -> CannotCheck:
        for secret in self.secrets:  # Before the cut, which could leave half of one.
            output = output.replace(secret, "[redacted]")
        stripped = map(str.strip, hosts_only(output).splitlines())
        lines = dict.fromkeys(line for line in stripped if line and not line.startswith("warning:"))
        return CannotCheck(f"{what}, so nothing was checked:\n" + clip("\n".join(lines), 600))
