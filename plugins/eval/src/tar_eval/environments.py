"""The packages that a task's codebase needs. Each set is installed once, and copied for each use.

The language packs say how, and run no package's code meanwhile.
"""

import asyncio
import hashlib
import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from tar_toolkit.files import try_lock
from tar_toolkit.languages import Language
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.tasks import PackageInstaller
from tarloop import CannotCheck, Settings, Toolbox, in_thread

from .cache_folder import eval_cache
from .packs import installers
from .task import Environment


async def provide(environment: Environment, root: Path, settings: Settings) -> dict[str, Path]:
    """Make the environment ready for the workspace at `root`, and name its toolchains.

    `settings` are this machine's own, so `cache_dir` lasts from one run to the next.
    """
    toolchains = {}
    for kind, packages in environment.packages().items():
        pack, installer = _installer(kind)
        folder = await _installed(kind, packages, settings)
        if toolchain := await in_thread(partial(installer.add, folder, root)):
            toolchains[pack.name] = toolchain
    return toolchains


async def pinned(environment: Environment, settings: Settings) -> Environment:
    """With the versions that it resolves to today."""
    pins = {}
    for kind, packages in environment.packages().items():
        folder = await _installed(kind, packages, settings)
        pins[kind] = tuple(sorted(_installer(kind)[1].pins(folder), key=str.lower))
    return environment.model_copy(update=pins)


def _installer(kind: str) -> tuple[Language, PackageInstaller]:
    if found := installers().get(kind):
        return found
    raise CannotCheck(f"No installed language pack installs the task's {kind} packages.")


async def _installed(kind: str, packages: Sequence[str], settings: Settings) -> Path:
    for package in packages:
        if not _installer(kind)[1].requirement.fullmatch(package):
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


async def _install(kind: str, packages: Sequence[str], folder: Path, settings: Settings) -> None:
    """The folder appears only when it is complete."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        empty, target = Path(temporary, "empty"), Path(temporary, "packages")
        empty.mkdir()
        target.mkdir()
        argv = _installer(kind)[1].command(target)
        own = settings.override(cache_dir=Path(temporary, "cache"))
        async with Toolbox(empty, tools=[], settings=own, one_shot=True) as box:
            sandbox = box.context.service(Sandbox)
            done = await sandbox.run([*argv, *packages], network=True, writable=[target])
        if done.returncode:
            said = re.sub(r"//[^/@\s]+@", "//", done.stderr).strip()[-500:]
            raise CannotCheck(f"Cannot install {', '.join(packages)}: {said}")
        folder.with_suffix(".census").write_bytes(_census(target))
        target.rename(folder)
