"""The command that makes an environment for a Python project that has none."""

import shlex
from pathlib import Path

from tar_toolkit.files import small_text

_BY_LOCK_FILE = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "pdm.lock": "pdm install",
    "pixi.lock": "pixi install",
    "Pipfile": "PIPENV_VENV_IN_PROJECT=1 pipenv install --dev",
    "environment.yml": "conda env create",
}
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt")


def setup_command(workspace: Path, project: str) -> str | None:
    """A shell command for the workspace's root, or None if the project declares nothing."""
    folder = workspace / project
    start = "" if project == "." else f"cd {shlex.quote(project)} && "
    for name, command in _BY_LOCK_FILE.items():
        if (folder / name).is_file():
            return start + command
    wanted = [f"-r {name}" for name in _REQUIREMENTS if (folder / name).is_file()]
    settings = small_text(folder / "pyproject.toml")
    if (folder / "setup.py").is_file() or "[project]" in settings or "[build-system]" in settings:
        wanted.insert(0, "-e .")
    if not wanted:
        return None
    return f"{start}python3 -m venv .venv && .venv/bin/pip install {' '.join(wanted)}"
