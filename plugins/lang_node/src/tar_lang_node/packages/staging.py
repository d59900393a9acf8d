"""The copy of a project's manifests and lock that npm is run on.

It is built from what is known to be harmless, not by removing what is known to be harmful: it has
no scripts, no .npmrc and no address.
"""

import json
import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tar_toolkit.packages import ManifestFiles
from tarloop import CannotCheck

from .manifests import SECTIONS, Manifests, Record, local_folder, table
from .specs import NAME, VERSION, from_registry, plain, range_of
from .tree import Tree

HELD = ".held"
_PLAIN = ("integrity", "peerDependenciesMeta", "bin", "os", "cpu", "libc", "engines", "inBundle")
_FLAGS = ("dev", "optional", "devOptional", "peer", "hasInstallScript", "bundleDependencies")
_LOCATION = re.compile(rf"((?:.*/)?)node_modules/({NAME.pattern})", re.A | re.I)


class Stage:
    def __init__(
        self, files: ManifestFiles, root: Path, installed: Tree, start: Tree | None
    ) -> None:
        self._files, self._root, self._installed, self._start = files, root, installed, start
        self._source = installed.manifests
        self._names = {installed.name(member): member for member in self._source.members}
        self.held: dict[str, str] = {}
        """For each stand-in's location, that of the installed package which it stands for."""
        self.left_out: set[str] = set()
        self.replaced: list[str] = []

    def write(self, top: Path, requests: dict[str, str]) -> tuple[Path, Manifests]:
        """Write the copy with these specifications in place, and return its folder."""
        folder = top / self._root.relative_to(self._files.root)
        source = self._source
        records = {place: self._manifest(place, requests) for place in source.records}
        for name, spec in requests.items():
            self._request(records, name, spec)
        members = ["./" * m.startswith("!") + m for m in source.members]
        records[""] |= {"workspaces": members} if members else {}
        records[""]["overrides"] = _overrides(self._rules(records[""], requests), requests)
        for place, original in self.held.items():
            records[place] = _package(self._installed.record(original))
        for place, record in records.items():
            _save(folder / place / "package.json", record)
        if self._start:
            packages = self._lock(self._start, records, requests)
            _save(folder / "package-lock.json", {"lockfileVersion": 3, "packages": packages})
        staged = {place: records[place] for place in source.records}
        forced = {name: requests.get(name, spec) for name, spec in source.forced.items()}
        return folder, replace(source, records=staged, forced=forced)

    def _rules(self, top: Record, requests: dict[str, str]) -> Record:
        """The overrides in npm's form. Other managers let one differ from the project's line."""
        source = self._source
        self.replaced += [
            f"the override {n}@{s}" for n, s in source.forced.items() if n in requests
        ]
        if source.manager == "npm":
            return table(source.records[""], "overrides")
        rules = {n: plain(s) for n, s in source.forced.items() if from_registry(n, s) and s != "-"}
        for needs in (top[section] for section in SECTIONS):
            needs |= {name: requests.get(name, rules[name]) for name in needs.keys() & rules}
        return rules

    def _manifest(self, place: str, requests: dict[str, str]) -> Record:
        original = self._source.records[place]
        record = _package(original)
        for section in SECTIONS if place in self._source.owned() else SECTIONS[::2]:
            specs = {
                name: "*"
                if name in requests and range_of(spec) is None
                else self._spec(place, name, spec)
                for name, spec in table(original, section).items()
                if NAME.fullmatch(name)
            }
            record[section] = {name: spec for name, spec in specs.items() if spec is not None}
        return record

    def _spec(self, place: str, name: str, spec: str) -> str | None:
        if spec.startswith("workspace:") and name in self._names:
            return "*"
        found = self._installed.find(place, name)
        # A sibling in a monorepo above the project has a plain range, and is not the registry's.
        sibling = found and "node_modules/" not in found and found not in self._source.records
        if range_of(spec) is not None and not sibling:
            return plain(spec)
        if folder := local_folder(self._files, self._root / place, spec):
            return "file:./" + os.path.relpath(folder, self._root / place)
        if found is None:
            self.left_out.add(name)
            return None
        if spec.startswith("catalog:") and VERSION.fullmatch(self._installed.version(found)):
            return self._installed.version(found)
        self.held[stand_in := f"{HELD}/{name}"] = found
        return "file:./" + posixpath.relpath(f"/{stand_in}", f"/{place}")

    def _request(self, records: dict[str, Record], name: str, spec: str) -> None:
        """As `npm install` does, a new specification takes the place of the old one."""
        places = [
            (place, section)
            for place in self._source.owned()
            for section in SECTIONS[:3]
            if name in records[place][section]
        ]
        for place, section in places:
            old = self._source.records[place][section][name]
            self.replaced.append(f"{name}@{old} at {self._source.where(place, section, name)}")
            records[place][section][name] = spec
        if not places:
            peer = name in records[""]["peerDependencies"]
            records[""]["devDependencies" if peer else "dependencies"][name] = spec

    def _lock(self, start: Tree, own: dict[str, Record], requests: dict[str, str]) -> Record:
        packages: Record = dict(own)
        for place, entry in start.records.items():
            match = _LOCATION.fullmatch(place)
            if not match or {"..", HELD} & set(place.split("/")) or place.startswith("/"):
                continue
            if entry.get("link"):
                if str(entry.get("resolved")) in own:
                    packages[place] = {"link": True, "resolved": entry["resolved"]}
            elif (
                "version" in (record := _package(entry))
                and not (match[2] in requests and match[1].removesuffix("/") in own)
                and not (f"{HELD}/{match[2]}" in self.held and not match[1])
            ):
                packages[place] = record | {key: entry[key] for key in _FLAGS if key in entry}
        # An entry whose parent is gone would be attached to nothing.
        return {
            place: record
            for place, record in packages.items()
            if place in own
            or all(place[: m.start()] in packages for m in re.finditer("/node_modules/", place))
        }


def _package(original: Record) -> Record:
    record = {key: original[key] for key in _PLAIN if key in original}
    for key, shape in (("name", NAME), ("version", VERSION)):
        if shape.fullmatch(str(original.get(key, ""))):
            record[key] = str(original[key])
    for section in (SECTIONS[0], *SECTIONS[2:]):
        needs = table(original, section).items()
        record[section] = {
            n: plain(s) for n, s in needs if isinstance(s, str) and from_registry(n, s)
        }
    return record


def _overrides(rules: dict[str, Any], requests: dict[str, str]) -> dict[str, Any]:
    """npm refuses an override that differs from a direct dependency, so the request sets both."""
    return {
        key: _overrides(value, {}) if isinstance(value, dict) else requests.get(key, value)
        for key, value in rules.items()
        if isinstance(value, dict)
        or (isinstance(value, str) and (range_of(value) or NAME.fullmatch(value.removeprefix("$"))))
    }


def _save(path: Path, record: Record) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(record))
    except OSError as error:
        raise CannotCheck(f"Cannot write a copy of the manifests: {error.strerror}.") from None
