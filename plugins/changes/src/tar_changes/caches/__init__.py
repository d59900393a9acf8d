"""The plugin that keeps the cache folder within `max_cache_mb`.

Every Toolbox loads it, so it imports little. Measuring a large cache takes seconds, so that is left
to a background process, once an hour. A call pays for one look at a file's time.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from tarloop import Context, hookimpl

TARLOOP_API = 1
STAMP = "last-eviction"
"""The file in the cache folder whose time says when eviction was last started."""
_INTERVAL_S = 3600


@hookimpl
def after_tool_call(ctx: Context) -> None:
    with suppress(OSError):  # There is no cache folder yet, or it cannot be written.
        stamp = ctx.settings.cache_dir / STAMP
        try:
            age = time.time() - stamp.stat().st_mtime
        except FileNotFoundError:
            stamp.touch()
            age = 0
        if abs(age) > _INTERVAL_S:  # The clock may have been set back.
            stamp.touch()
            _start_eviction(ctx.settings.cache_dir, ctx.settings.max_cache_mb)
        ctx.service(_RegisteredWorkspace)


class _RegisteredWorkspace:
    """A service, so that a Toolbox registers its workspace once."""

    def __init__(self, ctx: Context) -> None:
        from .workspaces import register_workspace

        register_workspace(ctx.settings.cache_dir, ctx.workspace)


def _start_eviction(cache_dir: Path, limit_mb: float) -> None:
    import subprocess
    import threading

    process = subprocess.Popen(
        [sys.executable, "-m", f"{__name__}.eviction", cache_dir, str(limit_mb)],
        cwd=os.sep,  # `-m` imports from the current folder, which may be a project's.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    threading.Thread(target=process.wait, daemon=True).start()
