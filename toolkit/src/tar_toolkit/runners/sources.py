"""The workspace's text, as far as a tool may see it."""

from pathlib import Path

from tarloop import Context, ToolError

from ..text import decode
from ..workspace import Workspace

MAX_BYTES = 4 << 20


def read_source(ctx: Context, path: Path | str) -> str:
    """The start of a file. Empty if it is missing, secret or outside the workspace."""
    try:
        if not (ctx.workspace / path).is_file():
            return ""
        with ctx.service(Workspace).resolve(str(path)).open("rb") as file:
            return decode(file.read(MAX_BYTES))
    except OSError, ValueError, ToolError:
        return ""
