"""`try`: Cargo resolves a copy of the manifests, with a home of our own for its downloads."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli
import tomli_w

from tar_toolkit.files import workspace_key
from tar_toolkit.packages import (
    MAX_LOCK_BYTES,
    PackageFinding,
    PackageReport,
    TrialEnvironment,
    compare_tests,
    mark_untested,
    try_report,
    version_changes,
)
from tar_toolkit.sandbox import Finished
from tar_toolkit.text import decode, some
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, ToolError, clip, in_thread

from ..manifests import Locked, dependencies, read_lock
from ..toolchain import Rust, find_rust
from .reading import UNKNOWN_PACKAGE, Metadata, cause, order

if TYPE_CHECKING:
    from . import CargoPackages

Lock = dict[Locked, list[Locked]]
_SETTINGS = ("config", "config.toml", "credentials", "credentials.toml")
_ABSENT = re.compile("no matching package|failed to select a version for the requirement")
_CONFLICT = re.compile("failed to select a version for `|cyclic package dependency")


class Copy:
    """The workspace's manifests and lock, with empty sources, and none of its Cargo settings."""

    def __init__(self, manager: CargoPackages, rust: Rust, found: Metadata, top: Path) -> None:
        self.manager, self.rust, self.top = manager, rust, top
        self.root = top / found.root.relative_to(manager.files.root)
        self.home = manager.cached("cargo", workspace_key(rust.home))
        names = (manager.files.name(Path(member["manifest_path"])) for member in found.members)
        self.manifests = list(dict.fromkeys([self.name("Cargo.toml"), *names]))
        self.edited: list[str] = []
        self._shared: list[Path] = []

    def name(self, file: str) -> str:
        """The path in the workspace of a file beside the lock."""
        return (self.root / file).relative_to(self.top).as_posix()

    def fill(self, paths: Sequence[str]) -> None:
        """Write the copy. Sources are there only so that Cargo finds each crate's targets."""
        files = self.manager.files
        for name in {*paths, *self.manifests, self.name("Cargo.lock")}:
            source, target = files.root / name, self.top / name
            if name.endswith((".rs", "Cargo.toml", "Cargo.lock")) and source.is_file():
                target.parent.mkdir(parents=True, exist_ok=True)
                text = "" if name.endswith(".rs") else files.text(source, MAX_LOCK_BYTES)
                target.write_text(text, "utf-8")
        self._share_settings()

    def use_registry(self, home: Path, registry: Path) -> None:
        """From now on download into the user's `registry` folder, through a new, empty home."""
        home.mkdir()
        (home / "registry").symlink_to(registry)
        self.home, self._shared = home, [registry]
        self._share_settings()

    def _share_settings(self) -> None:
        variables = (f"{name}={value}" for name, value in os.environ.items() if "CARGO_" in name)
        self.manager.conceal("\n".join(variables))
        for name in (*_SETTINGS, "git"):  # Repositories are never cloned: the user's clones serve.
            link, real = self.home / name, self.rust.home / name
            if real.is_file():
                self.manager.conceal(decode(real.read_bytes()))
            if link.is_symlink() and (link.readlink() != real or not real.exists()):
                link.unlink(missing_ok=True)
            with suppress(FileExistsError):
                if real.exists():
                    link.symlink_to(real)

    async def cargo(self, *arguments: str, cwd: Path | None = None) -> Finished:
        """Run the user's default Cargo, which can reach their registries."""
        own = {"CARGO_HOME": str(self.home), "CARGO_NET_OFFLINE": "false", "CARGO_NET_RETRY": "1"}
        return await self.manager.run(
            [self.rust.executable, *arguments],
            cwd=cwd or self.root,
            env=self.rust.env | own,
            network=True,
            readable=[*self.rust.folders, *(self.rust.home / name for name in _SETTINGS)],
            writable=[self.top.parent, self.home, *self._shared],
        )

    async def resolve(self, folder: Path) -> Lock | str:
        """Bring a lock up to date with as few changes as possible, or return Cargo's objection."""
        done = await self.cargo("update", "--workspace", cwd=folder)
        if not done.returncode:
            return read_lock(_load(folder / "Cargo.lock"))
        said = cause(done, self.top.parent if folder != self.root else self.top)
        if _ABSENT.search(said) or _CONFLICT.search(said):
            return said
        raise self.manager.unanswered("Cargo got no answer from the registry", said)

    async def newest(self, name: str) -> str:
        """The requirement for a package's newest release. Any, if Cargo knows of none."""
        folder = self.top.parent / f"newest-{name}"
        folder.mkdir(exist_ok=True)
        manifest = {
            "package": {"name": "tarloop-newest", "version": "0.0.0"},
            "lib": {"path": "lib.rs"},
            "workspace": {},
            "dependencies": {name: "*"},
        }
        (folder / "Cargo.toml").write_text(tomli_w.dumps(manifest), "utf-8")
        if isinstance(lock := await self.resolve(folder), str):
            return "*"
        return "=" + next(
            needed[0].version for package, needed in lock.items() if not package.source
        )

    def require(self, name: str, wanted: str, members: list[str]) -> None:
        """Replace the project's requirements of a package, or add one to its first crate."""
        documents = {path: _load(self.top / path) for path in self.manifests}
        changed = []
        for path, document in documents.items():
            for key, entry, table in dependencies(document):
                if entry["package"] == name and "workspace" not in entry:
                    if "path" in entry or "git" in entry:
                        raise CannotCheck(f"{path} takes {name} from a folder or a repository.")
                    written = table[key] if isinstance(table[key], dict) else {}
                    table[key] = written | {"version": wanted}
                    changed.append(path)
        if not changed:
            changed = [next(path for path in self.manifests if path in members)]
            documents[changed[0]].setdefault("dependencies", {})[name] = wanted
        for path in changed:
            (self.top / path).write_text(tomli_w.dumps(documents[path]), "utf-8")
        self.edited += changed

    async def environment(self) -> TrialEnvironment:
        """Download what the copy needs now, and say how the tests can use it."""
        done = await self.cargo("fetch", f"--target={self.rust.host}")
        if done.returncode:
            raise self.manager.unanswered("Cargo could not download", cause(done, self.top))
        names = (*self.edited, self.name("Cargo.lock"))
        files = {name: (self.top / name).read_bytes() for name in names}
        for name in map(self.name, (".cargo/config", ".cargo/config.toml")):
            path = self.manager.files.root / name
            settings: dict[str, Any] = self.manager.files.load(path) if path.exists() else {}
            if settings.pop("source", None):  # Vendored crates would lack the new versions.
                files[name] = tomli_w.dumps(settings).encode()
        return TrialEnvironment(files, {"cargo_home": self.home})


