"""uv's and Poetry's lock files."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from tar_toolkit.packages import MAX_LOCK_BYTES, ManifestFiles

from . import poetry
from .model import Need, Package, is_name, normal, parse

_LONGEST_MARKER = 300
"""A lock's markers are only shown, and a generated one can run to many thousand characters."""
_COMMANDS = {"uv.lock": ("uv lock", "uv sync"), "poetry.lock": ("poetry lock", "poetry install")}


@dataclass
class Lock:
    file: str
    relock: str
    sync: str
    versions: dict[str, list[str]] = field(default_factory=dict)
    """A lock may hold several versions of a package, for different platforms."""
    packages: dict[str, Package] = field(default_factory=dict)
    direct: dict[str, dict[str, list[Need]]] = field(default_factory=dict)
    """What each of the workspace's packages asked for when uv locked it, by name."""


@dataclass(frozen=True)
class _Source:
    """Parsing a large lock takes longer than resolving, so it is done once for each content."""

    files: ManifestFiles = field(compare=False)
    path: Path
    name: str
    text: str


def read_lock(files: ManifestFiles, path: Path) -> Lock:
    return _parse(_Source(files, path, files.name(path), files.text(path, MAX_LOCK_BYTES)))


@lru_cache(maxsize=4)
def _parse(source: _Source) -> Lock:
    files, path = source.files, source.path
    lock = Lock(source.name, *_COMMANDS[path.name])
    document = files.parse(path, source.text)
    with files.shaped(path):
        for entry in document.get("package", []):
            name, version = normal(entry["name"]), str(entry.get("version", ""))
            if not is_name(name):
                raise ValueError(f"{name[:60]!r} is not a package's name")
            lock.versions.setdefault(name, []).append(version)
            package = lock.packages.setdefault(name, Package(name, ""))
            if path.name == "poetry.lock":
                package.needs += [
                    _edge(other, choice)
                    for other, value in entry.get("dependencies", {}).items()
                    for choice in poetry.alternatives(value)
                ]
                continue
            lists = {"": entry.get("dependencies", []), **entry.get("optional-dependencies", {})}
            package.needs += [
                _edge(
                    edge["name"], {"extras": edge.get("extra"), "markers": edge.get("marker")}, key
                )
                for key, edges in lists.items()
                for edge in edges
            ]
            if (metadata := entry.get("metadata")) is not None:
                groups = metadata.get("requires-dev", {}).values()
                lock.direct[name] = _asked([metadata.get("requires-dist", []), *groups])
        # A project with no [project] table has only its groups.
        if groups := document.get("manifest", {}).get("dependency-groups"):
            lock.direct[""] = _asked(list(groups.values()))
    for name, package in lock.packages.items():
        package.version = " or ".join(filter(None, lock.versions[name]))
    return lock


def _edge(name: str, entry: dict[str, Any], extra: str = "") -> Need:
    if len(entry.get("markers") or "") > _LONGEST_MARKER:
        entry = entry | {"markers": None}
    return Need(parse(poetry.requirement(name, entry)), extra=extra)


def _asked(groups: list[Any]) -> dict[str, list[Need]]:
    asked: dict[str, list[Need]] = {}
    for edge in (edge for edges in groups for edge in edges):
        extras = ",".join(edge.get("extras", []))
        need = Need(parse(f"{edge['name']}[{extras}]{edge.get('specifier', '')}"))
        asked.setdefault(need.name, []).append(need)
    return asked
