"""A go.mod as `go` reads it, and the graph of modules that follows from it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tar_toolkit.packages import DependencyEdge, DependencyGraph


@dataclass
class Module:
    file: str
    text: str
    parsed: dict[str, Any]
    """From `go mod edit -json`."""

    @property
    def path(self) -> str:
        return str((self.parsed.get("Module") or {}).get("Path", ""))

    def requires(self, indirect: bool | None = None) -> dict[str, str]:
        entries = self.parsed.get("Require") or []
        wanted = (e for e in entries if indirect in (None, bool(e.get("Indirect"))))
        return {entry["Path"]: entry["Version"] for entry in wanted}

    def replaced(self) -> dict[str, str]:
        entries = self.parsed.get("Replace") or []
        return {e["Old"]["Path"]: " ".join(e["New"].values()) for e in entries}

    def where(self, path: str) -> str:
        match = re.search(rf"(?<![\w./-]){re.escape(path)}\"?\s+v", self.text)
        return self.file + (f":{self.text.count(chr(10), 0, match.start()) + 1}" if match else "")


def requirements(output: str) -> Iterator[tuple[str, str, str, str]]:
    """From `go mod graph`: a module and its version, then the same for one that it requires."""
    for line in output.splitlines():
        parent, _, child = line.partition(" ")
        if not child.startswith(("go@", "toolchain@")):
            yield (*parent.partition("@")[::2], *child.partition("@")[::2])


def order(version: str) -> tuple[Any, ...]:
    """A key that sorts semantic versions."""
    release, _, pre = version.removeprefix("v").partition("+")[0].partition("-")
    parts = [(0, int(part), "") if part.isdigit() else (1, 0, part) for part in pre.split(".")]
    return [int(number) for number in re.findall(r"\d+", release)], not pre, parts


def selected(output: str) -> dict[str, str]:
    """Go takes the highest version that anything in the graph requires."""
    versions: dict[str, str] = {}
    for _, _, path, version in requirements(output):
        versions[path] = max(versions.get(path, version), version, key=order)
    return versions


def graph(module: Module, output: str) -> DependencyGraph:
    versions = selected(output)
    found = DependencyGraph(
        f"the module graph of {module.file}", {p: (p, v) for p, v in versions.items()}
    )
    indirect = module.requires(indirect=True)
    for parent, version, path, wanted in requirements(output):
        if version and versions.get(parent) == version:
            found.edges.append(DependencyEdge(parent, path, f">={wanted}"))
        elif not version and (parent != module.path or path not in indirect):
            where = module.where(path) if parent == module.path else parent
            found.edges.append(DependencyEdge("", path, f">={wanted}", where))
    # go.mod lists indirect modules too, which explains only those that nothing else brings in.
    reached = found.reached()
    found.edges += [
        DependencyEdge("", path, f">={version}, indirect", module.where(path))
        for path, version in indirect.items()
        if path not in reached and path in versions
    ]
    # What is left is required only by a version that a higher one has displaced.
    reached = found.reached()
    found.edges += [
        DependencyEdge(parent, path, f">={wanted}, by its {version}")
        for parent, version, path, wanted in requirements(output)
        if version and path not in reached and parent in versions
    ]
    return found
