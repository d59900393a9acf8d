"""The standard library and the crates in a project's lock, found without running Cargo."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli

from tar_toolkit.docs import DocSource, FolderAccess, Survey, manifest_text, outside_workspace
from tar_toolkit.text import some
from tar_toolkit.toolchains import stamp
from tarloop import CannotCheck

from ..manifests import Locked, code_name, dependencies, read_crate, read_lock
from ..toolchain import Rust

_STANDARD = ("std", "core", "alloc")
_REEXPORT = re.compile(r"^\s*pub (?:use (?:::)?|extern crate )(\w+)", re.MULTILINE)


def survey(rust: Rust, access: FolderAccess) -> Survey:
    """What the project's crates can use. Raises `CannotCheck` if its files are malformed."""
    found = Survey(environments=[rust.description])
    library = (rust.sysroot / "lib/rustlib/src/rust/library").resolve()
    found.watched.append(library)
    if (library / "std/src/lib.rs").is_file():
        standard = DocSource("rust", "Rust", rust.version, "standard", str(library), _STANDARD)
        found.sources.append(standard._replace(within=_STANDARD, mark=str(stamp(library))))
    else:
        found.gaps.append("The standard library's source is missing: rustup component add rust-src")
    try:
        _add_crates(found, rust, access)
    except (AttributeError, LookupError, TypeError) as error:
        raise CannotCheck(f"Cargo.toml or Cargo.lock has a malformed entry: {error}.") from None
    return found


def _add_crates(found: Survey, rust: Rust, access: FolderAccess) -> None:
    lock = read_lock(_toml(rust.root / "Cargo.lock"))
    entries = list(_requirements(rust.root, access))
    renamed = {entry["package"]: key for key, entry, _ in entries if key != entry["package"]}
    locked = {package.name for package in lock}
    if unlocked := {e["package"] for _, e, folder in entries if not folder} - locked:
        found.gaps.append(f"Not in Cargo.lock: {some(sorted(unlocked))}. Run: cargo fetch")
    for folder, name in {f: entry["package"] for _, entry, f in entries if f}.items():
        if not access.may_follow(folder):
            found.gaps.append(outside_workspace(name, folder))
        elif not folder.is_relative_to(rust.root) and not access.is_project(folder):
            provides = (crate_name(folder) or code_name(name),)
            found.sources.append(DocSource("rust", name, "", "direct", str(folder), provides))
    direct = {child for package, needed in lock.items() if not package.source for child in needed}
    registries = sorted(rust.home.glob("registry/src/*"))
    folders = {p: f for p in lock if p.source and (f := _folder(p, rust, registries, access))}
    for package, folder in folders.items():
        alias = renamed.get(package.name) if package in direct else None
        names = code_name(alias or "") or crate_name(folder), code_name(package.name)
        parts = [package]
        for part in parts:  # A crate that only passes on another's items is read with it.
            passed = set(_REEXPORT.findall(manifest_text(folders[part] / "src/lib.rs")))
            parts += [
                child
                for child in lock[part]
                if code_name(child.name) in passed and child not in parts
                if child in folders and folders[child].parent == folder.parent
            ]
        (found.sources if package in direct else found.on_request).append(
            DocSource(
                "rust",
                package.name,
                package.version,
                "direct" if package in direct else "indirect",
                str(folder.parent if parts[1:] else folder),
                tuple(dict.fromkeys(filter(None, names))),
                tuple(folders[part].name for part in parts) if parts[1:] else ("",),
                "" if access.is_own(folder) else str(stamp(folder)),
            )
        )
    if absent := {p.name for p in direct if p.source and p not in folders}:
        found.gaps.append(f"Not downloaded: {some(sorted(absent))}. Run: cargo fetch")
    found.watched += [rust.root / "vendor", *(f / "Cargo.toml" for _, _, f in entries if f)]


def _requirements(
    root: Path, access: FolderAccess
) -> Iterator[tuple[str, dict[str, Any], Path | None]]:
    """Of the project's crates: each dependency's key, its entry, and its folder if it has one."""
    workspace = _toml(root / "Cargo.toml").get("workspace", {})
    shared = workspace.get("dependencies", {})
    members = (each for each in workspace.get("members", []) if each.strip("./") and each[0] != "/")
    for folder in (root, *(found.resolve() for each in members for found in root.glob(each))):
        manifest = _toml(folder / "Cargo.toml") if access.may_follow(folder) else {}
        manifest.pop("workspace", None)
        yield folder.name, {"package": folder.name}, folder
        for key, entry, _ in dependencies(manifest):
            base = root if entry.get("workspace") else folder
            if entry.get("workspace") and isinstance(shared.get(key), dict):
                entry |= shared[key]
            yield key, entry, (base / entry["path"]).resolve() if "path" in entry else None


def _folder(
    package: Locked, rust: Rust, registries: list[Path], access: FolderAccess
) -> Path | None:
    """Where a package's source is: vendored, unpacked from a registry, or checked out."""
    name, version, source = package
    if not re.fullmatch(r"[\w-]+ [\w.+-]+", f"{name} {version}"):
        return None
    for folder in (rust.root / "vendor" / each for each in (f"{name}-{version}", name)):
        if folder.is_dir() and access.may_follow(folder) and _identity(folder) == (name, version):
            return folder.resolve()
    if commit := re.fullmatch(r"git\+.*#([0-9a-f]{7})[0-9a-f]*", source):
        tops = list(rust.home.glob(f"git/checkouts/*/{commit[1]}*"))
        manifests = (m for n in range(4) for top in tops for m in top.glob("*/" * n + "Cargo.toml"))
        inside = (m.parent for m in manifests if m.resolve().is_relative_to(rust.home.resolve()))
        return next((f.resolve() for f in inside if _identity(f)[0] == name), None)
    unpacked = (registry / f"{name}-{version}" for registry in registries)
    return next((folder.resolve() for folder in unpacked if folder.is_dir()), None)


def crate_name(folder: Path) -> str:
    """The name by which code uses the crate in a folder, or nothing if there is none."""
    try:
        return read_crate(manifest_text(folder / "Cargo.toml")).name
    except ValueError:
        return ""


def _identity(folder: Path) -> tuple[object, object]:
    package = _toml(folder / "Cargo.toml").get("package", {})
    return package.get("name"), package.get("version")


def _toml(path: Path) -> dict[str, Any]:
    try:
        return tomli.loads(manifest_text(path))
    except (ValueError, RecursionError) as error:
        raise CannotCheck(f"{path.name} cannot be read: {error}") from None
