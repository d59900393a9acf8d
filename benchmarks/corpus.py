"""Real projects and peers for the benchmarks, installed by name and version, and cached."""

import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

CACHE = Path(os.environ.get("BENCHMARK_CACHE", Path.home() / ".cache" / "tarloop-benchmarks"))


@contextmanager
def building(name: str) -> Iterator[Path | None]:
    """The cache's folder of this name to fill, or None if an earlier run filled it."""
    folder, done = CACHE / name, CACHE / f"{name}.done"
    if done.exists():
        yield None
        return
    shutil.rmtree(folder, ignore_errors=True)
    CACHE.mkdir(parents=True, exist_ok=True)
    yield folder
    done.touch()


def make_environment(folder: Path, *requirements: str) -> None:
    subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder], check=True)
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", f"{folder}/bin/python"]
    subprocess.run([*install, *requirements], check=True, cwd=folder)


def environment(name: str, *requirements: str) -> Path:
    """A virtual environment with these packages."""
    with building(name) as folder:
        if folder:
            make_environment(folder, *requirements)
    return CACHE / name


def product() -> Path:
    """A new environment with this checkout installed as a user would have it."""
    shutil.rmtree(folder := CACHE / "tarloop", ignore_errors=True)
    make_environment(folder, "--no-sources", "--no-cache", str(Path(__file__).resolve().parents[1]))
    return folder


def python_source(name: str, version: str) -> Path:
    """A project's source distribution, unpacked. Copy it before you edit it."""
    with building(f"{name}-{version}") as folder, tempfile.TemporaryDirectory() as scratch:
        if folder:
            pip = [f"{environment('pip', 'pip')}/bin/python", "-m", "pip", "download", "-q"]
            options = ["--no-deps", "--no-binary", name, "-d", scratch, f"{name}=={version}"]
            subprocess.run([*pip, *options], check=True)
            _unpack(Path(scratch), folder)
    return CACHE / f"{name}-{version}"


def copy_django(root: Path) -> Path:
    """Puts a copy of Django's package, 3,660 files, into this folder, and returns the folder."""
    package = python_source("django", "5.2.7") / "django"
    shutil.copytree(package, root / "django", ignore=shutil.ignore_patterns("__pycache__"))
    return root


def git(root: Path, *words: str) -> None:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    subprocess.run(["git", *identity, *words], cwd=root, check=True)


def npm_source(name: str, version: str) -> Path:
    """An npm package's files, unpacked. Copy them before you edit them."""
    label = f"{name.replace('/', '-')}-{version}"
    with building(label) as folder, tempfile.TemporaryDirectory() as scratch:
        if folder:
            command = ["npm", "pack", "--silent", f"{name}@{version}"]
            subprocess.run(command, check=True, cwd=scratch, stdout=subprocess.DEVNULL)
            _unpack(Path(scratch), folder)
    return CACHE / label


def _unpack(scratch: Path, folder: Path) -> None:
    with tarfile.open(next(scratch.iterdir())) as archive:
        archive.extractall(scratch / "unpacked", filter="data")
    shutil.move(next((scratch / "unpacked").iterdir()), folder)
