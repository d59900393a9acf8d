"""Reads what Cargo prints."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tar_toolkit.packages import DependencyEdge, DependencyGraph, ManifestFiles
from tar_toolkit.sandbox import Finished
from tarloop import CannotCheck

UNKNOWN_PACKAGE = re.compile(
    r"no matching package (?:named|found\s+searched package name:) `([\w-]+)"
)


class Need(NamedTuple):
    """A requirement of one of the workspace's own packages."""

    owner: str
    name: str
    wanted: str
    where: str

    def __str__(self) -> str:
        return f"{self.name} {self.wanted}"


class Metadata:
    """The output of `cargo metadata`. Raises `CannotCheck` if its workspace is not within ours."""

    def __init__(self, document: dict[str, Any], files: ManifestFiles) -> None:
        self._document, self._files = document, files
        self._packages = {package["id"]: package for package in document["packages"]}
        self.members = [self._packages[key] for key in document["workspace_members"]]
        self.root = Path(document["workspace_root"])
        for path in (self.root, *(Path(member["manifest_path"]) for member in self.members)):
            if not path.is_relative_to(files.root):
                raise CannotCheck(
                    f"The Cargo workspace includes {path}, which is outside this one."
                )

    def needs(self) -> Iterator[Need]:
        """The members' requirements, each with its line."""
        for member in self.members:
            path = Path(member["manifest_path"])
            text = self._files.text(path)
            for entry in member["dependencies"]:
                key = re.escape(entry["rename"] or entry["name"])
                found = re.search(rf"(?m)^[ \t]*(?:\[.*dependencies\.)?\"?{key}\"?\s*[=.\]]", text)
                line = f":{text.count(chr(10), 0, found.start()) + 1}" if found else ""
                kind = f" ({entry['kind']})" if entry["kind"] else ""
                where = self._files.name(path) + line + kind
                yield Need(member["name"], entry["name"], entry["req"], where)

    def graph(self) -> DependencyGraph:
        """What needs what, on this platform and with the default features."""
        nodes = {key: (each["name"], each["version"]) for key, each in self._packages.items()}
        graph = DependencyGraph("the crates of this platform and the default features", nodes)
        graph.gap = "only this platform and the default features were read"
        own = {(need.owner, need.name): need for need in reversed(list(self.needs()))}
        for node in self._document["resolve"]["nodes"]:
            parent = self._packages[node["id"]]
            for child in node["dependencies"]:
                name = nodes[child][0]
                if node["id"] in self._document["workspace_members"]:
                    need = own[parent["name"], name]
                    graph.edges.append(DependencyEdge("", child, need.wanted, need.where))
                else:
                    used = (e for e in parent["dependencies"] if e["kind"] != "dev")
                    wanted = dict.fromkeys(e["req"] for e in used if e["name"] == name)
                    graph.edges.append(DependencyEdge(node["id"], child, " and ".join(wanted)))
        return graph


def cause(done: Finished, folder: Path) -> str:
    """Cargo's error without its progress, its advice and the paths of packages in `folder`."""
    said = done.stderr[max(done.stderr.find("error: "), 0) :].removeprefix("error: ")
    said = re.sub(rf" \({re.escape(str(folder))}[^)\n]*\)|{re.escape(str(folder))}/", "", said)
    lines = (line.strip().removeprefix("... ") for line in said.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith(("help:", "note:")))


def order(version: str) -> tuple[int, ...]:
    """A key that sorts releases. A pre-release counts as its release."""
    return tuple(map(int, re.findall(r"\d+", re.split("[-+]", version)[0])))
