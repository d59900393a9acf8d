"""Rust: Cargo.toml and Cargo.lock, resolved by Cargo."""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from tar_toolkit.packages import (
    MAX_LOCK_BYTES,
    DependencyEdge,
    DependencyGraph,
    Installation,
    PackageFinding,
    PackageManager,
    PackageReport,
    check_report,
)
from tar_toolkit.sandbox import Finished
from tar_toolkit.text import count

from ..manifests import Locked, code_name, read_lock
from ..toolchain import Rust, find_rust
from .reading import UNKNOWN_PACKAGE, Metadata, cause, order

_FETCH = "Run: cargo fetch"
_OUTDATED = re.compile(r"--(locked|frozen) was passed")
_UNMET = re.compile(r"select a version for the requirement `([\w-]+) = [^`]*`(?! \(locked)")


class CargoPackages(PackageManager):
    """`check` and `why` ask Cargo offline, and `try` asks it about a copy of the manifests."""

    request_pattern = re.compile(r"([A-Za-z_][\w-]*)(?:@[\w.+*^~<>=,-]+)?", re.ASCII)
    request_example = "serde or serde@1.0.200"

    @classmethod
    def package_for(cls, name: str, known: Collection[str]) -> str:
        """Code writes `_` where a package's name has `-`."""
        alike = (other for other in known if code_name(other) == code_name(name))
        return name if name in known else next(alike, name)

    def members(self) -> set[Path]:
        """Cargo counts every crate that a workspace reaches by a path, unless it is excluded."""
        path = self.root / "Cargo.toml"
        with self.files.shaped(path):
            if (workspace := self.files.load(path).get("workspace")) is None:
                return set()
            listed, excluded = (
                self.files.folders(self.root, workspace.get(key, []), "Cargo.toml")
                for key in ("members", "exclude")
            )
        return set(listed) - set(excluded)

    def lock(self, folder: Path) -> dict[Locked, list[Locked]]:
        """The lock in a folder of the workspace, or nothing if there is none."""
        if not (path := folder / "Cargo.lock").exists():
            return {}
        with self.files.shaped(path):
            return read_lock(self.files.load(path, MAX_LOCK_BYTES))

    async def metadata(self, rust: Rust, *options: str) -> Finished:
        """Run `cargo metadata` for this platform, with no network and no change to the lock."""
        argv = [str(rust.executable), "metadata", "--format-version=1", "--frozen", *options]
        argv.append(f"--filter-platform={rust.host}")
        return await self.run(argv, cwd=self.root, env=rust.env, readable=rust.folders)

    async def declared(self, rust: Rust) -> Metadata:
        """The workspace's own packages, which takes no lock and no download."""
        self.files.text(self.root / "Cargo.toml")
        done = await self.metadata(rust, "--no-deps")
        if done.returncode:
            raise self.unanswered("Cargo cannot read the manifests", cause(done, self.files.root))
        return Metadata(json.loads(done.stdout), self.files)

    async def check(self) -> PackageReport:
        rust = await find_rust(self.ctx, self.project)
        declared = await self.declared(rust)
        lock, place = self.lock(declared.root), self.files.name(declared.root / "Cargo.lock")
        covered = f"{self.files.name(self.root / 'Cargo.toml')}, {place} and the fetched crates"
        if not lock:
            gaps = [f"There is no {place} yet. {_FETCH}"] * any(declared.needs())
            return check_report([], gaps, self.files.name(self.root / "Cargo.toml"), "")
        done, findings, gaps = await self.metadata(rust), [], []
        if done.returncode:
            said, names = cause(done, self.files.root), {package.name for package in lock}
            absent = [need for need in declared.needs() if need.name not in names]
            findings = [
                PackageFinding("drift", need.name, f"needs {need}, which {place} lacks", need.where)
                for need in absent
            ]
            if not findings:
                findings, gaps = _diagnose(said, names, place)
            about, fix = rust.description, "Next: `cargo fetch`, which updates the lock."
        else:
            packages = json.loads(done.stdout)["packages"]
            findings = [_too_new(p, rust) for p in packages if _needs_more(p, rust)]
            about = f"{rust.description}; {count(len(packages), 'crate')}"
            fix = "Next: install a newer Rust, or try older versions."
        return check_report(findings, gaps, f"{covered} ({about})", fix)

    async def graphs(self) -> list[DependencyGraph]:
        rust = await find_rust(self.ctx, self.project)
        done = await self.metadata(rust)
        if done.returncode:
            found, graphs = await self.declared(rust), []
        else:
            found = Metadata(json.loads(done.stdout), self.files)
            graphs = [found.graph()]
        return [*graphs, self._locked_graph(found)]

    def _locked_graph(self, found: Metadata) -> DependencyGraph:
        """A lock covers all platforms and features, but does not say which versions are wanted."""
        graph = DependencyGraph(self.files.name(found.root / "Cargo.lock"))
        lock = self.lock(found.root)
        own = {(need.owner, need.name): need for need in reversed(list(found.needs()))}
        for package, needed in lock.items():
            graph.nodes[str(package)] = package.name, package.version
            for child in needed:
                need = None if package.source else own.get((package.name, child.name))
                edge = ("", str(child), need.wanted, need.where) if need else None
                graph.edges.append(DependencyEdge(*edge or (str(package), str(child))))
        if {name for _, name in own} - {package.name for package in lock}:
            graph.gap = f"{graph.source} is missing or out of date. {_FETCH}"
        return graph

    async def attempt(self, requests: Sequence[str], run_tests: bool) -> PackageReport:
        from .trying import attempt

        return await attempt(self, requests, run_tests)

    async def prepare_install(
        self, requests: Sequence[str], scratch: Path
    ) -> Installation | PackageReport:
        from .installing import prepare

        return await prepare(self, requests, scratch)


def _diagnose(said: str, locked: set[str], lock: str) -> tuple[list[PackageFinding], list[str]]:
    """Offline, Cargo blames the versions when it merely has not seen them, so ask the lock."""
    unknown = UNKNOWN_PACKAGE.search(said)
    if _OUTDATED.search(said) or (unknown and unknown[1] not in locked):
        return [PackageFinding("drift", "", "does not match the manifests", lock)], []
    if unmet := _UNMET.search(said):
        wanted = unmet[0].partition("`")[2].rstrip("`")
        return [PackageFinding("drift", unmet[1], f"has no version that fits {wanted}", lock)], []
    if clash := re.search(r"failed to select a version for `([\w-]+)`", said):
        return [PackageFinding("conflict", clash[1], said)], []
    if unknown or re.search("offline|--frozen", said):
        return [], [f"Some crates are not downloaded. {_FETCH}"]
    return [], [f"Cargo could not resolve the dependencies: {said}"]


def _needs_more(package: dict[str, Any], rust: Rust) -> bool:
    return order(package.get("rust_version") or "0") > order(rust.version)


def _too_new(package: dict[str, Any], rust: Rust) -> PackageFinding:
    text = f"{package['name']} {package['version']} needs Rust {package['rust_version']}"
    return PackageFinding("conflict", package["name"], f"{text}, but this is {rust.version}")
