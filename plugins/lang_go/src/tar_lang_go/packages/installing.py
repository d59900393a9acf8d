"""`install`: `go get` on a copy of go.mod, and then the downloads into the user's module cache."""

from collections.abc import Sequence
from pathlib import Path

from tar_toolkit.packages import (
    Installation,
    PackageManager,
    PackageReport,
    VersionChange,
    version_changes,
)
from tarloop import CannotCheck

from ..toolchain import json_values
from .module import Module
from .trying import ProxySession, refused, told


async def prepare(
    manager: PackageManager, module: Module, requests: Sequence[str], scratch: Path
) -> Installation | PackageReport:
    """As `PackageManager.prepare_install`."""
    session = await ProxySession.open(manager, module, scratch)
    go, root = session.toolchain, manager.root
    if ((go.work.parent if go.work else root) / "vendor/modules.txt").exists():
        if requests:
            command = f"go get {' '.join(requests)} && go mod vendor"
            raise CannotCheck(f"The modules are vendored. The user can run: {command}")
        return Installation("vendor", [])
    if requests and (done := await session.run("get", *requests)).returncode:
        return refused(manager, ", ".join(requests), told(done))
    contents = await session.download()
    listed = await session.fetch("mod", "download", "-json")
    if listed.returncode:
        raise manager.unanswered("go could not download the modules", listed.stdout + told(listed))
    required = await session.requires()
    changes = version_changes(module.requires(), required)
    files = {manager.files.root / name: data for name, data in contents.items() if data}
    if not changes:  # It was only printed anew.
        del files[root / "go.mod"]
    changes += [
        VersionChange(one["Path"], None, one["Version"])
        for one in json_values(listed.stdout)
        if not Path(go.downloaded(one["Path"], one["Version"])).is_dir()
        if one["Path"] not in {change.package for change in changes}
    ]

    async def download() -> None:
        """From our cache, where each was checked against go.sum or the checksum database."""
        go.modcache.mkdir(parents=True, exist_ok=True)
        flags = f'-mod=mod "-modfile={scratch}/go.mod"'
        source = (session.modcache / "cache/download").as_uri()
        own = {"GOMODCACHE": str(go.modcache), "GOFLAGS": flags, "GOPROXY": source}
        done = await manager.run(
            [go.executable, "mod", "download"],
            cwd=root,
            env=session.env | own | {"GOSUMDB": "off"},
            readable=[go.executable, session.modcache],
            writable=[scratch, go.modcache],
        )
        if done.returncode:
            raise manager.unanswered("go could not fill the module cache", told(done))

    return Installation(f"the module cache ({go.description})", changes, files, download=download)
