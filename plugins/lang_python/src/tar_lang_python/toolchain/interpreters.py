"""Which Python belongs to a project."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from tar_toolkit.files import entries, small_text
from tar_toolkit.toolchains import (
    environments_in,
    is_ours,
    read_toml,
    repository_top,
    stamp,
    upward,
    which,
)
from tarloop import CannotCheck

from ..sandbox import VIRTUAL_ENVIRONMENT
from .editables import find_editables


def is_python_environment(folder: str | Path) -> bool:
    """Whether a folder is a virtual or conda environment that has its interpreter."""
    marked = os.path.isfile(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")
    return marked and os.path.lexists(f"{folder}/bin/python")


def python_environments_in(folder: Path) -> list[Path]:
    """Those directly in a folder, whatever they are called, the usual names first."""
    return environments_in(folder, VIRTUAL_ENVIRONMENT)


def find_interpreter(folder: Path, workspace: Path, path: list[str]) -> tuple[Path, str]:
    """The interpreter, and how it was found if its path does not tell."""
    for prefix, source in _environments(folder, workspace):
        if is_python_environment(prefix):
            return prefix / "bin/python", source
    for directory in path:
        for name in ("python3", "python"):
            if found := which(name, [directory]):
                if not _is_pyenv_shim(found):
                    return found, "PATH"
                if real := _behind_pyenv(found, folder):
                    return real, "pyenv"
    raise CannotCheck(
        "No Python was found for this project. Run: uv venv, or python3 -m venv .venv"
    )


def _environments(folder: Path, workspace: Path) -> Iterator[tuple[Path, str]]:
    steps = list(upward(folder, repository_top(workspace)))
    for step in steps:
        found = python_environments_in(step)
        inside = step.is_relative_to(workspace)
        yield from ((prefix, "") for prefix in found if inside or prefix.name == ".venv")
    active = os.environ.get("VIRTUAL_ENV")
    if active and (not is_ours(active) or _serves(Path(active), workspace)):
        yield Path(active), "active"
    conda = os.environ.get("CONDA_PREFIX")
    if conda and os.environ.get("CONDA_DEFAULT_ENV") != "base":
        yield Path(conda), "active conda"
    for step in steps:
        if named := os.environ.get("UV_PROJECT_ENVIRONMENT"):
            yield step / named, "uv"
        yield from ((prefix, "poetry") for prefix in _poetry(step))
        yield from ((prefix, "conda") for prefix in _conda(step))


def _serves(prefix: Path, workspace: Path) -> bool:
    """Whether the project is installed there: then tarloop was put into the project's own."""
    roots = find_editables(prefix.glob("lib/python*/site-packages"), workspace).roots
    return any(Path(root).is_relative_to(workspace) for root in roots)


def _poetry(folder: Path) -> list[Path]:
    """Poetry names an environment after the project and a hash of its folder."""
    if not (folder / "poetry.lock").exists():
        return []
    cache = os.environ.get("POETRY_CACHE_DIR") or platformdirs.user_cache_path("pypoetry")
    config = _toml(platformdirs.user_config_path("pypoetry") / "config.toml").get("virtualenvs")
    named = config.get("path") if isinstance(config, dict) else None
    home = Path(os.environ.get("POETRY_VIRTUALENVS_PATH") or named or Path(cache, "virtualenvs"))
    digest = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(folder)).digest()).decode()[:8]
    chosen = {
        f"{name}-py{table.get('minor')}"
        for name, table in _toml(home / "envs.toml").items()
        if isinstance(table, dict)
    }
    found = [home / name for name in entries(home) if f"-{digest}-py" in name]
    return sorted(found, key=lambda path: (path.name in chosen, stamp(path)[1:2]), reverse=True)


def _toml(path: Path) -> dict[str, object]:
    try:
        return read_toml(path)
    except CannotCheck:
        return {}


def _conda(folder: Path) -> list[Path]:
    text = small_text(folder / "environment.yml") or small_text(folder / "environment.yaml")
    if not (name := re.search(r"""^name:\s*["']?([\w.-]+)""", text, re.M)):
        return []
    known = small_text(Path.home() / ".conda/environments.txt").splitlines()
    return [Path(prefix) for prefix in known if os.path.basename(prefix) == name[1]]


def _is_pyenv_shim(program: Path) -> bool:
    return program.parent.name == "shims" and (program.parents[1] / "versions").is_dir()


def _behind_pyenv(shim: Path, folder: Path) -> Path | None:
    """What the shim would run, without its 50 ms of shell. None stands for the system's."""
    root = shim.parents[1]
    files = [*(step / ".python-version" for step in (folder, *folder.parents)), root / "version"]
    named = os.environ.get("PYENV_VERSION") or next(filter(None, map(small_text, files)), "system")
    wanted = re.sub(r"#.*", "", named).replace(":", " ").split() or ["system"]
    installed = entries(root / "versions")
    for version in wanted:
        if version == "system":
            return None
        later = [name for name in installed if re.fullmatch(re.escape(version) + r"(\.\d+)+", name)]
        later.sort(key=lambda name: list(map(int, re.findall(r"\d+", name))), reverse=True)
        for name in [version] if version in installed else later:
            if found := which(shim.name, [root / "versions" / name / "bin"]):
                return found
    raise CannotCheck(
        f"pyenv has no Python of the version that {folder.name} asks for. "
        "Run `pyenv install` there, or make a .venv."
    )
