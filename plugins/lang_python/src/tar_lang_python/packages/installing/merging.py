"""A copy of the project's environment with some packages added or exchanged."""

import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import PathDistribution
from itertools import takewhile
from pathlib import Path

from tarloop import CannotCheck

from ..state import State


def merge(state: State, fresh: Path, names: Collection[str], merged: Path) -> None:
    """Make `merged`: the environment, with these packages of `fresh` in place of its own.

    It blocks, and changes no file of the environment.

    Raises:
        CannotCheck: One of them does not list its files.
    """
    old = state.python.prefix
    shutil.copytree(old, merged, symlinks=True, copy_function=_link_or_copy)
    for name in state.installed.keys() & names:
        for file in _files_of(state.installed.paths[name]):
            if file.is_relative_to(old):
                _remove(_inside(merged, file.relative_to(old)))
    (site,) = fresh.glob("lib/*/site-packages")
    for record in site.glob("*.dist-info"):
        for file in _files_of(record):
            target = _inside(merged, file.relative_to(fresh))
            target.parent.mkdir(parents=True, exist_ok=True)
            os.replace(file, target)


def _files_of(record: Path) -> list[Path]:
    if (files := PathDistribution(record).files) is None:
        raise CannotCheck(f"{record.name} does not list its files, so it cannot be exchanged.")
    paths = {Path(os.path.normpath(record.parent / file)) for file in files}
    return sorted(path for path in paths | set(record.rglob("*")) if path.is_file())


def _inside(top: Path, relative: Path) -> Path:
    if not (top / relative).parent.resolve().is_relative_to(top.resolve()):
        raise CannotCheck(f"In the environment, {relative} leads outside it.")
    return top / relative


def _remove(file: Path) -> None:
    """With the folders that it leaves empty, which would import as namespace packages."""
    file.unlink(missing_ok=True)
    for compiled in file.parent.glob(f"__pycache__/{file.stem}.*.pyc"):
        _inside(file.parent, compiled.relative_to(file.parent)).unlink()
    with suppress(OSError):
        (file.parent / "__pycache__").rmdir()
    with suppress(OSError):
        for folder in takewhile(lambda one: one.name != "site-packages", file.parents):
            folder.rmdir()


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # The cache is on another file system.
        shutil.copy2(source, target)
