"""What one commit changed, or all since a commit."""

import stat
from collections.abc import Callable, Sequence

from tar_toolkit.changes import Version, diff, shown
from tar_toolkit.snapshots import SUBMODULE, Snapshots, mode_of
from tar_toolkit.text import count, some
from tarloop import CannotCheck, ToolError, clip

from .repository import Change, Report, Repository

_DIFF_CHARS, _MESSAGE_CHARS, _MAX_DIFFS = 6_000, 1_000, 40
Contents = Callable[[Change], tuple[bytes | None, bytes | None]]
"""Gives a file's bytes before and after a change."""


def show_commit(repository: Repository, revision: str, path: str) -> Report:
    """A commit's message and diff. A merge is compared with its first parent."""
    commit, message, parents = repository.describe(revision)
    lines = [str(commit), *[clip(message, _MESSAGE_CHARS)] * bool(message)]
    if parents[1:]:
        lines.append(f"A merge, compared with its first parent, {parents[0][:10]}.")
    report = _between(repository, parents[0] if parents else None, revision, path)
    return Report(
        lines + report.lines, report.data | {"commits": [commit.data()]}, report.truncated
    )


def show_range(
    repository: Repository, title: str, old: str, new: str | None, path: str, limit: int
) -> Report:
    """The commits after `old`, and the diff from it to `new` or else to the present files."""
    commits = repository.log(f"{old}..{new or repository.head}", path, limit + 1)
    total = f"over {limit} commits" if commits[limit:] else count(len(commits), "commit")
    lines = [f"{title}: {total}{'' if new else ', and what is not committed'}."]
    lines += map(str, commits[:limit])
    report = _between(repository, old, new, path) if new else _until_now(repository, old, path)
    data = report.data | {"commits": [commit.data() for commit in commits[:limit]]}
    return Report(lines + report.lines, data, report.truncated or len(commits) > limit)


def _between(repository: Repository, old: str | None, new: str, path: str) -> Report:
    def contents(change: Change) -> tuple[bytes | None, bytes | None]:
        before = repository.content(old, change.old_path) if old else None
        return before, repository.content(new, change.path)

    return _diffs(repository.changes(old, new, path), contents, path)


def _until_now(repository: Repository, commit: str, path: str) -> Report:
    snapshots, is_chosen = repository.ctx.service(Snapshots), repository.chooser(path)
    old, new = snapshots.of_revision(commit).files, snapshots.take().files

    def mode(content: str | None) -> int:
        return mode_of(content) if content else 0

    def read(content: str | None) -> bytes | None:
        return snapshots.read(content) if content else None

    def differs(name: str) -> bool:
        """Git may have converted the line endings."""
        if not (name in old and name in new) or mode(old[name]) != mode(new[name]):
            return True
        before, after = snapshots.find(old[name]), snapshots.find(new[name])
        return before is None or after is None or before != after.replace(b"\r\n", b"\n")

    def contents(change: Change) -> tuple[bytes | None, bytes | None]:
        before, after = (repository.note(read(side.get(change.path))) for side in (old, new))
        is_converted = before and after and b"\r\n" not in before and b"\0" not in after
        return before, after.replace(b"\r\n", b"\n") if after and is_converted else after

    changes = [
        Change(name, name, mode(old.get(name)), mode(new.get(name)))
        for name in sorted(old.keys() | new.keys())
        if old.get(name) != new.get(name) and is_chosen(name) and differs(name)
    ]
    return _diffs(changes, contents, path)


def _diffs(changes: Sequence[Change], contents: Contents, path: str) -> Report:
    """Whole diffs, as many as fit. The other files are named."""
    names = [shown(change.path) for change in changes]
    if not changes:
        return Report([f"No file differs{f' in {path}' if path else ''}."], {"files": []})
    lines, left, room = [], [], _DIFF_CHARS * (3 if path else 1)
    for number, (name, change) in enumerate(zip(names, changes, strict=True)):
        text = _diff(change, contents) if number < _MAX_DIFFS else None
        if text and (len(text) <= room or len(changes) == 1):
            lines.append(text)
            room -= len(text)
        else:
            left.append(name)
    if left:
        lines.append(f"[Not shown, unless given as `path`: {some(left, 30)}]")
    return Report([f"{count(len(changes), 'file')} changed.", *lines], {"files": names}, bool(left))


def _diff(change: Change, contents: Contents) -> str:
    name = shown(change.path)
    if SUBMODULE in (change.old_mode, change.mode):
        return f"{name}: a submodule, at another commit"
    try:
        before, after = contents(change)
    except (ToolError, CannotCheck) as error:
        return f"{name}: not compared. {error}"
    moved = f"{shown(change.old_path)} moved to {name}\n" * (change.old_path != change.path)
    if before == after and change.old_mode == change.mode:
        return moved.rstrip("\n")
    old, new = _version(change.old_mode, before), _version(change.mode, after)
    return moved + diff(name, old, new).rstrip("\n")


def _version(mode: int, content: bytes | None) -> Version | None:
    if content is None:
        return None
    return Version(mode | 0o777 * stat.S_ISLNK(mode), content)
