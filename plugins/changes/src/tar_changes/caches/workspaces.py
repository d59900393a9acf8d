"""Which workspace each cache entry belongs to."""

import os
from pathlib import Path

from tar_toolkit.files import workspace_key

WORKSPACES = "workspaces"
"""The area that holds each workspace's path, in a file named by its key."""


def register_workspace(cache_dir: Path, workspace: Path) -> None:
    """Record the workspace's path, so that its entries can be evicted once it is deleted.

    Raises:
        OSError: The record cannot be written.
    """
    record = cache_dir / WORKSPACES / workspace_key(workspace)
    try:
        os.utime(record)
    except FileNotFoundError:
        from tar_toolkit.files import replace_file

        replace_file(record, os.fsencode(workspace))
