"""The base class of the `packages` capability."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import ClassVar
from urllib.parse import unquote

from tarloop import CannotCheck, Context, clip, in_thread

from ..files.caches import InUse
from ..languages import named
from ..sandbox import Finished, Sandbox
from ..toolchains import Project
from .files import ManifestFiles
from .graph import DependencyGraph
from .installation import Installation
from .report import PackageReport, hosts_only

_CREDENTIAL = re.compile(
    r"://(?:[^\s/:]*:)?([^\s/]+)@"
    r"|(?:_authToken|_auth|_password|_PASSWORD|\btoken|_TOKEN)\s*=\s*[\"']?(?:Bearer )?([^\s\"']+)"
)
_FULL = re.compile("no space left on device|disk quota exceeded|file too large", re.I)
_SHORTEST_CREDENTIAL = 6
_DAY = 86_400


def _hold_cache(ctx: Context) -> InUse:
    return InUse(ctx.settings.cache_dir / "dep")


class PackageManager:
    """The `packages` capability: one project's dependencies, for the length of one `dep` call.

    Subclass it, and override those of `check`, `graphs`, `attempt` and `prepare_install` that you
    can offer. The others give `unknown`, and say so. Any may raise `CannotCheck` to that effect.
    """

    manifests: ClassVar[tuple[str, ...]] = ()
    """Glob patterns of the files that declare dependencies. By default, the pack's `manifests`."""
    request_pattern: ClassVar[re.Pattern[str]] = re.compile(
        r"(\w[\w.-]*)(?:@[\w.+*^~<>=-]+)?", re.ASCII
    )
    """What the caller may ask for. Its first group is the package's name. It must not match an
    address, a path or an option, because requests end up on command lines."""
    request_example: ClassVar[str] = "name or name@1.0"
    """Shown when a request does not match."""
    install_folder: ClassVar[str] = ""
    """The name of the folder that packages are installed in, to shorten paths in test failures."""

    def __init__(self, ctx: Context, project: Project) -> None:
        self.ctx = ctx
        self.project = project
        self.root = project.root
        self.files = ManifestFiles(ctx)
        self.cache = ctx.settings.cache_dir / "dep"
        """Out of the reach of project code, which could otherwise forge what an index said."""
        self.secrets: set[str] = set()
        """Texts to keep out of the result."""

    async def check(self) -> PackageReport:
        """Find conflicts, missing packages and drift, with no network. See `check_report`."""
        raise self.not_offered("check")

    async def graphs(self) -> list[DependencyGraph]:
        """For `why`: what needs what. One graph for each source, the most reliable first."""
        raise self.not_offered("why")

    async def attempt(self, requests: Sequence[str], run_tests: bool) -> PackageReport:
        """For `try`: resolve the requests with the project's requirements, and change nothing.

        See `try_report`, and for `run_tests`, `compare_tests`.
        """
        raise self.not_offered("try")

    async def prepare_install(
        self, requests: Sequence[str], scratch: Path
    ) -> Installation | PackageReport:
        """For `install`: make ready the project's environment, with the requests added to it.

        Write only to `scratch`, an empty folder that lasts until the installation is in place.
        Return a failing report if the requirements have no solution.
        """
        raise self.not_offered("install")

    def not_offered(self, action: str) -> CannotCheck:
        """The error for an action that this pack lacks."""
        language = named(self.project.language)
        title = language.title if language else self.project.language
        return CannotCheck(f"The {title} pack does not offer `{action}`, so nothing was checked.")

    @classmethod
    def name_in(cls, request: str) -> str | None:
        """The package that a request names, or None unless it is a plain name with versions."""
        match = cls.request_pattern.fullmatch(request)
        return match[1] if match else None

    @classmethod
    def package_for(cls, name: str, known: Collection[str]) -> str:
        """Which of the known packages a requested name stands for. By default, itself."""
        return name

    @classmethod
    def has_undeclared_packages(cls, folder: Path) -> bool:
        """Whether a folder with none of `manifests` has packages all the same."""
        return False

    def members(self) -> set[Path]:
        """The folders of the projects that share this one's lock and environment."""
        return set()

    def covers(self) -> set[Path]:
        """The folders of all other projects that are checked with this one."""
        return self.members()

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
        """An empty folder in the cache, which is removed afterwards."""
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
        """Run a program in the sandbox, where the workspace is read-only, and wait for its end.

        With `network`, it reaches the hosts of the user's package indexes.

        Raises:
            CannotCheck: It ran out of time, memory or disk space.
        """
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
        """The error for a program that failed: `what` went wrong, then its output, redacted."""
        for secret in self.secrets:  # Before the cut, which could leave half of one.
            output = output.replace(secret, "[redacted]")
        stripped = map(str.strip, hosts_only(output).splitlines())
        lines = dict.fromkeys(line for line in stripped if line and not line.startswith("warning:"))
        return CannotCheck(f"{what}, so nothing was checked:\n" + clip("\n".join(lines), 600))
