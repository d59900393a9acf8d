"""The workspace: which paths a tool may use, and which files there are now."""

import asyncio
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from pydantic import PositiveInt

from tarloop import Context, Section, Settings, ToolError, UsageError, in_thread

from .ignored import IgnoredFolders
from .patterns import fits_any
from .scanner import Scanner
from .secrets import Secrets
from .tree import MAX_DEPTH, TICK_NS, Changes, Stamp, Tree, read_regular, stamp_of
from .watcher import WORTH_WATCHING

__all__ = [
    "MAX_FILE_BYTES",
    "TICK_NS",
    "Changes",
    "FileSettings",
    "Stamp",
    "Tree",
    "Workspace",
    "fits_any",
    "read_regular",
    "stamp_of",
]

MAX_FILE_BYTES = 32 << 20
"""The largest file that is read, edited or copied into a snapshot."""
MAX_PATH = 4096
_UNUSABLE = re.compile("[\0\ud800-\udc7f\udd00-\udfff]")


class FileSettings(Section):
    """The `[files]` table of the settings. A workspace can set none of these."""

    table = "files"

    secrets: tuple[str, ...] = ()
    """More secret files, as in .gitignore. `!name` shows one that is hidden by default."""
    max_files: PositiveInt = 100_000
    max_snapshot_mb: PositiveInt = 2_000
    watch: bool = True
    """False lists every folder at every call."""


_COMPARED_LATER = ContextVar[object]("tarloop_compared_later", default=None)


