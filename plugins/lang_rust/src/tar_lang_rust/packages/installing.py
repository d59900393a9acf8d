"""`install`: `cargo add` on a copy of the manifests, and then `cargo fetch` for the user."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tar_toolkit.packages import (
    Installation,
    PackageFinding,
    PackageReport,
    VersionChange,
    version_changes,
)
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, clip, in_thread

from ..manifests import Locked
from ..toolchain import find_rust
from .reading import Metadata, cause
from .trying import Copy, versions_by_name

if TYPE_CHECKING:
    from . import CargoPackages


async def prepare(
    manager: CargoPackages, requests: Sequence[str], scratch: Path
) -> Installation | PackageReport:
    """As `PackageManager.prepare_install`."""
    rust = await find_rust(manager.ctx, manager.project)
    found = await manager.declared(rust)
    if not found.members:
        raise CannotCheck("The Cargo workspace has no members.")
    copy = Copy(manager, rust, found, scratch / "copy")
    paths = list((await manager.ctx.service(Workspace).current(names_only=True)).files)
    await in_thread(lambda: copy.fill(paths))
    for request in requests:
        if objection := await _add(copy, found, request):
            return _refusal(objection)
    if isinstance(new := await copy.resolve(copy.root), str):
        return _refusal(new)
    old, registry = manager.lock(found.root), rust.home / "registry"
    changes = version_changes(_joined(old.keys() - new.keys()), _joined(new.keys() - old.keys()))
    changes += [
        VersionChange(one.name, None, one.version)
        for one in sorted(new.keys() & old.keys())
        if one.source and not one.source.startswith("git+")
        if not any(registry.glob(f"src/*/{one.name}-{one.version}"))
    ]

    async def download() -> None:
        registry.mkdir(parents=True, exist_ok=True)
        copy.use_registry(scratch / "home", registry)
        if (done := await copy.cargo("fetch", "--locked")).returncode:
            raise manager.unanswered("Cargo could not download", cause(done, copy.top))

    names = (*copy.manifests, copy.name("Cargo.lock"))
    files = {manager.files.root / name: (copy.top / name).read_bytes() for name in names}
    place = f"Cargo's registry folder ({rust.description})"
    return Installation(place, changes, files, download=download)


async def _add(copy: Copy, found: Metadata, request: str) -> str | None:
    """Change each crate that needs the package, or else the first. Returns Cargo's objection."""
    name, _, wanted = request.partition("@")
    needs = [
        (member["name"], need)
        for member in found.members
        for need in member["dependencies"]
        if need["name"] == name
    ]
    if needs and not wanted:
        return None
    exact = "=" * bool(re.match(r"\d+\.\d+\.\d+[^,]*$", wanted))
    spec = name if wanted in ("", "latest") else f"{name}@{exact}{wanted}"
    for owner, need in needs or [(found.members[0]["name"], {})]:
        options = [f"--{need['kind']}"] if need.get("kind") else []
        options += [f"--{key}={need[key]}" for key in ("target", "rename") if need.get(key)]
        done = await copy.cargo("add", f"--package={owner}", *options, spec)
        if done.returncode:
            said = cause(done, copy.top)
            if not re.search("could not be found|failed to select a version", said):
                raise copy.manager.unanswered(f"Cargo could not add {name}", said)
            return said
    return None


def _refusal(said: str) -> PackageReport:
    finding = PackageFinding("conflict", "", clip(said, 1200))
    return PackageReport("fail", "The requirements cannot be resolved:", [finding])


def _joined(packages: Iterable[Locked]) -> dict[str, str]:
    fetched = versions_by_name(one for one in packages if one.source)
    return {name: " and ".join(versions) for name, versions in fetched.items()}
