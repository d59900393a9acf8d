"""What is judged: the files at the start, and the files now."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from pathspec import GitIgnoreSpec

from tar_toolkit.changes import run_changes, start_snapshot
from tar_toolkit.git import git
from tar_toolkit.languages import language_of
from tar_toolkit.snapshots import Snapshot, Snapshots, digest_in, examine, is_copied, mode_of
from tar_toolkit.text import decode
from tar_toolkit.workspace import Tree, Workspace
from tarloop import Context, ToolError

from . import names

_IGNORE_FILES = (".gitignore", ".ignore")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:(\w{64})\nsize (\d+)\n")


@dataclass(frozen=True)
class Version:
    """Files to run checks on."""

    snapshot: Snapshot
    without: frozenset[str]
    """Ignored files that are in the workspace, but not in this version."""


class _Texts(Mapping[str, str]):
    """A snapshot's files as text with plain line endings, each read when it is first asked for."""

    def __init__(self, snapshots: Snapshots, snapshot: Snapshot) -> None:
        self._snapshots, self._files = snapshots, snapshot.files
        self._read: dict[str, str] = {}

    def __getitem__(self, path: str) -> str:
        if path not in self._read:
            data = self._snapshots.find(self._files[path]) or b""
            self._read[path] = decode(data).replace("\r\n", "\n")
        return self._read[path]

    def __contains__(self, path: object) -> bool:
        return path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


@dataclass
class Change:
    snapshots: Snapshots
    start: Snapshot
    now: Snapshot
    seen: Snapshot
    """The workspace's visible files when the check began."""
    base: str
    """What the start is, in a few words."""
    strays: frozenset[str] = frozenset()
    """Ignored files that could steer the tests, and are not known to have been there at first."""
    staged: bool = False
    by_others: list[str] = field(default_factory=list)
    """Of a run's changed files, those that someone else changed, alone or as well."""

    @cached_property
    def paths(self) -> list[str]:
        return self.now.changes_since(self.start).paths

    @property
    def tree(self) -> Tree:
        assert self.seen.tree
        return self.seen.tree

    @cached_property
    def before(self) -> Mapping[str, str]:
        """The text of each file at the start."""
        return _Texts(self.snapshots, self.start)

    @cached_property
    def after(self) -> Mapping[str, str]:
        return _Texts(self.snapshots, self.now)

    def old(self, path: str) -> str:
        return self.before.get(path, "")

    def new(self, path: str) -> str:
        return self.after.get(path, "")

    @cached_property
    def first(self) -> Version:
        return self.version(self.start, self.strays)

    @cached_property
    def final(self) -> Version:
        return self.version(self.now, self.strays if self.staged else ())

    def restoring(self, paths: Iterable[str]) -> Version:
        """The final files, with these as they were at the start."""
        earlier = {path: self.start.files.get(path) for path in paths}
        return self.version(self.now.with_files(earlier), self.strays)

    def version(self, snapshot: Snapshot, without: Iterable[str] = ()) -> Version:
        absent = (p for p in self.paths if p not in snapshot.files and self.tree.ignores(p))
        return Version(snapshot, frozenset((*absent, *without)))

    @cached_property
    def is_in_place(self) -> bool:
        """Whether the final files are those in the workspace."""
        return not self.staged or (self.now.files == self.seen.files and not self.strays)


def of_run(ctx: Context) -> Change:
    """Since the run began, also if that was in another process. It blocks, as the others do."""
    assert ctx.run
    snapshots = ctx.service(Snapshots)
    seen = snapshots.take()
    written = run_changes(ctx)
    firsts = {path: was.first for path, was in written.items()}
    start = (start_snapshot(ctx) or seen).with_files(firsts)
    began = int(ctx.run.started.time * 1e9)

    def is_new(path: str) -> bool:
        return path not in firsts and os.lstat(ctx.workspace / path).st_ctime_ns >= began

    def is_own(path: str) -> bool:
        was = written.get(path)
        return was is not None and not was.interleaved and change.now.files.get(path) in was.last

    change = Change(snapshots, start, _with_ignored(ctx, seen, start, firsts), seen, "the start")
    change.by_others = [path for path in change.paths if not is_own(path)]
    change.strays = frozenset(filter(is_new, _ignored_test_files(change)))
    return change


def of_snapshot(ctx: Context, start: Snapshot, base: str) -> Change:
    snapshots = ctx.service(Snapshots)
    seen = snapshots.take()
    return _with_strays(Change(snapshots, start, _working(ctx, seen, start), seen, base))


