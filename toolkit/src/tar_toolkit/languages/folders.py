"""The folders that installers and tools fill, as the installed packs describe them."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .needs import EnvironmentLayout
from .registry import installed


class FolderNames(NamedTuple):
    """What all installed packs say together. `Language` explains each kind."""

    packages: frozenset[str]
    package_caches: frozenset[str]
    bytecode: frozenset[str]
    caches: frozenset[str]
    layouts: tuple[EnvironmentLayout, ...]
    markers: frozenset[str]


@cache
def folder_names() -> FolderNames:
    """The names of the folders that the installed packs' tools fill, by kind."""
    packs = installed()
    layouts = tuple(pack.environment for pack in packs if pack.environment)
    return FolderNames(
        frozenset(name for pack in packs for name in pack.package_folders),
        frozenset(name for pack in packs for name in pack.package_caches),
        frozenset(name for pack in packs for name in pack.bytecode_folders),
        frozenset(name for pack in packs for name in pack.cache_folders),
        layouts,
        frozenset(name for layout in layouts for name in layout.markers),
    )


def is_environment(folder: str | Path) -> bool:
    """Whether a folder is marked as an installed environment, such as a virtual environment."""
    return any(os.path.lexists(f"{folder}/{marker}") for marker in folder_names().markers)


def is_installed_folder(name: str) -> bool:
    """Whether a folder of this name holds installed packages or bytecode, and so no source."""
    names = folder_names()
    return name in names.packages or name in names.bytecode


def is_package_folder(path: str) -> bool:
    """Whether a path ends in the name of a folder of installed packages."""
    return os.path.basename(path) in folder_names().packages


def layout_of(folder: str | Path) -> EnvironmentLayout | None:
    """The layout of the environment in a folder, if it is one and has its interpreter."""
    for layout in folder_names().layouts:
        is_marked = any(os.path.exists(f"{folder}/{marker}") for marker in layout.markers)
        if is_marked and os.path.lexists(f"{folder}/{layout.program}"):
            return layout
    return None


def environments_in(folder: Path, layout: EnvironmentLayout) -> list[Path]:
    """The environments of this layout in a project's folder, those in the usual places first."""
    try:
        with os.scandir(folder) as entries:
            names = sorted(entry.name for entry in entries if entry.is_dir())
    except OSError:
        return []
    usual = [place for place in layout.places if place.partition("/")[0] in names]
    candidates = dict.fromkeys((*usual, *names))
    return [folder / name for name in candidates if layout_of(f"{folder}/{name}") is layout]


def base_of(folder: str | Path) -> str | None:
    """The installation that an environment says it builds on. "" if it has the file, but no key."""
    from ..files.peeking import key_values

    for layout in folder_names().layouts:
        if layout.base and os.path.exists(file := f"{folder}/{layout.base[0]}"):
            return key_values(file).get(layout.base[1], "")
    return None