async def attempt(
    manager: CargoPackages, requests: Sequence[str], run_tests: bool
) -> PackageReport:
    """Resolve the requests with the project's requirements, and perhaps run the tests."""
    rust = await find_rust(manager.ctx, manager.project)
    found, label = await manager.declared(rust), ", ".join(requests)
    members = [manager.files.name(Path(member["manifest_path"])) for member in found.members]
    if not members:
        raise CannotCheck("The Cargo workspace has no members, so nothing was checked.")
    paths = list((await manager.ctx.service(Workspace).current(names_only=True)).files)
    async with manager.scratch() as scratch:
        copy, unchanged = (Copy(manager, rust, found, scratch / n) for n in ("copy", "unchanged"))
        await in_thread(lambda: copy.fill(paths))
        start = await copy.resolve(copy.root)  # If it fails, the request may be what repairs it.
        old = manager.lock(found.root) if isinstance(start, str) else start
        asked = []
        for request in requests:
            name, _, wanted = request.partition("@")
            asked.append(name := manager.package_for(name, {package.name for package in old}))
            if name in (member["name"] for member in found.members):
                raise ToolError(f"{name} is the project itself.")
            if wanted in ("", "latest"):
                wanted = await copy.newest(name)
            whole = re.match(r"\d+\.\d+\.\d+[^,]*$", wanted)
            copy.require(name, f"={wanted}" if whole else wanted, members)
        if isinstance(new := await copy.resolve(copy.root), str):
            if isinstance(start, str):
                raise manager.unanswered("The project's own requirements do not resolve", start)
            if (lacking := UNKNOWN_PACKAGE.search(new)) and lacking[1] in versions_by_name(old):
                raise manager.unanswered("The registry lacks one of the project's crates", new)
            verdict = "conflicts" if _CONFLICT.search(new) else "cannot be resolved"
            finding = PackageFinding("conflict", "", clip(new, 1200))
            return PackageReport("fail", f"{label} {verdict}:", [finding])
        report = _compare(label, asked, old, new, _load(copy.root / "Cargo.toml"))
        if not run_tests or report.status == "fail":
            return report
        try:
            await in_thread(lambda: unchanged.fill(paths))
            sides = await unchanged.environment(), await copy.environment()
        except CannotCheck as error:
            return mark_untested(report, str(error))
        return await compare_tests(manager, report, *sides)


def _compare(
    label: str, asked: list[str], old: Lock, new: Lock, manifest: dict[str, Any]
) -> PackageReport:
    before, after = versions_by_name(old), versions_by_name(new)
    gone, come = (
        versions_by_name(old.keys() - new.keys()),
        versions_by_name(new.keys() - old.keys()),
    )
    changes = version_changes(*({k: " and ".join(v) for k, v in t.items()} for t in (gone, come)))
    changes.sort(key=lambda change: change.package not in asked)
    # Cargo gets round a conflict by taking an older release of the package that objects.
    objecting = [
        PackageFinding("conflict", p.name, f"{p.name} {p.version} needs another {child.name}")
        for p, needed in old.items()
        if p.name not in asked and p.name in after and order(after[p.name][-1]) < order(p.version)
        for child in needed
        if child.name in asked
    ]
    if objecting:
        lowered = [c for c in changes if c.package in {each.package for each in objecting}]
        note = f"It resolves only by going back: {some(lowered)}."
        return PackageReport("fail", f"{label} conflicts:", objecting, notes=[note])
    patched = {name for table in manifest.get("patch", {}).values() for name in table}
    gaps = [
        f"Cargo.toml patches {name}, which may override it." for name in asked if name in patched
    ]
    report = try_report(label, changes, gaps, "Cargo, for all platforms")
    report.notes += [
        f"Cargo would build {name} {some(after[name])} side by side, and their types differ."
        for name in asked
        if len(after.get(name, ())) > max(len(before.get(name, ())), 1)
    ]
    return report


def versions_by_name(lock: Iterable[Locked]) -> dict[str, list[str]]:
    versions = defaultdict(list)
    for package in sorted(lock, key=lambda package: order(package.version)):
        versions[package.name].append(package.version)
    return dict(versions)


def _load(path: Path) -> dict[str, Any]:
    """A file of the copy, which Cargo has read or written already."""
    return tomli.loads(decode(path.read_bytes()))
