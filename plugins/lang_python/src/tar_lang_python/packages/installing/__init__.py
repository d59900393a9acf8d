"""`install`: a finished virtual environment, made from wheels and the project's own packages."""

import os
from collections.abc import Sequence
from pathlib import Path

from tar_toolkit.packages import (
    Installation,
    PackageFinding,
    PackageManager,
    PackageReport,
    version_changes,
)
from tar_toolkit.text import some
from tar_toolkit.toolchains import Toolchains
from tarloop import CannotCheck, ToolError, clip, in_thread

from ..checking import stale
from ..installed import Installed
from ..model import Need, is_among, parse
from ..resolver import Resolver
from ..state import State
from .building import Builder
from .merging import merge
from .selection import Refused, Selection, wanted_groups
from .unlocked import select_unlocked
from .uv_locked import select_locked


async def prepare(
    manager: PackageManager, state: State, requests: Sequence[str], scratch: Path
) -> Installation | PackageReport:
    """As `PackageManager.prepare_install`."""
    asked = [Need(parse(request)) for request in requests]
    if own := {need.name for need in asked} & state.manifest.locals.keys():
        raise ToolError(f"{some(sorted(own))} is part of the workspace, not of the index.")
    resolver, target = Resolver(manager, state, scratch), _environment(manager, state)
    if not (exists := target == state.python.prefix):
        state.installed = Installed(())
    groups, lock = wanted_groups(state, asked), state.lock
    try:
        if lock and lock.file.endswith("uv.lock"):
            selection = await select_locked(resolver, asked, groups)
        elif lock and (asked or any(stale(state, lock))):
            command = f"poetry add {' '.join(requests)}" if asked else lock.relock
            raise CannotCheck(f"Only Poetry can update {lock.file}. The user can run: {command}")
        else:
            selection = await select_unlocked(resolver, asked, groups)
    except Refused as refusal:
        finding = PackageFinding("conflict", "", clip(" ".join(str(refusal).split()), 1200))
        return PackageReport("fail", "The requirements cannot be resolved:", [finding])
    found = await _install(resolver, selection, target, exists)
    found.notes += state.manifest.gaps
    return found


def _environment(manager: PackageManager, state: State) -> Path:
    """The one to update or make. Raises `CannotCheck` if it is not the project's alone."""
    python, manifest = state.python, state.manifest
    if not manifest.python.contains(python.version, prereleases=True):
        raise CannotCheck(
            f"The project needs Python {manifest.python}, but this is {python.description}."
        )
    if state.isolated and python.prefix.is_relative_to(state.root):
        return python.prefix
    is_shared = "VIRTUAL_ENV" in python.env or "CONDA_PREFIX" in python.env
    if is_shared or manager.ctx.service(Toolchains).setting("python"):
        raise CannotCheck(
            f"The project uses {python.description}. Only a virtual environment in the project's "
            "folder is changed, so the user must install there by hand."
        )
    if os.path.lexists(target := state.root / ".venv"):
        raise CannotCheck(f"{manager.files.name(target)} is no working environment. Remove it.")
    return target


async def _install(
    resolver: Resolver, selection: Selection, target: Path, exists: bool
) -> Installation:
    """Install what the environment lacks into a new one, and complete that from the old."""
    state, manager = resolver.state, resolver.manager
    held = state.installed.versions
    lines = [
        selection.lines.get(name, f"{name}=={version}")
        for name, version in selection.versions.items()
        if name not in held or not is_among(held[name], [version])
    ]
    place = f"{manager.files.name(target)} (Python {state.python.version}), {selection.source}"
    found = Installation(place, [], selection.files)
    builder = Builder(resolver, found)
    wheels = [await builder.editable(one) for one in selection.own if one.name not in held]
    lines += [f"./{wheel.relative_to(resolver.scratch)}" for wheel in wheels if wheel]
    if not lines:
        return found
    fresh = await builder.environment("environment", target.parent.name)
    await builder.install(lines, "--python", fresh / "bin/python", "--no-deps")
    (site,) = fresh.glob("lib/*/site-packages")
    builder.point_at_workspace(site)
    added = Installed([site]).versions
    found.changes = version_changes({name: held[name] for name in added if name in held}, added)
    if exists:
        merged = resolver.scratch / "merged"
        await in_thread(lambda: merge(state, fresh, added, merged))
        fresh = merged
    found.replacements[target] = fresh
    return found
