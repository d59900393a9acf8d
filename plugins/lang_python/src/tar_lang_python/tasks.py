"""Python in evaluation tasks."""

import os
import re
import shutil
import sys
import time
import venv
from collections.abc import Collection, Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import ClassVar

from tar_toolkit.languages import is_test_file
from tar_toolkit.tasks import PackageInstaller, TaskSupport, manifest_table, read_manifest, vacate
from tar_toolkit.text import decode
from tar_toolkit.toolchains import Toolchain
from tarloop import CannotCheck

from .toolchain import Python

_GROUPS = ("test", "tests", "testing")
_LISTS = re.compile(r"requirements(\.txt|[-_/]test(s|ing)?\.txt)|tests?[-_/]requirements\.txt")
_PACKAGE = re.compile(r"(?:src/|lib/)?(\w+)/__init__\.py")
_RUNNER = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", "tarloop_tr")
_PROBE = b"import unittest\n\nclass Probe(unittest.TestCase):\n    def test(self): pass\n"
_AHEAD_S = 5


class Pip(PackageInstaller):
    """Installs wheels, for the Python that runs tarloop."""

    folder = ".venv"
    requirement = re.compile(r"(?!.*\.(whl|zip|gz|tar)$)\w[\w.\[\], <>=!~*+()-]*(;[^@/\n]*)?")

    def declared(self, files: Mapping[str, bytes]) -> Iterator[str]:
        if not any(path.endswith(".py") and is_test_file(path) for path in files):
            return
        yield "pytest"
        document = manifest_table(files, "pyproject.toml")
        project = document.get("project", {})
        lines = list(project.get("dependencies", ()))
        extras = project.get("optional-dependencies", {})
        for groups in (extras, document.get("dependency-groups", {})):
            lines += [line for name in _GROUPS for line in groups.get(name, ())]
        for path in filter(_LISTS.fullmatch, files):
            lines += decode(files[path]).splitlines()
        itself = re.compile(re.escape(str(project.get("name"))) + r"(?![\w.-])", re.I)
        for line in lines:
            if isinstance(line, str) and not itself.match(line):
                yield re.split(r"[#\\]| --", line)[0].strip()

    def command(self, target: Path) -> list[str]:
        return [
            *(sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-compile"),
            *("--disable-pip-version-check", "--no-cache-dir", f"--target={target}"),
        ]

    def pins(self, installed: Path) -> list[str]:
        return [f"{d.name}=={d.version}" for d in metadata.distributions(path=[str(installed)])]

    def add(self, installed: Path, root: Path) -> Path:
        """The project is importable from its own files, as if installed in editable mode."""
        project = _project(read_manifest(root / "pyproject.toml"))
        name, version = (
            re.sub(r"[^\w.]", "_", str(project.get(key, ""))) for key in ("name", "version")
        )
        if name and any(metadata.distributions(name=name, path=[str(installed)])):
            raise CannotCheck(
                f"The environment holds a release of {name}, which may have the solution."
            )
        venv.create(prefix := vacate(root / self.folder), symlinks=True)
        site = next(prefix.glob("lib/*/site-packages"))
        shutil.copytree(installed, site, dirs_exist_ok=True)
        (site / "project.pth").write_text(f"{root / 'src' if (root / 'src').is_dir() else root}\n")
        if name:
            (info := site / f"{name}-{version or 0}.dist-info").mkdir()
            text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version or 0}\n"
            (info / "METADATA").write_text(text)
        return prefix


class PythonTasks(TaskSupport):
    """What `eval` and `mine` need to know of Python."""

    installer = Pip()
    protected = (
        *("tox.ini", "site-packages/", "*.egg-info/", "*.pyc", "*.so"),
        # `stand_ins` guards these, unless they are the project itself.
        *(f"!{folder}/{module}/" for folder in ("", "/src") for module in _RUNNER),
    )
    tests_by_folder = False
    programs = (r"python[\d.]*", "pytest", "mypy", "ruff")
    shell_variables: ClassVar[Mapping[str, str]] = {"PYTHONDONTWRITEBYTECODE": "1"}

    def stand_ins(self, changed: Iterable[str], known: Collection[str]) -> list[str]:
        taken = {*_RUNNER, *sys.stdlib_module_names} - set(map(_module, known))
        return [path for path in changed if path.endswith(".py") and _module(path) in taken]

    def own_names(self, files: Mapping[str, bytes]) -> Iterator[str]:
        if name := _project(manifest_table(files, "pyproject.toml")).get("name"):
            yield str(name)
        for path in files:
            if (package := _PACKAGE.fullmatch(path)) and not is_test_file(path):
                yield package[1]

    def releases(self, names: Collection[str], toolchain: Toolchain) -> list[Path]:
        """Those in the Pythons that the sandbox shows."""
        assert isinstance(toolchain, Python)
        bases = {Path(sys.base_prefix), toolchain.executable.resolve().parents[1]}
        beside = {base.parent for base in bases if len(base.parts) > 3}  # As pyenv keeps them.
        prefixes = {*bases, Path("/usr"), Path("/usr/local")}
        prefixes.update(*(folder.iterdir() for folder in beside))
        sites = {site for prefix in prefixes for site in prefix.glob("lib/python3*/*-packages")}
        sites.update(toolchain.site_packages)
        return [site / name for site in sites for name in names if name.isidentifier()]

    def probe(self, root: Path) -> dict[str, bytes]:
        return {"test_probe.py": _PROBE}

    def move_cache(self, cache: Path, old_root: Path, root: Path) -> None:
        """Bytecode lies under its source's path, and is trusted if it is clearly the younger."""
        ahead = time.time() + _AHEAD_S  # The sources were just copied.
        for prefix in cache.iterdir():
            old, new = (prefix.joinpath(*at.parts[1:], Pip.folder) for at in (old_root, root))
            if old.is_dir():
                for file in old.rglob("*.pyc"):
                    if "-pytest-" in file.name:  # These name their path.
                        file.unlink()
                    else:
                        os.utime(file, (ahead, ahead))
                os.renames(old, new)


def _project(document: Mapping[str, object]) -> Mapping[str, object]:
    return table if isinstance(table := document.get("project"), dict) else {}


def _module(path: str) -> str:
    """The top-level module that a file would be part of."""
    return re.split(r"[/.]", path.removeprefix("src/"))[0]
