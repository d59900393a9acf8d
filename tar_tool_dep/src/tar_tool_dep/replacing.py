"""Exchanges environments for finished ones: all of them, or none."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path

from tar_toolkit.files import remove_tree
from tar_toolkit.workspace import Tree, Workspace
from tarloop import CannotCheck, in_thread


def refuse_project_files(workspace: Workspace, tree: Tree, targets: Iterable[Path]) -> None:
    """Raise `CannotCheck` unless each path can be replaced with no loss of the project's files."""
    for target in targets:
        name = workspace.relative(target)
        if workspace.resolve(target, write=True) != target:
            raise CannotCheck(f"{name} is a link. Install by hand where it leads.")
        if name in tree.files or name in tree.folders:
            raise CannotCheck(f"{name} is among the project's own files, so it is not replaced.")


@asynccontextmanager
async def replaced(replacements: Mapping[Path, Path]) -> AsyncIterator[None]:
    """Put each finished file or folder in its target's place, and back again if the block fails.

    Each is first brought beside its target, since that can take long or fill the disk.
    """
    async with AsyncExitStack() as cleanup:
        holders = {}
        for target, finished in replacements.items():
            holders[target] = holder = Path(tempfile.mkdtemp(prefix=".tarloop-", dir=target.parent))
            cleanup.push_async_callback(in_thread, partial(remove_tree, holder))
            (holder / ".gitignore").write_text("*\n")
            await in_thread(partial(shutil.move, finished, holder / "new"))
        with ExitStack() as rollback:
            for target, holder in holders.items():
                if os.path.lexists(target):
                    os.rename(target, holder / "old")
                    rollback.callback(os.rename, holder / "old", target)
                os.rename(holder / "new", target)
                rollback.callback(os.rename, target, holder / "new")
            yield
            rollback.pop_all()
