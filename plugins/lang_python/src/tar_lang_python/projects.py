"""Which of the folders with a Python manifest are projects."""

from collections.abc import Collection
from pathlib import Path

from tar_toolkit.toolchains import environments_in

from . import PYTHON
from .sandbox import VIRTUAL_ENVIRONMENT


def pick_projects(folders: set[str], files: Collection[str], workspace: Path) -> set[str]:
    """Leave out packages, where a module may be called setup.py, and lists of requirements.

    Args:
        folders: Those with a manifest, relative, and "" for the workspace's root.
        files: The workspace's visible files.
    """
    picked = {
        folder
        for folder in folders
        if not (folder and f"{folder}/__init__.py" in files)
        if "site-packages" not in folder.split("/")
    }
    firm = [name for name in PYTHON.manifests if name != "requirements.txt"]
    for folder in sorted(picked, reverse=True):
        if not any(f"{folder}/{name}".lstrip("/") in files for name in firm):
            # Folders of docs and tests often list requirements.
            is_inner = any(folder.startswith(f"{f}/" if f else "") for f in picked - {folder})
            if is_inner and not environments_in(workspace / folder, VIRTUAL_ENVIRONMENT):
                picked.remove(folder)
    return picked
