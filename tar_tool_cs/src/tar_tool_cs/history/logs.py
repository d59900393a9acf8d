"""Lists of commits: those of a path, and those that added or removed a text."""

from collections import Counter
from collections.abc import Iterator

from tar_toolkit.changes import shown
from tar_toolkit.text import count, decode
from tarloop import ToolError, clip

from .repository import Change, Commit, Report, Repository

_FILES_SHOWN, _LINES_SHOWN, _LINE_CHARS = 3, 3, 160
_NEXT = "For a commit's message and diff, give its hash as the query."


def log(repository: Repository, path: str, limit: int) -> Report:
    """The newest commits that changed a path. A file is followed through its renames."""
    commits = repository.log(repository.head, path, limit + 1)
    lines = []
    for commit in commits[:limit]:
        moved = [one for one in commit.changes if one.old_path != one.path]
        lines.append(str(commit) + "".join(f" (was {shown(one.old_path)})" for one in moved[:1]))
    return _report(f" changed {path}" if path else "", commits, lines, limit)


def log_of_text(repository: Repository, text: str, path: str, limit: int) -> Report:
    """The newest commits that changed how often a text occurs, each with those lines."""
    commits = repository.log(repository.head, path, limit + 1, text)
    lines = []
    for commit in commits[:limit]:
        lines.append(str(commit))
        for change in commit.changes[:_FILES_SHOWN]:
            lines += _lines_with(repository, commit, change, text)
        if more := len(commit.changes[_FILES_SHOWN:]):
            lines.append(f"  [{count(more, 'more file')}]")
    what = f" added or removed `{clip(text, 80)}`" + (f" in {path}" if path else "")
    return _report(what, commits, lines, limit)


def _report(what: str, commits: list[Commit], lines: list[str], limit: int) -> Report:
    data = {"commits": [commit.data() for commit in commits[:limit]]}
    if not commits:
        return Report([f"No commit{what}."], data)
    if len(commits) > limit:
        head = f"The newest {count(limit, 'commit')}{what and f' that{what}'}; `limit` shows more."
    else:
        head = f"{count(len(commits), 'commit')}{what}, newest first."
    return Report([head, *lines, _NEXT], data, truncated=len(commits) > limit)


def _lines_with(repository: Repository, commit: Commit, change: Change, text: str) -> Iterator[str]:
    """The lines with the text's first line that the commit removed or added."""
    wanted, name = text.strip().partition("\n")[0], shown(change.path)
    try:
        old = repository.content(f"{commit.hash}^", change.old_path) if change.old_mode else None
        new = repository.content(commit.hash, change.path)
    except ToolError:
        yield f"  {name}: too large to show, or not in this clone"
        return
    before, after = (
        Counter(line.strip() for line in decode(side or b"").split("\n") if wanted in line)
        for side in (old, new)
    )
    marked = [*(f"-{line}" for line in before - after), *(f"+{line}" for line in after - before)]
    for line in marked[:_LINES_SHOWN] or ["changed"]:
        yield f"  {name}: {'binary' if chr(0) in line else line[:_LINE_CHARS]}"
