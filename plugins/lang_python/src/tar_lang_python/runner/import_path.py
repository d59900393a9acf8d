"""Makes Python's tests import the workspace's code, and never a copy that was installed earlier."""

import csv
import json
import os
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from tar_toolkit.files import entries, small_text
from tar_toolkit.runners import Job, is_sample, read_source
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Toolchains
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck

from ..toolchain import Python

_NAME = re.compile(r"""(?:^|setup\()\s*name\s*=\s*["']?([\w.-]+)""", re.M)


def with_sources(job: Job, python: Python) -> Python:
    """The environment, with the folders first on its path that it would otherwise pass over."""
    roots, installed = [], set()
    for folder, record in _installs(job, python):
        installed.add(folder)
        if record and (root := _replaces_copy(job, python, folder, record)):
            roots.append(root)
    if job.suite.root not in installed and _is_source_root(job.suite.root / "src", python):
        roots.append(job.suite.root / "src")
    if not roots:
        return python
    names = ", ".join(job.ctx.service(Workspace).relative(root) for root in roots[:3])
    granted = job.ctx.service(Sandbox).settings.variables
    passed_on = any(fnmatchcase("PYTHONPATH", pattern) for pattern in granted)
    path = [*map(str, roots), os.environ.get("PYTHONPATH") if passed_on else None]
    return replace(
        python,
        env={**python.env, "PYTHONPATH": os.pathsep.join(filter(None, path))},
        description=f"{python.description} with {names} on its path",
    )


def _installs(job: Job, python: Python) -> Iterator[tuple[Path, Path | None]]:
    """Each of the workspace's projects that is installed, with its RECORD unless it is editable."""
    origin = job.ctx.service(Workspace).origin
    by_place, by_name = {}, {}
    for project in job.ctx.service(Toolchains).projects("python"):
        if project.root == job.suite.root or not is_sample(project.name):
            by_place[f"file://{origin / project.name}"] = project.root
            for manifest in ("pyproject.toml", "setup.cfg", "setup.py"):
                if name := _NAME.search(read_source(job.ctx, project.root / manifest)):
                    by_name[_normal(name[1])] = project.root
    for site in python.site_packages:
        for entry in entries(site):
            if entry.endswith(".dist-info"):
                place, editable = _source(f"{site}/{entry}/direct_url.json")
                if folder := by_place.get(place) or by_name.get(_normal(entry.partition("-")[0])):
                    if not editable:
                        yield folder, site / entry / "RECORD"
                    elif place in by_place:  # Else it is another checkout, such as a git worktree.
                        yield folder, None


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).lower()


def _source(path: str) -> tuple[str, bool]:
    try:
        told = json.loads(small_text(path) or "{}")
        return unquote(told["url"]).rstrip("/"), bool(told.get("dir_info", {}).get("editable"))
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        return "", False


def _replaces_copy(job: Job, python: Python, folder: Path, record: Path) -> Path | None:
    """The folder that holds what was installed. None if the tests may run as they are."""
    rows = (row[0] for row in csv.reader(small_text(record).splitlines()) if row)
    files = [f for f in rows if f.endswith((".py", ".so")) and not f.startswith(("..", "/"))]
    roots = (folder / name for name in ("src", "lib", "python", "."))
    root = next((r for r in roots if any(os.path.isfile(r / file) for file in files)), None)
    if root is None or (root == job.suite.root and not job.suite.command):
        return None  # The folder in which the tests run comes first anyway.
    if all(os.path.isfile(root / file) for file in files):
        return root
    # The build made files that the sources lack, so only the copy can run.
    for file in files:
        copy = small_text(record.parents[1] / file) if file.endswith(".py") else None
        if copy is not None and (copy != small_text(root / file) or not (root / file).exists()):
            place = shlex.quote(f"./{job.ctx.service(Workspace).relative(folder)}")
            raise CannotCheck(
                f"The environment holds a built copy of the project, in which {file} is not as in"
                f" the workspace.\nRun: {python.install_command(f'-e {place}'.removesuffix('/.'))}"
            )
    return None


def _is_source_root(folder: Path, python: Python) -> bool:
    """Whether it holds modules, and none that would hide another."""
    names = entries(folder)
    modules = {n.removesuffix(".py") for n in names if n.endswith(".py")}
    packages = {n for n in names if os.path.isfile(f"{folder}/{n}/__init__.py")}
    if "__init__" in modules or not (own := modules | packages):
        return False
    others = {name.partition(".")[0] for site in python.site_packages for name in entries(site)}
    return own.isdisjoint(others | sys.stdlib_module_names)