class Workspace:
    """The files that tools may use: get it with `ctx.service(Workspace)`. Any thread may use it."""

    def __init__(self, ctx: Context) -> None:
        self.root = ctx.workspace
        self.keep_warm = False
        """Whether to go on watching when the Toolbox closes, since it is likely to open again."""
        self._lock = threading.Lock()
        self._owner = ctx.settings
        spare = _SPARE.take(ctx.settings, self.root)
        self.settings: FileSettings = spare.settings if spare else self._owner.section(FileSettings)
        self._secrets: Secrets = (
            spare.secrets
            if spare
            else Secrets(self.root, self.settings.secrets, ctx.settings.state_dir)
        )
        self._hidden: set[str] = spare.hidden if spare else set()
        self._scanner: Scanner | None = spare.scanner if spare else None
        least = WORTH_WATCHING if ctx.toolbox.one_shot else 0
        self._watch_after = least if self.settings.watch else None
        watch = self.settings.watch and not ctx.toolbox.one_shot
        self._ignored = IgnoredFolders(self.root, self._secrets, self.settings.max_files, watch)
        if not spare:
            for own in (ctx.settings.state_dir, ctx.settings.cache_dir, ctx.settings.user_file()):
                if own == self.root:
                    raise UsageError(f"{own} holds tarloop's own files. Work in another folder.")
                self.hide(own)

    @property
    def origin(self) -> Path:
        """The real workspace, if this one is a view of it. Set it before the first scan."""
        return self._secrets.withheld.root

    @origin.setter
    def origin(self, path: Path) -> None:
        self._secrets.withheld.root = path

    def hide(self, path: Path) -> None:
        """Treat a file or folder of our own as secret, if it lies in the workspace."""
        real = Path(os.path.realpath(path))
        if self.root in real.parents and self.relative(real) not in self._hidden:
            with self._lock:
                self._hidden.add(self.relative(real))
                if self._scanner:
                    self._scanner.invalidate()

    def resolve(self, path: str | Path, write: bool = False) -> Path:
        """The real, absolute path, which need not exist. Raises `ToolError` if it is off limits."""
        text = os.fspath(path)
        if len(text) > MAX_PATH:
            raise ToolError(f"{text[:80]!r} is longer than a path's {MAX_PATH:,} characters.")
        if _UNUSABLE.search(text):
            raise ToolError(f"{text[:80]!r} is not a valid path.")
        named = os.path.join(self.root, text)
        real = Path(os.path.realpath(named))
        if not real.is_relative_to(self.root):
            raise ToolError(f"{text} is outside the workspace. Give a path relative to its root.")
        if len(real.parts) - len(self.root.parts) > MAX_DEPTH + 1:
            raise ToolError(f"{text[:80]}... is more than {MAX_DEPTH} folders deep.")
        if any(map(os.path.islink, (real, *real.parents))):  # realpath gave up, half way.
            raise ToolError(f"{text} leads into a loop of links.")
        folder, name = os.path.split(named)
        for form in {str(real), os.path.normpath(named), f"{os.path.realpath(folder)}/{name}"}:
            relative = self.relative(form)
            if os.path.isabs(relative):
                continue
            in_git = ".git" in relative.lower().split("/")
            if write and in_git:
                raise ToolError(f"{text} belongs to git, and no tool may change it.")
            if in_git or self.is_secret(relative):  # Git holds tokens, and secrets once committed.
                raise ToolError(f"{text} is hidden from every tool, since it may hold secrets.")
        if write and real.name.lower() == ".gitignore":
            self.survey()  # What is secret by the present rules is noted, and so stays hidden.
        return real

    def relative(self, path: str | Path) -> str:
        """The path as results show it: "." for the root, and absolute if it is outside."""
        full = os.path.normpath(os.path.join(self.root, path))
        return "." if full == str(self.root) else full.removeprefix(os.path.join(self.root, ""))

    def read(self, path: str | Path, limit: int = MAX_FILE_BYTES) -> bytes:
        """The bytes of a regular file that `resolve` allows, ignored or not."""
        try:
            return read_regular(self.resolve(path), limit)
        except OSError as error:
            raise ToolError(f"Cannot read {self.relative(path)}: {error.strerror}.") from None

    def read_text(self, path: str | Path, limit: int = MAX_FILE_BYTES) -> str:
        """As `read`, decoded by `tar_toolkit.text.decode`."""
        from ..text import decode

        return decode(self.read(path, limit))

    def is_secret(self, relative: str) -> bool:
        """Whether a path is secret. `resolve` also checks where links lead."""
        inside = f"{relative}/".lower()
        own = any(inside.startswith(f"{hidden}/".lower()) for hidden in tuple(self._hidden))
        return own or self._secrets.covers(relative)

    def secret_paths(self) -> list[Path]:
        """The secret files and folders that exist, in ignored folders too."""
        return [self.root / path for path in self.survey()[1]]

    def special_paths(self) -> list[Path]:
        """Each `.git`, socket, pipe and device, in ignored folders too."""
        return [self.root / path for path in self.survey()[2]]

    def survey(self) -> tuple[Tree, list[str], list[str]]:
        """The tree by a scan of names, and the secret and special paths, relative and sorted."""
        with self._lock:
            scanner = self._started()
            tree = scanner.tree if scanner.is_quiet() else scanner.scan(compare=False)
            seen, below = scanner.finds, self._ignored.search(tree.left_out)
            own = [path for path in self._hidden if os.path.lexists(self.root / path)]
        secrets = sorted({*seen.secrets, *below.secrets, *own})
        return tree, secrets, sorted(seen.special + below.special)

    def scan(self, last: bool = False, names_only: bool = False) -> Tree:
        """The visible files as they are now: the same object as before if nothing changed.

        Args:
            last: No scan will follow, so no watcher need be started.
            names_only: Do not compare every file. It costs next to nothing in a watched tree, but
                a stamp can then miss a write through a memory map or another hard link.

        Raises `CannotCheck` if the workspace cannot be read, or is past a limit.
        """
        with self._lock:
            self._watch_after = None if last else self._watch_after
            scanner = self._started()
            if (names_only or _COMPARED_LATER.get() is self) and scanner.is_quiet():
                return scanner.tree
            return scanner.scan(compare=not names_only)

    @contextmanager
    def compared_later(self) -> Iterator[None]:
        """Let this task's scans trust the watcher, which misses writes through a memory map.

        Scan before and after the block, and throw away its results if the two differ.
        """
        token = _COMPARED_LATER.set(self)
        try:
            yield
        finally:
            _COMPARED_LATER.reset(token)

    async def current(self, names_only: bool = False) -> Tree:
        """`scan`, in a thread unless the answer is known at once."""
        if names_only and (tree := self._if_quiet()):
            return tree
        async with self._turn:
            return await in_thread(lambda: self.scan(names_only=names_only))

    @property
    def sees_mapped_writes(self) -> bool:
        """After a scan: whether every write through a memory map is sure to change a stamp.

        It is false on tmpfs, overlay and network file systems, and among another user's files.
        """
        return bool(self._scanner and self._scanner.sees_mapped_writes)

    @property
    def is_watched(self) -> bool:
        """Whether a scan of names costs next to nothing while no file changes."""
        return bool(self._scanner and self._scanner.watcher)

    @cached_property
    def _turn(self) -> asyncio.Lock:
        return asyncio.Lock()

    def _if_quiet(self) -> Tree | None:
        if not self._lock.acquire(blocking=False):
            return None
        try:
            return self._scanner.tree if self._scanner and self._scanner.is_quiet() else None
        finally:
            self._lock.release()

    def _started(self) -> Scanner:
        self._scanner = self._scanner or Scanner(
            self.root,
            self.origin,
            self._secrets,
            self._hidden,
            self.settings.max_files,
            self._watch_after,
        )
        return self._scanner

    def close(self) -> None:
        with self._lock:
            self._ignored.close()
            scanner, self._scanner, self._watch_after = self._scanner, None, None
        if scanner and scanner.watcher and self.keep_warm:
            kept = self.settings, self._secrets, self._hidden, scanner
            _SPARE.put(_Warm(self._owner, self.root, os.getpid(), *kept))
        elif scanner:
            scanner.close()


class _Warm(NamedTuple):
    owner: Settings
    root: Path
    process: int
    settings: FileSettings
    secrets: Secrets
    hidden: set[str]
    scanner: Scanner


class _Spare:
    """Holds one closed workspace's scanner, so that each run of an Agent need not scan anew."""

    def __init__(self) -> None:
        self._warm: _Warm | None = None
        self._lock = threading.Lock()

    def put(self, warm: _Warm) -> None:
        with self._lock:
            old, self._warm = self._warm, warm
        if old:
            old.scanner.close()

    def take(self, owner: Settings, root: Path) -> _Warm | None:
        with self._lock:
            warm = self._warm
            if warm and warm.owner is owner and (warm.root, warm.process) == (root, os.getpid()):
                self._warm = None
                return warm
        return None


_SPARE = _Spare()
