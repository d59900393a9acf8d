"""Notices a change to the files that git ignores, which tests can read like any other."""

import hashlib
import os

from tar_toolkit.languages import installed
from tar_toolkit.toolchains import Projects
from tar_toolkit.workspace import Tree, Workspace
from tarloop import Context

MAX_FILES = 10_000


def ignored_fingerprint(ctx: Context, tree: Tree) -> str | None:
    """Changes when an ignored or secret file does. None if there are too many to look at.

    Environments are left out, as each has a fingerprint of its own.
    """
    workspace = ctx.service(Workspace)
    environments = set(ctx.service(Projects).environments())
    # No test depends on what these hold, and the user's own tools change it all the time.
    caches = {".git", *(n for p in installed() for n in (*p.cache_folders, *p.bytecode_folders))}
    secrets = map(workspace.relative, workspace.secret_paths())
    waiting = sorted({*tree.ignored, *secrets})
    stamps: list[tuple[str, int, int, int]] = []
    while waiting:
        if len(stamps) + len(waiting) > MAX_FILES:
            return None
        path = waiting.pop()
        if path in environments or os.path.basename(path) in caches:
            continue
        full = workspace.root / path
        try:
            if full.is_dir() and not full.is_symlink():
                waiting += (f"{path}/{name}" for name in sorted(os.listdir(full)))
            else:
                status = full.stat()
                stamps.append((path, status.st_ino, status.st_size, status.st_ctime_ns))
        except OSError:
            continue
    return hashlib.sha256(ascii(stamps).encode()).hexdigest()