def of_revision(ctx: Context, revision: str | None, staged: bool = False) -> Change:
    """Since a git revision, or with None since HEAD. Before the first commit, every file is new.

    Raises `ToolError` if the revision is empty, or this clone lacks it or its files.
    """
    snapshots = ctx.service(Snapshots)
    seen = snapshots.take()
    try:
        base = "HEAD" if revision is None else revision
        with ctx.service(Workspace).compared_later():
            start = _as_checked_out(snapshots, snapshots.of_revision(base), seen.files)
    except ToolError:
        if revision not in (None, "HEAD") or not _has_no_commit(ctx):
            raise
        start, base = seen.with_files(dict.fromkeys(seen.files)), "an empty repository"
    if not staged and (sparse := _not_checked_out(ctx, start, seen)):
        start = start.with_files(dict.fromkeys(sparse))
        base += ", as far as it is checked out"
    now = staged_files(snapshots, seen) if staged else _working(ctx, seen, start)
    return _with_strays(Change(snapshots, start, now, seen, base, staged=staged))


def _not_checked_out(ctx: Context, start: Snapshot, seen: Snapshot) -> list[str]:
    """The unchanged files that a sparse checkout leaves out. Nobody has deleted them."""
    if not (absent := start.files.keys() - seen.files.keys()):
        return []
    rows = os.fsdecode(git(ctx.service(Workspace).origin, "ls-files", "-t", "-z")).split("\0")
    if not (sparse := absent.intersection(row[2:] for row in rows if row.startswith("S "))):
        return []
    indexed = ctx.service(Snapshots).of_index().files
    return [path for path in sparse if indexed.get(path) == start.files[path]]


def staged_files(snapshots: Snapshots, seen: Snapshot) -> Snapshot:
    return _as_checked_out(snapshots, snapshots.of_index(), seen.files)


def in_repository(ctx: Context) -> bool:
    try:
        git(ctx.service(Workspace).origin, "rev-parse", "--git-dir")
    except ToolError:
        return False
    return True


def _has_no_commit(ctx: Context) -> bool:
    try:
        git(ctx.workspace, "rev-parse", "--verify", "HEAD")
    except ToolError:
        return in_repository(ctx)
    return False


def _working(ctx: Context, seen: Snapshot, start: Snapshot) -> Snapshot:
    """The working tree, with the source files that a new ignore rule would hide from the check."""
    plain = Change(ctx.service(Snapshots), start, seen, seen, "")
    hidden: list[str] = []
    for path in plain.paths:
        if path.endswith(_IGNORE_FILES):
            old, folder = set(plain.old(path).split("\n")), path[: path.rfind("/") + 1]
            rules = [line for line in plain.new(path).split("\n") if line not in old]
            with suppress(ValueError):
                matches = GitIgnoreSpec.from_lines(rules).match_file
                hidden += (
                    file
                    for file in filter(language_of, plain.tree.ignored)
                    if file.startswith(folder) and matches(file[len(folder) :])
                )
    return _with_ignored(ctx, seen, start, hidden)


def _with_ignored(
    ctx: Context, seen: Snapshot, start: Snapshot, named: Iterable[str] = ()
) -> Snapshot:
    """With those ignored files that were edited, or that were visible at the start."""
    assert seen.tree
    found = {}
    for path in filter(seen.tree.ignores, {*start.files, *named} - seen.files.keys()):
        content, data = examine(ctx.workspace / path)
        if content and data is not None:
            ctx.service(Snapshots).keep(mode_of(content), data)
        found[path] = content
    return seen.with_files(found) if found else seen


def _ignored_test_files(change: Change) -> list[str]:
    return [
        path
        for path in change.tree.ignored
        if path not in change.now.files and not names.is_scratch(path) and not path.endswith(".log")
        if names.is_named_for_tests(path)
    ]


def _with_strays(change: Change) -> Change:
    """Ignored test data is taken to have been there all along, unless what is ignored changed."""
    hiding = any(path.endswith(_IGNORE_FILES) for path in change.paths)
    found = _ignored_test_files(change)
    change.strays = frozenset(p for p in found if hiding or names.steers_runner(p))
    return change


def _as_checked_out(snapshots: Snapshots, stored: Snapshot, now: Mapping[str, str]) -> Snapshot:
    """Git stores text with LF and large files as pointers. Where that is all, take our file."""

    def is_same(blob: str, content: str) -> bool:
        data = snapshots.find(blob)
        if data is None or mode_of(blob) != mode_of(content):
            return False
        if pointer := _LFS_POINTER.fullmatch(data):
            if is_copied(content):
                return digest_in(content) == pointer[1].decode()
            return digest_in(content).startswith(f"~{pointer[2].decode()}-")
        return b"\0" not in data and data == (snapshots.find(content) or b"\0").replace(
            b"\r\n", b"\n"
        )

    differing = (p for p, blob in stored.files.items() if now.get(p, blob) != blob)
    return stored.with_files({p: now[p] for p in differing if is_same(stored.files[p], now[p])})
