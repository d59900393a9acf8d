"""The workspace's part of its repository, without the secret files."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tar_toolkit.changes import shown
from tar_toolkit.git import commit_named, file_in_commit, git
from tar_toolkit.text import decode
from tar_toolkit.workspace import Workspace
from tarloop import Context, ToolError

from ..globs import is_glob, matcher

MAX_COMPARED_BYTES = 2 << 20
_FORMAT = "--format=%x00%x00%H%x00%as%x00%an%x00%s"
_COMMIT = re.compile(r"\0\0([0-9a-f]{40,64})\0([^\0]*)\0([^\0]*)\0([^\0]*)")
_CHANGE = re.compile(r":(\d+) (\d+) \w+ \w+ (?:R\d*\0([^\0]+)|[A-Z])\0([^\0]+)")


class Change(NamedTuple):
    """What happened to one file. A mode of 0 stands for no file."""

    old_path: str
    path: str
    old_mode: int
    mode: int


class Commit(NamedTuple):
    """One entry of a log."""

    hash: str
    date: str
    author: str
    subject: str
    changes: tuple[Change, ...] = ()

    def __str__(self) -> str:
        return f"{self.hash[:10]} {self.date} {self.author[:40]}: {self.subject[:200]}"

    def data(self) -> dict[str, str]:
        return {
            "hash": self.hash,
            "date": self.date,
            "author": self.author,
            "subject": self.subject,
        }


@dataclass
class Report:
    """An answer, before it is redacted and cut."""

    lines: list[str]
    data: dict[str, Any] = field(default_factory=dict)
    truncated: bool = False


class Repository:
    """Serves one call. Every method blocks, and raises `ToolError` if git fails."""

    def __init__(self, ctx: Context) -> None:
        self.ctx, self.workspace = ctx, ctx.service(Workspace)
        self._root = self.workspace.origin
        if not (head := self.commit("HEAD")):
            raise ToolError("The repository has no commit yet.")
        self.head = head
        self.is_shallow = self.git("rev-parse", "--is-shallow-repository").strip() == "true"
        self.texts: list[str] = []
        """The whole of each file that was read."""

    def git(self, command: str, *arguments: str) -> str:
        return git(self._root, command, *arguments).decode(errors="surrogateescape")

    def commit(self, revision: str) -> str | None:
        return commit_named(self._root, revision)

    def required_commit(self, revision: str) -> str:
        if commit := self.commit(revision):
            return commit
        advice = " It is shallow: `git fetch --unshallow` brings the rest." * self.is_shallow
        raise ToolError(f"This clone has no commit {revision[:200]!r}.{advice}")

    def merge_base(self, one: str, other: str | None) -> str:
        return self.git("merge-base", one, other or self.head).strip()

    def name(self, path: str) -> str:
        """A path from the workspace's root. Raises `ToolError` for a secret or outside one."""
        return self.workspace.relative(self.workspace.resolve(path or "."))

    def knows_path(self, text: str) -> bool:
        """Whether the text is a path of the workspace, or was one."""
        if os.path.isabs(text) or ".." in text.split("/") or "\n" in text:
            return False
        if os.path.lexists(self._root / text):
            return True
        looks_like_one = re.fullmatch(r"[\w./-]*(/[\w.-]+|\.\w+)", text)
        return bool(looks_like_one and self.git("rev-list", "-1", "HEAD", "--", text))

    def chooser(self, path: str) -> Callable[[str], bool]:
        """Says whether a file is not secret, and lies within a file, folder or glob."""
        name = self.name(path)
        fits = matcher(path) if self._is_glob(path) else None

        def is_chosen(file: str) -> bool:
            within = fits(file) if fits else name == "." or f"{file}/".startswith(f"{name}/")
            return within and not self.workspace.is_secret(file)

        return is_chosen

    def _is_glob(self, path: str) -> bool:
        return is_glob(path) and not os.path.lexists(self._root / path)

    def log(self, revisions: str, path: str, limit: int, text: str = "") -> list[Commit]:
        """The newest commits that changed a path or, in it, how often a text occurs."""
        name, is_filtered = self.name(path), bool(text) or self._is_glob(path)
        follows = name != "." and not self._is_glob(path) and not (self._root / name).is_dir()
        follows = follows and os.path.lexists(self._root / name)
        whole = self._is_glob(path) or name == "."
        is_top = not self.git("rev-parse", "--show-prefix").strip()
        output = self.git(
            *("log", _FORMAT, "--encoding=UTF-8", "-z", "--no-notes", "--no-color", "--relative"),
            *(("--raw", "--root", "-M") if is_filtered or follows else ()),
            "--follow" if follows else "--no-follow",
            *([f"-S{text}"] if text else []),
            f"--max-count={limit * 20 if self._is_glob(path) else limit * 2 if text else limit}",
            *(revisions, "--"),
            *([] if whole and is_top else ["." if whole else f":(literal){name}"]),
        )
        is_chosen, commits = self.chooser("" if follows else path), []
        parts = _COMMIT.split(output)[1:]
        for start in range(0, len(parts), 5):
            hash, date, author, subject, raw = parts[start : start + 5]
            changes = tuple(self._changes(raw, is_chosen))
            if changes or not is_filtered:
                commits.append(Commit(hash, date, shown(author), shown(subject), changes))
        return commits[:limit]

    def describe(self, commit: str) -> tuple[Commit, str, list[str]]:
        """A commit, the rest of its message, and its parents."""
        options = "-1", f"{_FORMAT}%x00%P%x00%b", "--encoding=UTF-8", "--no-notes", "--no-color"
        fields = shown(self.git("log", *options, commit, "--")).split("\0", 7)[2:]
        hash, date, author, subject, parents, body = fields
        return Commit(hash, date, author, subject), body.strip(), parents.split()

    def changes(self, old: str | None, new: str, path: str) -> list[Change]:
        """The files that differ between two commits. Without `old`, all of them."""
        options = "-r", "-z", "--raw", "--root", "-M", "--relative", "--no-commit-id"
        raw = self.git("diff-tree", *options, *filter(None, (old, new)))
        return self._changes(raw, self.chooser(path))

    def _changes(self, raw: str, is_chosen: Callable[[str], bool]) -> list[Change]:
        """A file that moved from or to a secret name is secret under both."""
        return [
            Change(source or path, path, int(old, 8), int(new, 8))
            for old, new, source, path in _CHANGE.findall(raw)
            if is_chosen(path) or (source and is_chosen(source))
            if not any(map(self.workspace.is_secret, (path, source or path)))
        ]

    def content(self, commit: str, path: str) -> bytes | None:
        """A file as a commit holds it. Raises `ToolError` if it is too large to compare."""
        return self.note(file_in_commit(self._root, commit, path, MAX_COMPARED_BYTES))

    def note(self, content: bytes | None) -> bytes | None:
        """Add a file's content to `texts`, and return it."""
        if content:
            self.texts.append(decode(content))
        return content
