"""The locks of npm, pnpm, Yarn and Bun, each as a tree."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tar_toolkit.packages import MAX_LOCK_BYTES, ManifestFiles

from .manifests import LOCKS, SECTIONS, Manifests, Record, table
from .specs import plain, range_of
from .tree import Tree
from .yaml_files import load_yaml

_WORD = r'("(?:[^"\\]|\\.)*"|[^\s",:][^\s",]*)'
_YARN_FIELD = re.compile(rf"(  |    ){_WORD}(?::| {_WORD})")
_REWRITTEN = ("catalog:", "file:", "link:", "portal:", "patch:", ".")
_BUN_NAME = re.compile(r"(?:@[^/]*/)?[^/]+")


def read_locks(
    files: ManifestFiles, root: Path, manifests: Manifests
) -> tuple[list[Tree], list[str]]:
    """The locks, that of the project's manager first, and the names of those that are not read.

    Where package.json names its manager, another's lock is a leftover and does not count.
    """
    names = [name for name in LOCKS if os.path.lexists(root / name)]
    own = [name for name in names if LOCKS[name] == manifests.manager]
    named = own and "packageManager" in manifests.records[""]
    names = own[:1] + [name for name in names if name not in own and not named]
    locks = {name: _read(files, root / name, manifests) for name in names}
    unread = [files.name(root / name) for name, lock in locks.items() if not lock]
    return [lock for lock in locks.values() if lock], unread


def _read(files: ManifestFiles, path: Path, manifests: Manifests) -> Tree | None:
    if path.name in ("bun.lockb", "deno.lock"):
        return None
    text, source = files.text(path, MAX_LOCK_BYTES), files.name(path)
    with files.shaped(path):
        if path.name == "yarn.lock" and "__metadata" not in text:
            return _yarn(Yarn(source, manifests, peers=False), _classic(text))
        # Bun's JSON has trailing commas, which YAML allows.
        document = files.parse(path, text, None if path.suffix == ".json" else load_yaml)
        if path.name == "yarn.lock":
            return _yarn(Yarn(source, manifests, strict=True), document)
        if path.name == "bun.lock":
            return Tree(source, manifests, dict(_bun(document)))
        if path.name == "pnpm-lock.yaml":
            known = int(document["lockfileVersion"].partition(".")[0]) in (6, 9)
            return _pnpm(Pnpm(source, manifests, strict=True), document) if known else None
        packages = document.get("packages") or dict(_first_format(document, ""))
        return Tree(source, manifests, {k: {**v} for k, v in packages.items()}, "" in packages)


def _first_format(entry: Record, location: str) -> Iterator[tuple[str, Record]]:
    """npm's format 1 nests its entries, and says nothing of peers."""
    for name, inner in entry.get("dependencies", {}).items():
        place = posixpath.join(location, "node_modules", name)
        alias = re.fullmatch(r"npm:(.+)@(.+)", inner["version"])
        named = {"name": alias[1], "version": alias[2]} if alias else {}
        yield place, {**inner, **named, "dependencies": inner.get("requires", {})}
        yield from _first_format(inner, place)


def _split(descriptor: str) -> tuple[str, str]:
    """The name, which may start with an @, and what follows the next one."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[0] + name, rest


def _record(name: str, version: str, entry: Record) -> Record:
    """An entry in npm's form, from YAML in which each scalar is text."""
    record: Record = {"name": name, "version": str.strip(version)}
    for section in SECTIONS:
        record[section] = {k: str.strip(v) for k, v in table(entry, section).items()}
    optional = [*entry.get("optionalPeers", [])]
    optional += [k for k, v in table(entry, "peerDependenciesMeta").items() if _is_optional(v)]
    record["peerDependenciesMeta"] = {name: {"optional": True} for name in optional}
    for other, meta in table(entry, "dependenciesMeta").items():
        if _is_optional(meta) and other in record["dependencies"]:
            record["optionalDependencies"][other] = record["dependencies"].pop(other)
    limits = {key: entry[key] for key in ("os", "cpu", "libc") if key in entry}
    for key, value in limits.items():
        record[key] = [*map(str.strip, value if isinstance(value, list) else [value])]
    return record


def _is_optional(meta: Record) -> bool:
    return meta.get("optional") == "true"


def _bun(document: Record) -> Iterator[tuple[str, Record]]:
    """Its keys are npm's locations without the node_modules, and with names for workspaces."""
    folders = {entry.get("name"): place for place, entry in document["workspaces"].items()}
    yield from ((place, _record("", "", entry)) for place, entry in document["workspaces"].items())
    for key, (descriptor, *rest) in table(document, "packages").items():
        first, *inner = _BUN_NAME.findall(key)
        top = (inner and folders.get(first)) or f"node_modules/{first}"
        place, (name, version) = "/node_modules/".join([top, *inner]), _split(descriptor)
        if version.startswith("workspace:"):
            yield place, {"link": True, "resolved": version.removeprefix("workspace:")}
        else:
            entry = next((item for item in rest if isinstance(item, dict)), {})
            yield place, _record(name, version, entry)


def _location(number: int, name: str) -> str:
    """For a package of a lock that prescribes no layout."""
    return f"node_modules/.{number}/node_modules/{name}"


@dataclass
class Pnpm(Tree):
    edges: dict[tuple[str, str], str | None] = field(default_factory=dict)

    def find(self, parent: str, name: str, spec: str = "") -> str | None:
        return self.edges.get((parent, name))


