"""What git adds to the ignore files: the excludes of the user and repository, and tracked files."""

import errno
import os
import re
from contextlib import suppress
from pathlib import Path
from time import time_ns

from tarloop import CannotCheck, ToolError

from ..git import git, users_path
from .patterns import NO_PATTERNS, Patterns
from .tree import Stamp, is_recent, raise_if_exhausted, read_regular, stamp_of

MAX_IGNORE_BYTES = 1 << 20
MAX_WILDCARDS = 20_000
MAX_PATTERN_CHARS = 500


def ignore_text(path: str | Path) -> str:
    """Like git, it takes an unreadable file or a link as empty."""
    try:
        text = read_regular(path, MAX_IGNORE_BYTES).decode("utf-8-sig", "surrogateescape")
    except OSError as error:
        raise_if_exhausted(error, str(path))
        if error.errno == errno.EFBIG:
            raise CannotCheck(f"Cannot use {path}: {error.strerror}.") from None
        return ""
    patterns = re.sub(r"(?m)^#.*", "", text)
    longest = max(map(len, patterns.split("\n")))
    if longest > MAX_PATTERN_CHARS or sum(map(patterns.count, "*?[")) > MAX_WILDCARDS:
        raise CannotCheck(
            f"Cannot use {path}: the limits are {MAX_PATTERN_CHARS} characters in a pattern, and "
            f"{MAX_WILDCARDS:,} wildcards in all."
        )
    return text


class Repository:
    """The repository around a folder, if any, as seen from that folder."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self._folder, self._prefix = folder, prefix
        self._stamps: dict[str, Stamp | None] = {}
        self._tracked: frozenset[str] | None = None
        self._index: Path | None = None
        self._worktrees: set[str] = set()
        top = next((f for f in (folder, *folder.parents) if os.path.exists(f / ".git")), None)
        if not top:
            self._note(folder / ".git")
        self.patterns = self._read(top) if top else NO_PATTERNS

    def _read(self, top: Path) -> Patterns:
        data = top / ".git"
        if pointer := ignore_text(data):  # A worktree or a submodule.
            data = top / pointer.removeprefix("gitdir:").strip()
        self._index = data / "index"
        common = data / ignore_text(data / "commondir").strip()
        if os.path.exists(self._index):  # A bare one has nothing but its worktrees.
            self._find_worktrees(common / "worktrees")
        patterns = NO_PATTERNS.plus(self._users_excludes())
        patterns = patterns.plus(ignore_text(self._note(common / "info/exclude")))
        for name in self._folder.relative_to(top).parts:
            patterns = patterns.plus(ignore_text(self._note(top / ".gitignore")))
            if patterns.fits(name, True):  # The user chose a folder that is no part of it.
                return NO_PATTERNS
            patterns, top = patterns.inside(name), top / name
        return patterns

    def _users_excludes(self) -> str:
        """The global ignore file. git is started only if the user's settings may name one."""
        home = os.path.expanduser("~")
        config = Path(os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config", "git")
        path, settings = config / "ignore", b""
        for file in (Path(home, ".gitconfig"), config / "config"):
            with suppress(OSError):
                settings += read_regular(os.path.realpath(self._note(file)), MAX_IGNORE_BYTES)
        if re.search(rb"(?i)excludesfile|\[include", settings):
            with suppress(ToolError):
                path = self._folder / users_path(self._folder, "core.excludesFile")
        return ignore_text(os.path.realpath(self._note(path)))

    def _find_worktrees(self, records: Path) -> None:
        with suppress(OSError):
            for record in self._note(records).iterdir():
                pointer = record / ignore_text(self._note(record / "gitdir")).strip()
                self._worktrees.add(os.path.relpath(pointer.parent, self._folder) + "/")

    def has_worktree_at(self, prefix: str) -> bool:
        """Whether that folder is another checkout of this repository, by git's own records."""
        name = prefix.removeprefix(self._prefix)
        return name in self._worktrees and os.path.isfile(self._folder / name / ".git")

    def _note(self, path: Path) -> Path:
        self._stamps[str(path)] = self._stamp(str(path))
        return path

    def _stamp(self, path: str) -> Stamp | None:
        now = time_ns()
        try:
            return stamp_of(path, os.stat(path), self._stamps.get(path), now)
        except OSError:
            return None

    def is_current(self) -> bool:
        for path, stamp in self._stamps.items():
            now = time_ns()
            if self._stamp(path) != stamp:
                return False
            if stamp and stamp.check and not is_recent(stamp.ctime_ns, now):
                self._stamps[path] = stamp._replace(check=0)  # From now on its times will tell.
        return True

    def depend_on_index(self) -> None:
        """From now on, `is_current` is false once git's index has changed."""
        if self._index and str(self._index) not in self._stamps:
            self._note(self._index)

    def tracks(self, relative: str) -> bool:
        """Whether git tracks this file, or any in this folder."""
        if self._tracked is None:
            listed = ""
            if self._index:
                self.depend_on_index()
                with suppress(ToolError):
                    listed = os.fsdecode(git(self._folder, "ls-files", "-z"))
            paths = set(listed.split("\0"))
            level = paths
            while level := {path.rpartition("/")[0] for path in level} - paths:
                paths |= level
            self._tracked = frozenset(paths)
        return relative.removeprefix(self._prefix) in self._tracked
