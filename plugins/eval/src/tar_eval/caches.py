"""A head start for each workspace's build cache.

Workspaces cannot share one: it would carry hidden tests and earlier answers to later runs, and
project code can write to it. So each gets its own copy of one that only an empty test has used.
"""

import hashlib
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from tar_toolkit.languages import named
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.tasks import TaskSupport
from tar_toolkit.toolchains import Toolchains
from tarloop import CannotCheck, Settings, Toolbox, in_thread

from .environments import locked, provide
from .packs import support
from .task import Environment, Task
from .trees import File, Tree, write_tree

_PROBE_ROOT = "probe-root"
"""The file in a seed that says where its probe ran."""


async def warm(box: Toolbox, task: Task, settings: Settings) -> None:
    """Fill the sandbox's cache, before any command has run in it."""
    if not (pack := named(task.language)) or not (probe := support(pack).probe(box.workspace)):
        return
    toolchains = box.context.service(Toolchains)
    try:
        toolchain = await toolchains.find(toolchains.owner(".", pack.name))
    except CannotCheck:  # The tool that needs the toolchain will say so.
        return
    kind = pack.name_for("packages")
    packages = Environment.model_validate(
        {key: listed for key, listed in task.environment.packages().items() if key == kind}
    )
    chosen = (box.settings.model_extra or {}).get("toolchains")
    # The workspace's own path differs each time, and says nothing about the toolchain.
    identity = repr((toolchain.description, chosen, probe, packages))
    key = hashlib.sha256(identity.replace(str(box.workspace), "").encode()).hexdigest()[:16]
    seed, cache = settings.cache_dir / "eval-seeds" / key, box.context.service(Sandbox).cache
    with suppress(OSError):  # It only saves time.
        if not seed.is_dir():
            seed.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            async with locked(seed):
                if not seed.is_dir():
                    await _grow(seed, {p: File(d) for p, d in probe.items()}, packages, settings)
        await in_thread(lambda: _plant(seed, cache, box.workspace, support(pack)))


async def _grow(seed: Path, files: Tree, packages: Environment, settings: Settings) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="tarloop-eval-", ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryDirectory(dir=seed.parent, ignore_cleanup_errors=True) as own,
    ):
        write_tree(files, root := Path(folder).resolve())
        box = Toolbox(
            root,
            tools=["tr"],
            settings=settings.model_copy(update={"tr": {}}),
            one_shot=True,
            state_dir=Path(own, "state"),
            cache_dir=Path(own, "cache"),
            toolchains=await provide(packages, root, settings),
        )
        cache = box.context.service(Sandbox).cache
        if (await box.call("tr")).status == "pass":
            (cache / _PROBE_ROOT).write_bytes(os.fsencode(root))
            cache.rename(seed)


def _plant(seed: Path, cache: Path, root: Path, language: TaskSupport) -> None:
    old_root = Path(os.fsdecode((seed / _PROBE_ROOT).read_bytes()))
    shutil.copytree(seed, cache, symlinks=True, dirs_exist_ok=True)
    language.move_cache(cache, old_root, root)
