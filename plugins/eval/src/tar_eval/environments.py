"""The packages that a task's codebase needs. Each set is installed once, and copied for each use.

Installing runs no package's code: Python packages must have wheels, and npm's scripts are off.
"""

import asyncio
import hashlib
import json
import os
import re
import shutil
import sys
import sysconfig
import tempfile
import venv
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.storing import try_lock
from tarloop import CannotCheck, Settings, Toolbox, in_thread

from .cache_folder import eval_cache
from .reading import parse_toml
from .task import Environment

ENVIRONMENT = (".venv", "node_modules")
"""Where a workspace has its packages."""
Kind = Literal["python", "npm"]
FROM_INDEX: dict[Kind, re.Pattern[str]] = {
    "python": re.compile(r"(?!.*\.(whl|zip|gz|tar)$)\w[\w.\[\], <>=!~*+()-]*(;[^@/\n]*)?"),
    "npm": re.compile(r"(?!.*\.(tgz|gz|tar)$)(@\w[\w.-]*/)?\w[\w.-]*(@(?!\.)[\w.^~<>=*| +-]+)?"),
}
"""A name and its versions, as against a path, an address or an option."""


async def provide(environment: Environment, root: Path, settings: Settings) -> dict[str, Path]:
    """Make the environment ready for the workspace at `root`, and name its toolchains.

    `settings` are this machine's own, so `cache_dir` lasts from one run to the next.
    """
    if environment.npm:
        modules = await _installed("npm", environment.npm, settings) / "node_modules"
        await in_thread(lambda: _add_modules(modules, root))
    if environment.python:
        packages = await _installed("python", environment.python, settings)
        await in_thread(lambda: _add_venv(packages, root))
        return {"python": root / ".venv"}
    return {}


async def pinned(environment: Environment, settings: Settings) -> Environment:
    """With the versions that it resolves to today. Of npm's, only the named packages are pinned."""
    python, npm = [], []
    if environment.python:
        folder = await _installed("python", environment.python, settings)
        python = [f"{d.name}=={d.version}" for d in metadata.distributions(path=[str(folder)])]
    if environment.npm:
        folder = await _installed("npm", environment.npm, settings)
        named = json.loads((folder / "package.json").read_bytes())["dependencies"]
        npm = [f"{name}@{version}" for name, version in named.items()]
    pins = {"python": tuple(sorted(python, key=str.lower)), "npm": tuple(sorted(npm))}
    return environment.model_copy(update=pins)


async def _installed(kind: Kind, packages: Sequence[str], settings: Settings) -> Path:
    for package in packages:
        if not FROM_INDEX[kind].fullmatch(package):
            raise CannotCheck(f"{package!r} is not a package's name and version.")
    key = repr((sorted(packages), sys.implementation.cache_tag, sysconfig.get_platform()))
    name = f"{kind}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    folder = eval_cache(settings) / "environments" / name
    if await in_thread(lambda: _is_whole(folder)):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    async with locked(folder):
        if not _is_whole(folder):
            shutil.rmtree(folder, ignore_errors=True)
            await _install(kind, packages, folder, settings)
    return folder


@asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    """It waits without a thread, which the holder may need."""
    with folder.with_suffix(".lock").open("w") as lock:
        while not try_lock(lock.fileno()):
            await asyncio.sleep(0.1)
        yield


def _census(folder: Path) -> bytes:
    """A digest of its files' names and sizes."""
    paths = sorted(f"{top}/{name}" for top, _, names in os.walk(folder) for name in names)
    sizes = [(path.removeprefix(str(folder)), os.lstat(path).st_size) for path in paths]
    return hashlib.sha256(repr(sizes).encode()).digest()


def _is_whole(folder: Path) -> bool:
    try:
        return folder.with_suffix(".census").read_bytes() == _census(folder)
    except FileNotFoundError:
        return False


async def _install(kind: Kind, packages: Sequence[str], folder: Path, settings: Settings) -> None:
    """The folder appears only when it is complete."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        empty, target = Path(temporary, "empty"), Path(temporary, "packages")
        empty.mkdir()
        target.mkdir()
        if kind == "python":
            argv = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-compile"]
            argv += ["--disable-pip-version-check", "--no-cache-dir", f"--target={target}"]
        else:
            argv = ["npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--save-exact"]
            argv += ["--legacy-peer-deps", f"--prefix={target}"]
        own = settings.override(cache_dir=Path(temporary, "cache"))
        async with Toolbox(empty, tools=[], settings=own, one_shot=True) as box:
            sandbox = box.context.service(Sandbox)
            done = await sandbox.run([*argv, *packages], network=True, writable=[target])
        if done.returncode:
            said = re.sub(r"//[^/@\s]+@", "//", done.stderr).strip()[-500:]
            raise CannotCheck(f"Cannot install {', '.join(packages)}: {said}")
        folder.with_suffix(".census").write_bytes(_census(target))
        target.rename(folder)


def _add_modules(modules: Path, root: Path) -> None:
    name = _read(root / "package.json").get("name")
    if name and isinstance(name, str) and (modules / name).exists():
        raise _holds_project(name)
    shutil.copytree(modules, _vacant(root / "node_modules"), symlinks=True)


def _add_venv(packages: Path, root: Path) -> None:
    """The project is importable from its own files, as if installed in editable mode."""
    project = _read(root / "pyproject.toml").get("project")
    project = project if isinstance(project, dict) else {}
    name, version = (re.sub(r"[^\w.]", "_", str(project.get(k, ""))) for k in ("name", "version"))
    if name and any(metadata.distributions(name=name, path=[str(packages)])):
        raise _holds_project(name)
    prefix = _vacant(root / ".venv")
    venv.create(prefix, symlinks=True)
    site = next(prefix.glob("lib/*/site-packages"))
    shutil.copytree(packages, site, dirs_exist_ok=True)
    (site / "project.pth").write_text(f"{root / 'src' if (root / 'src').is_dir() else root}\n")
    if name:
        (info := site / f"{name}-{version or 0}.dist-info").mkdir()
        text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version or 0}\n"
        (info / "METADATA").write_text(text)


def _vacant(path: Path) -> Path:
    """Whatever the codebase has there, such as a link that leads out, makes way."""
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    return path


def _read(path: Path) -> dict[str, Any]:
    if path.is_symlink() or not path.is_file():
        return {}
    return parse_manifest(path.name, path.read_bytes())


def parse_manifest(name: str, data: bytes) -> dict[str, Any]:
    """A TOML or JSON file's table. One that is broken is empty: the test runner will say why."""
    try:
        found = (parse_toml if name.endswith(".toml") else json.loads)(data.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _holds_project(name: str) -> CannotCheck:
    return CannotCheck(f"The environment holds a release of {name}, which may have the solution.")
