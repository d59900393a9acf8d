"""What a JavaScript project asks for: package.json, its workspaces, catalogs and overrides."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tar_toolkit.packages import MAX_NEEDS, ManifestFiles

from .specs import NAME
from .yaml_files import load_yaml

Record = dict[str, Any]
"""A package.json, or a lock's entry, which has the same keys."""
SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "deno.lock": "deno",
}
_MARKS = {".modules.yaml": "pnpm", ".yarn-integrity": "yarn", ".yarn-state.yml": "yarn"}
_LAST_NAME = re.compile(r"((?:@[\w.~-]+/)?[\w.~-]+)(?:@[^/]*)?$")


@dataclass
class Manifests:
    """The project's package.json and those of its workspaces, by folder ("" is the project's)."""

    records: dict[str, Record] = field(default_factory=dict)
    members: list[str] = field(default_factory=list)
    """The workspaces. Other records are packages that a `file:` specification names."""
    files: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    manager: str = "npm"
    forced: dict[str, str] = field(default_factory=dict)
    """The overrides that hold everywhere."""
    conditional: dict[str, list[str]] = field(default_factory=dict)
    """Those that hold below some packages, or for some versions."""

    def where(self, location: str, section: str = "", name: str = "") -> str:
        text = self.texts[location]
        start = text.find(f'"{section}"')
        at = text.find(json.dumps(name), start) if start >= 0 else -1
        return self.files[location] + (f":{text.count(chr(10), 0, at) + 1}" if at >= 0 else "")

    def owned(self) -> list[str]:
        return ["", *self.members]

    def overrides(self, name: str) -> list[str]:
        return [*self.conditional.get(name, []), *filter(None, [self.forced.get(name)])]


def table(record: Record, key: str) -> dict[str, Any]:
    value = record.get(key)
    return value if isinstance(value, dict) else {}


def read_manifests(files: ManifestFiles, root: Path) -> Manifests:
    found, path = Manifests(), root / "package.json"
    _add(found, files, root, [root])
    top = found.records[""]
    found.manager = _manager(root, top)
    listed = top.get("workspaces", [])
    settings = top | table(top, "pnpm")
    settings |= listed if isinstance(listed, dict) else {"packages": listed}
    if found.manager != "pnpm":
        settings["overrides"] = table(top, "overrides") if found.manager != "yarn" else {}
    else:
        settings["overrides"] = table(table(top, "pnpm"), "overrides")
    own = root / {"pnpm": "pnpm-workspace.yaml", "yarn": ".yarnrc.yml"}.get(found.manager, "")
    if own != root and os.path.lexists(own) and (found.manager == "pnpm" or files.inside(own)):
        settings |= files.parse(own, files.text(own), load_yaml)
        path = own if found.manager == "pnpm" else path
    with files.shaped(path):
        patterns = settings.get("packages") or []
        if not isinstance(patterns, list):
            raise TypeError("the workspaces must be a list")
        wanted = files.folders(root, [p for p in patterns if p[:1] != "!"], "package.json")
        unwanted = files.folders(root, [p[1:] for p in patterns if p[:1] == "!"], "package.json")
        members = sorted(set(wanted) - set(unwanted))
        _add(found, files, root, members)
        found.members = [os.path.relpath(folder, root) for folder in members]
        catalogs = {"default": table(settings, "catalog"), **table(settings, "catalogs")}

        def listed_in_catalog(name: str, spec: str) -> str:
            if not spec.startswith("catalog:"):
                return spec
            return str.strip(catalogs.get(spec[8:] or "default", {}).get(name, spec))

        for needs in (table(r, section) for r in found.records.values() for section in SECTIONS):
            needs |= {name: listed_in_catalog(name, spec) for name, spec in needs.items()}
        rules = table(top, "resolutions") if found.manager != "npm" else {}
        for name, spec, everywhere in _rules(rules | table(settings, "overrides")):
            if spec.startswith("$"):
                specs = (table(top, section).get(spec[1:]) for section in SECTIONS)
                spec = next(filter(None, specs), spec)
            if everywhere:
                found.forced[name] = listed_in_catalog(name, spec)
            else:
                found.conditional.setdefault(name, []).append(listed_in_catalog(name, spec))
    return found


def _add(found: Manifests, files: ManifestFiles, root: Path, folders: list[Path]) -> None:
    """Read the manifests in these folders, and those that they name by folder."""
    waiting = list(folders)
    for folder in waiting:
        location = os.path.relpath(folder, root) if folder != root else ""
        if location in found.records:
            continue
        path = folder / "package.json"
        found.files[location], found.texts[location] = files.name(path), files.text(path)
        record = found.records[location] = files.parse(path, found.texts[location])
        with files.shaped(path):
            for section in SECTIONS:
                if len(needs := record.get(section) or {}) > MAX_NEEDS:
                    raise ValueError(f"{section} is past the limit of {MAX_NEEDS:,} requirements")
                for name, spec in needs.items():
                    if not isinstance(spec, str):
                        raise TypeError(f"{section}.{name} must be a string")
                    if (other := local_folder(files, folder, spec)) and section != SECTIONS[3]:
                        waiting.append(other)


def _manager(root: Path, top: Record) -> str:
    """The one that the project names, else the one that installed it, else that of its lock."""
    if (named := str(top.get("packageManager")).partition("@")[0]) in LOCKS.values():
        return named
    signs = {f"node_modules/{mark}": manager for mark, manager in _MARKS.items()}
    signs |= {"node_modules/.package-lock.json": "npm", **LOCKS, "pnpm-workspace.yaml": "pnpm"}
    return next((signs[name] for name in signs if os.path.lexists(root / name)), "npm")


def _rules(rules: Record, everywhere: bool = True) -> Iterator[tuple[str, str, bool]]:
    """Each override's package and specification, and whether it holds everywhere."""
    for key, value in rules.items():
        last = _LAST_NAME.search(re.split(r"(?<=[\w*])>", key[-300:])[-1])
        spec = value.get(".") if isinstance(value, dict) else value
        if last and isinstance(spec, str) and key != ".":
            yield last[1], spec, everywhere and bool(NAME.fullmatch(key.removeprefix("**/")))
        if isinstance(value, dict):
            yield from _rules(value, False)


def local_folder(files: ManifestFiles, base: Path, spec: str) -> Path | None:
    """The package of the workspace that a specification names by its folder."""
    if match := re.fullmatch(r"(?:file:|link:|portal:|(?=\.))(.+)", spec):
        folder = files.inside(base / match[1])
        return folder if folder and os.path.isfile(folder / "package.json") else None
    return None
