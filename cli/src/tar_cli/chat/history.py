"""What the user has typed in a workspace's chats, for the arrow keys and Ctrl-R."""

import hashlib
import os
import re
from pathlib import Path

from prompt_toolkit.history import FileHistory

from tarloop import Context

_MAX_SAVED_CHARS = 10_000
# A wrong guess here costs only a line of history, so this is wider than what results are rid of.
_MAY_BE_SECRET = re.compile(
    r"(?:key|token|secret|pass(?:word|wd|phrase)|credentials?)\W{0,3}(?:[:=]|\bis\b)\s*\S"
    r"|--(?:\w+-)?(?:key|token|secret|password)\s+\S"
    r"|\bbearer\s+\S"
    r"|://[^\s@?]*[@?]",
    re.I,
)


class History(FileHistory):
    """Every line can be recalled in this chat. Only `save` keeps one for later chats."""

    def __init__(self, state_dir: Path, workspace: Path) -> None:
        self._path = state_dir / "history" / hashlib.sha256(os.fsencode(workspace)).hexdigest()[:24]
        super().__init__(self._path)

    def store_string(self, string: str) -> None:
        """Write nothing: looking for secrets takes an `await`."""

    async def save(self, line: str, ctx: Context) -> None:
        """Add a line to the file, unless it starts with a space, is long or may hold a secret."""
        if line.startswith(" ") or len(line) > _MAX_SAVED_CHARS or _MAY_BE_SECRET.search(line):
            return
        if await ctx.redact(ctx.scrub(line)) != line:
            return
        try:
            self._path.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(0o700, exist_ok=True)
            self._path.touch(0o600)
            super().store_string(line.encode(errors="replace").decode())
        except OSError as error:
            ctx.toolbox.warn(f"Cannot save the history in {self._path}: {error.strerror}.")
