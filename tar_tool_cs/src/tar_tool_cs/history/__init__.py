"""Mode `history`: tells from the query which of git's answers is wanted."""

import os
import re

from tar_toolkit.workspace import Workspace
from tarloop import Context, Result, ToolError, clip, in_thread

from ..answers import MAX_LIMIT, MAX_QUERY
from .blaming import blame
from .diffs import show_commit, show_range
from .logs import log, log_of_text
from .repository import Report, Repository

_DEFAULT_COMMITS = 15
_ROOM = 8_000
_LINES = re.compile(r"(?:(.+?):)?(\d{1,9})(?:-(\d{1,9})|:\d+)?")
_RANGE = re.compile(r"(\S+?)(\.\.\.?)(\S*)")
_LIKE_A_REVISION = re.compile(r"HEAD[~^@]\S*|[0-9a-f]{7,64}[~^]\d*")


async def search_history(ctx: Context, query: str, path: str, limit: int | None) -> Result:
    """Answer a query about the repository's past.

    Raises:
        ToolError: There is no repository, or the query or the path is refused.
    """
    if len(query) > MAX_QUERY or "\0" in query:
        raise ToolError(f"The query holds a NUL, or is over {MAX_QUERY:,} characters.")
    if limit is not None and limit < 1:
        raise ToolError("`limit` must be 1 or more.")
    most = min(limit or _DEFAULT_COMMITS, MAX_LIMIT)
    repository = await in_thread(lambda: Repository(ctx))
    report = await in_thread(lambda: _answer(repository, query, path, most))
    for text in repository.texts:  # So that a part of one of their secrets is known too.
        await ctx.redact(text)
    text = await ctx.redact("\n".join(report.lines))
    room = min(_ROOM * (3 if path or limit else 1), ctx.settings.max_result_chars * 9 // 10)
    notes = ["This clone is shallow: its oldest commit stands for all earlier ones."]
    shown = [clip(text, room, "give one file as `path`"), *notes * repository.is_shallow]
    return Result(
        status="ok",
        text="\n".join(shown),
        data=report.data,
        truncated=report.truncated or len(text) > room,
    )


def _answer(repository: Repository, query: str, path: str, limit: int) -> Report:
    word, workspace = query.strip(), repository.workspace
    if not word:
        return log(repository, path, limit)
    if len(word) > 2 and word[0] == word[-1] == '"':
        return log_of_text(repository, word[1:-1], path, limit)
    if (place := _LINES.fullmatch(word)) and _is_file(workspace, file := place[1] or path):
        is_hash = not place[1] and len(word) >= 7 and repository.commit(word)
        if not is_hash:
            return blame(repository, file, int(place[2]), int(place[3] or place[2]))
    if (ends := _RANGE.fullmatch(word)) and (old := repository.commit(ends[1])):
        new = repository.required_commit(ends[3]) if ends[3] else None
        old = repository.merge_base(old, new) if ends[2] == "..." else old
        return show_range(repository, word, old, new, path, limit)
    if commit := repository.commit(word):
        return show_commit(repository, commit, path)
    if _LIKE_A_REVISION.fullmatch(word):
        repository.required_commit(word)
    if word == path or (not path and repository.knows_path(word)):
        return log(repository, word, limit)
    return log_of_text(repository, query, path, limit)


def _is_file(workspace: Workspace, path: str) -> bool:
    return os.path.isfile(os.path.join(workspace.root, path))