def _pnpm(lock: Pnpm, document: Record) -> Tree:
    """In format 9 a snapshot is a package with its peers chosen. Format 6 has the two in one."""
    packages = table(document, "packages")
    snapshots = table(document, "snapshots") or packages
    places = {}
    for number, (key, snapshot) in enumerate(snapshots.items()):
        bare = key.partition("(")[0]
        entry = packages.get(bare, {}) | snapshot
        name, version = _split(bare.removeprefix("/"))
        place = places[key.removeprefix("/")] = _location(number, entry.get("name", name))
        lock.records[place] = _record(entry.get("name", name), entry.get("version", version), entry)

    def locate(base: str, name: str, reference: str) -> str | None:
        if not reference.startswith("link:"):
            return places.get(f"{name}@{reference}") or places.get(reference.removeprefix("/"))
        folder = posixpath.normpath(posixpath.join(base, reference.removeprefix("link:")))
        return "" if folder == "." else folder

    for place in places.values():
        record = lock.records[place]
        for needs in (record["dependencies"], record["optionalDependencies"]):
            for name, reference in list(needs.items()):
                target = lock.edges[place, name] = locate("", name, reference)
                if name in record["peerDependencies"]:
                    del needs[name]
                elif target in lock.records:
                    found = lock.records[target]
                    alias = f"npm:{found['name']}@" * (found["name"] != name)
                    needs[name] = alias + found["version"]
    catalogs = table(document, "catalogs")
    for folder, importer in (table(document, "importers") or {".": document}).items():
        place, needs = "" if folder == "." else folder, {}
        for section in SECTIONS[:3]:
            for name, entry in table(importer, section).items():
                lock.edges[place, name] = locate(place, name, entry["version"])
                if (spec := entry["specifier"]).startswith("catalog:"):
                    spec = catalogs.get(spec[8:] or "default", {}).get(name, entry)["specifier"]
                needs[name] = spec.strip()
        lock.records[place] = {"dependencies": needs}
    return lock


@dataclass
class Yarn(Tree):
    places: dict[str, dict[str, str]] = field(default_factory=dict)
    """By name, then by specification."""

    def find(self, parent: str, name: str, spec: str = "") -> str | None:
        places = self.places.get(name, {})
        # Yarn 2 and later list an overridden package under the override alone.
        overrides = self.manifests.overrides(name) if self.peers else []
        for wanted in [spec, *overrides]:
            if (place := places.get(plain(wanted))) is not None:
                return place
        if spec.startswith(_REWRITTEN) or any(range_of(rule) is None for rule in overrides):
            return places.get("workspace:", next(iter(places.values()), None))
        return places.get("workspace:")

    def find_peer(self, parent: str, name: str) -> str | None:
        """The lock does not say which is chosen, so it is known only if there is one."""
        places = set(self.places.get(name, {}).values())
        return places.pop() if len(places) == 1 else None


def _yarn(lock: Yarn, entries: Record) -> Tree:
    manifests = lock.manifests
    for member in manifests.owned():
        lock.places[lock.name(member)] = {"workspace:": member}
    for number, (key, entry) in enumerate(entries.items()):
        if key == "__metadata":
            continue
        descriptors = [_split(descriptor.strip()) for descriptor in key.split(",")]
        name, spec = descriptors[0]
        real, resolution = _split(entry.get("resolution") or f"{name}@{spec}")
        if alias := re.fullmatch(r"npm:(.+)@.*", resolution):
            real = alias[1]
        record = _record(real, entry["version"], entry)
        for section in SECTIONS:
            record[section] = {other: plain(s) for other, s in record[section].items()}
        place = _location(number, real)
        if resolution.startswith("workspace:"):
            place = re.sub(r"^workspace:(\.$)?", "", resolution)
        lock.records[place] = record
        for name, spec in descriptors:
            lock.places.setdefault(name, {})[plain(spec)] = place
    if "" not in lock.records:  # Yarn 1 has no entry for the project: it asked for what none does.
        records = [*lock.records.values(), *manifests.records.values()]
        needed = {name for r in records for section in SECTIONS for name in table(r, section)}
        asked = {name for name, places in lock.places.items() if "workspace:" not in places}
        unneeded = [name for name in asked - needed if not manifests.overrides(name)]
        lock.records[""] = {"dependencies": dict.fromkeys(unneeded, "*")}
    return lock


def _classic(text: str) -> Record:
    """Yarn 1's own syntax: entries of fields, some of which hold fields."""

    def word(text: str) -> str:
        return str(json.loads(text)) if text.startswith('"') else text

    entries: Record = {}
    open_: list[Record] = []
    for number, line in enumerate(text.splitlines(), 1):
        if not (line := line.rstrip()) or line.lstrip().startswith("#"):
            continue
        if not line.startswith(" ") and line.endswith(":"):
            open_ = [entries.setdefault(line[:-1].replace('"', ""), {})]
        elif (match := _YARN_FIELD.fullmatch(line)) and len(match[1]) // 2 <= len(open_):
            del open_[len(match[1]) // 2 :]
            value = open_[-1][word(match[2])] = word(match[3]) if match[3] else {}
            open_ += [value] if isinstance(value, dict) else []
        else:
            raise ValueError(f"line {number} is not in Yarn's syntax")
    return entries
