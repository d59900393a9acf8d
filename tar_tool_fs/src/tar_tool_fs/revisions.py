"""`read` with `rev`: a file or a folder as a git commit holds it."""

import os

from tar_toolkit.changes import shown
from tar_toolkit.git import commit_named, file_in_commit, git
from tar_toolkit.text import decode, some
from tar_toolkit.workspace import MAX_FILE_BYTES, Workspace
from tarloop import Context, Result, ToolError, in_thread

from .reading import show_file, split_place

_MAX_ENTRIES = 200


async def read_revision(
    ctx: Context, path: str, lines: str | None, symbol: str | None, rev: str
) -> Result:
    """Show a path as it was. Raises `ToolError` if it is secret, or was not there."""
    workspace = ctx.service(Workspace)
    path, lines, symbol = split_place(workspace, path, lines, symbol)
    name, root = workspace.relative(workspace.resolve(path)), workspace.origin
    if not (commit := await in_thread(lambda: commit_named(root, rev))):
        raise ToolError(f"This clone has no commit {rev[:200]!r}. `cs` mode history lists them.")
    content = await in_thread(lambda: file_in_commit(root, commit, name, MAX_FILE_BYTES))
    if content is None:
        return await in_thread(lambda: _list_folder(workspace, commit, name))
    await ctx.redact(decode(content))  # So that a part of one of its secrets is known too.
    return await in_thread(lambda: show_file(ctx, name, content, lines, symbol, commit))


def _list_folder(workspace: Workspace, commit: str, name: str) -> Result:
    listed = git(workspace.origin, "ls-tree", "-z", commit, "--", f":(literal){name}/")
    rows = (row.partition("\t") for row in os.fsdecode(listed).split("\0") if row)
    entries = [
        shown(os.path.basename(path)) + "/" * (" blob " not in fields)
        for fields, _, path in rows
        if not workspace.is_secret(path)
    ]
    if not entries:
        raise ToolError(
            f"{commit[:10]} has no {name}. `cs` mode history, with the path, shows when it came "
            "or moved."
        )
    return Result(
        status="ok",
        text=f"{name}/ at {commit[:10]}: {some(entries, _MAX_ENTRIES)}",
        data={"path": name, "rev": commit, "entries": entries},
        truncated=len(entries) > _MAX_ENTRIES,
    )
