"""Turns what a command wrote to its layer into one edit."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from tar_toolkit.changes import (
    Version,
    Write,
    diff,
    layer_writes,
    listed,
    present,
    shown,
    write_files,
)
from tar_toolkit.sandbox import Layer
from tar_toolkit.snapshots import mode_of
from tar_toolkit.workspace import Tree
from tarloop import Context, ToolError, ask_approval, in_thread

MAX_FILES = 5_000
MAX_BYTES = 256 << 20
_UNCHANGED = "Nothing was changed:"
_NAMED = 10


@dataclass
class Proposal:
    """A command's changes."""

    writes: list[Write] = field(default_factory=list)
    folders: dict[str, bool] = field(default_factory=dict)
    """True for a folder to make, and False for one to remove."""
    dropped: list[str] = field(default_factory=list)
    """What it wrote to among ignored files, installed packages and git's data."""

    def summary(self) -> list[str]:
        """A line for each kind of change."""
        above = {str(folder) for write in self.writes for folder in Path(write.path).parents}
        empty = {f"{path}/": made for path, made in self.folders.items() if path not in above}
        kinds = {
            "Changed": [w.path for w in self.writes if w.expected and w.new],
            "Created": [w.path for w in self.writes if not w.expected]
            + [path for path, made in empty.items() if made],
            "Deleted": [w.path for w in self.writes if not w.new]
            + [path for path, made in empty.items() if not made],
            "Not kept (ignored, installed packages or git's):": self.dropped,
        }
        return [f"{kind} {listed(paths, _NAMED)}." for kind, paths in kinds.items() if paths]


def propose(root: Path, layer: Layer, before: Tree) -> Proposal:
    """Read a layer's changes. It blocks.

    Args:
        before: The workspace's files when the layer was opened.

    Raises:
        ToolError: One of the changes is one that no edit may make, or there are too many.
    """
    changes = layer.changes()
    if secret := sorted(path for path, why in changes.left_out.items() if why == "secret"):
        raise ToolError(f"{_UNCHANGED} no tool may write {listed(secret)}, which may hold secrets.")
    size = sum(source.lstat().st_size for source in changes.files.values() if source)
    if len(changes.files) > MAX_FILES or size > MAX_BYTES:
        raise ToolError(
            f"{_UNCHANGED} a command may write {MAX_FILES:,} files, and {MAX_BYTES >> 20} MiB. "
            "Put its output in $TMPDIR, or in a folder that git ignores."
        )
    writes = layer_writes(root, changes.files, layer.opened_ns)
    for path, expected, _ in writes:
        if not expected and path in before.files:
            raise ToolError(f"{_UNCHANGED} {shown(path)} was removed while the command ran.")
        if expected and not os.access(root / path, os.W_OK, follow_symlinks=False):
            raise ToolError(f"{_UNCHANGED} {shown(path)} is read-only.")
    return Proposal(writes, changes.folders, sorted(map(shown, changes.left_out)))


async def keep(ctx: Context, command: str, proposal: Proposal) -> list[str]:
    """Have the changes approved, if there are any, and make them. Returns the files' paths.

    Raises:
        ToolError: They are denied, or one of the files has changed meanwhile.
    """
    if proposal.writes or proposal.folders:
        diffs = await in_thread(lambda: [_diff(ctx.workspace, write) for write in proposal.writes])
        preview = "\n".join([f"$ {command}", *proposal.summary(), "".join(diffs)])
        await ask_approval(preview, is_change=bool(proposal.writes))
        await write_files(ctx, proposal.writes, proposal.folders)
    return [shown(write.path) for write in proposal.writes]


def _diff(root: Path, write: Write) -> str:
    content, data = present(root, write.path)
    old = Version(mode_of(content), data) if content and data is not None else None
    text = diff(shown(write.path), old, write.new)
    if write.new and not old and write.new.mode & stat.S_IXUSR:  # Also true of a link.
        text += f"new file's mode {stat.filemode(write.new.mode)}\n"
    return text
