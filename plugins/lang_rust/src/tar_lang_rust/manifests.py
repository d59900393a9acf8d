"""What parsed Cargo.toml and Cargo.lock files say of dependencies."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import tomli

_TABLES = (
    *("dependencies", "dev-dependencies", "build-dependencies"),
    *("dev_dependencies", "build_dependencies"),  # Older editions allow these spellings.
)


class Locked(NamedTuple):
    """A package in a lock."""

    name: str
    version: str
    source: str
    """Its registry or repository. One that comes from a folder has none."""


def read_lock(document: dict[str, Any]) -> dict[Locked, list[Locked]]:
    """Each package, with those that it needs. Raises KeyError or TypeError if it is malformed."""
    written = {
        Locked(entry["name"], entry["version"], entry.get("source", "")): entry
        for entry in document.get("package", [])
    }
    # A dependency is written with as little as tells it apart.
    known: dict[str, list[Locked]] = defaultdict(list)
    for package in written:
        name, version, source = package
        for key in (name, f"{name} {version}", f"{name} {version} ({source.partition('#')[0]})"):
            known[key].append(package)
    return {
        package: [
            min(known[key], key=lambda each: each.source)
            for key in entry.get("dependencies", [])
            if key in known
        ]
        for package, entry in written.items()
    }


def dependencies(manifest: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each dependency's key, its entry as a table with `package`, and the table that holds it."""
    for holder in (manifest, manifest.get("workspace", {}), *manifest.get("target", {}).values()):
        for table in (holder.get(name, {}) for name in _TABLES):
            for key, entry in table.items():
                entry = {"version": entry} if isinstance(entry, str) else entry
                yield key, {"package": key} | entry, table


class Crate(NamedTuple):
    """A package's library."""

    name: str
    """As code writes it. A manifest that only declares a workspace gives none."""
    library: str
    """Its root file, from the manifest's folder."""


def read_crate(manifest: str) -> Crate:
    """Read the text of a Cargo.toml. Raises ValueError if it is malformed."""
    document = tomli.loads(manifest)
    package, library = document.get("package", {}), document.get("lib", {})
    if not isinstance(package, dict) or not isinstance(library, dict):
        raise ValueError("[package] and [lib] must be tables")
    name = library.get("name") or package.get("name", "")
    return Crate(code_name(str(name)), str(library.get("path", "src/lib.rs")))


def code_name(name: str) -> str:
    """A package's name as code writes it."""
    return name.replace("-", "_")
