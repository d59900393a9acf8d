"""A head start for each workspace's build cache.

Workspaces cannot share one: it would carry hidden tests and earlier answers to later runs, and
project code can write to it. So each gets its own copy of one that only an empty test has used.
"""

import hashlib
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Toolchains
from tarloop import CannotCheck, Settings, Toolbox, in_thread

from .environments import locked, provide
from .task import Environment, Task
from .trees import File, Tree, write_tree

_GO = "bufio bytes context encoding/json math/rand regexp slices sort strings time"
_PYTHON = b"import unittest\n\nclass Probe(unittest.TestCase):\n    def test(self): pass\n"
_PACKAGES = "packages"
"""In a seed, stands for the path of a workspace's own .venv."""
_AHEAD_S = 5


async def warm(box: Toolbox, task: Task, settings: Settings) -> None:
    """Fill the sandbox's cache, before any command has run in it."""
    toolchains, language = box.context.service(Toolchains), task.language
    packages = Environment(python=task.environment.python if language == "python" else ())
    try:
        if language == "python":
            python = await toolchains.python()
            name, files = python.version, {"test_probe.py": File(_PYTHON)}
            program = python.executable
            if program.is_relative_to(box.workspace):
                program = program.resolve()
        elif language == "go":
            go = await toolchains.go()
            name, files, program = go.version, _go_probe(box.workspace), go.executable
        else:
            return
    except CannotCheck:  # The tool that needs the toolchain will say so.
        return
    key = hashlib.sha256(repr((name, program, files, packages)).encode()).hexdigest()[:16]
    seed, cache = settings.cache_dir / "eval-seeds" / key, box.context.service(Sandbox).cache
    with suppress(OSError):  # It only saves time.
        if not seed.is_dir():
            seed.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            async with locked(seed):
                if not seed.is_dir():
                    await _grow(seed, files, packages, {language: program}, settings)
        await in_thread(lambda: _plant(seed, cache, box.workspace))


async def _grow(
    seed: Path, files: Tree, packages: Environment, programs: dict[str, Path], settings: Settings
) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="tarloop-eval-", ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryDirectory(dir=seed.parent, ignore_cleanup_errors=True) as own,
    ):
        write_tree(files, root := Path(folder).resolve())
        box = Toolbox(
            root,
            tools=["tr"],
            one_shot=True,
            state_dir=Path(own, "state"),
            cache_dir=Path(own, "cache"),
            sandbox=(settings.model_extra or {}).get("sandbox"),
            toolchains=await provide(packages, root, settings) or programs,
        )
        cache = box.context.service(Sandbox).cache
        if (await box.call("tr")).status == "pass":
            for bytecode in cache.iterdir():
                if (compiled := _mirror(bytecode, root)).is_dir():
                    for rewritten in compiled.rglob("*-pytest-*.pyc"):  # These name their path.
                        rewritten.unlink()
                    compiled.rename(bytecode / _PACKAGES)
            cache.rename(seed)


def _plant(seed: Path, cache: Path, root: Path) -> None:
    """`tr` trusts bytecode that is clearly younger than its source, and .venv was just copied."""
    shutil.copytree(seed, cache, symlinks=True, dirs_exist_ok=True)
    ahead = time.time() + _AHEAD_S
    for compiled in list(cache.glob(f"*/{_PACKAGES}")):
        for file in compiled.rglob("*.pyc"):
            os.utime(file, (ahead, ahead))
        os.renames(compiled, _mirror(compiled.parent, root))


def _mirror(bytecode: Path, root: Path) -> Path:
    """Where Python keeps the bytecode of a workspace's packages."""
    return bytecode.joinpath(*root.parts[1:], ".venv")


def _go_probe(root: Path) -> Tree:
    names = _GO.split()
    if (module := root / "go.mod").is_file() and b"require" in module.read_bytes():
        names += ["net/http/httptest", "os/exec", "text/template"]
    imports = "".join(f'import _ "{name}"\n' for name in names)
    test = f'package probe\nimport "testing"\n{imports}func TestProbe(*testing.T) {{}}\n'
    return {"go.mod": File(b"module probe\ngo 1.21\n"), "probe_test.go": File(test.encode())}
