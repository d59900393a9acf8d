"""A tree of npm packages by location, as a lock has it or as it lies on disk."""

import json
import os
import posixpath
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from pathlib import Path

from tar_toolkit.packages import MAX_MANIFEST_BYTES, DependencyEdge, DependencyGraph
from tar_toolkit.text import decode
from tarloop import CannotCheck

from .manifests import SECTIONS, Manifests, Record, table

MAX_PACKAGES = 50_000
_DEEPEST = 20
_INHERITED = ("dependencies", "optionalDependencies", "peerDependencies")


@dataclass(frozen=True)
class Link:
    """One package's need of another."""

    parent: str
    name: str
    spec: str
    section: str
    optional: bool
    target: str | None
    """The location that Node would load, if there is one."""


@dataclass
class Tree:
    source: str
    manifests: Manifests
    records: dict[str, Record] = field(default_factory=dict)
    peers: bool = True
    """Whether it says which peers each package needs."""
    strict: bool = False
    """Whether its manager rejects it once a specification in a manifest reads differently."""

    def record(self, location: str) -> Record:
        return self.manifests.records.get(location) or self.records.get(location) or {}

    def version(self, location: str) -> str:
        return str(self.record(location).get("version") or "")

    def label(self, location: str) -> str:
        return f"{self.name(location)} {self.version(location)}".strip()

    def name(self, location: str) -> str:
        _, inside, name = location.rpartition("node_modules/")
        return name if inside else str(self.record(location).get("name") or location)

    def at(self, location: str) -> str | None:
        """The location after any link, if a package is there."""
        record = self.records.get(location)
        if record and record.get("link"):
            return str(record.get("resolved", ""))
        return None if record is None else location

    def find(self, parent: str, name: str, spec: str = "") -> str | None:
        while (target := self.at(posixpath.join(parent, "node_modules", name))) is None:
            if parent == (parent := posixpath.dirname(parent)):
                break
        return target

    def find_peer(self, parent: str, name: str) -> str | None:
        return self.find(parent, name)

    @cached_property
    def links(self) -> list[Link]:
        """Every need that follows from the project and its workspaces, nearest first."""
        own = set(waiting := self.manifests.owned())
        links, seen = [], set(own)
        for parent in waiting:
            for link in self._needs(parent, SECTIONS if parent in own else _INHERITED):
                links.append(link)
                if link.target is not None and link.target not in seen:
                    seen.add(link.target)
                    waiting.append(link.target)
        return links

    @cached_property
    def _by_parent(self) -> dict[str, list[Link]]:
        return {parent: [*links] for parent, links in groupby(self.links, lambda k: k.parent)}

    def _needs(self, parent: str, sections: tuple[str, ...]) -> Iterator[Link]:
        record = self.record(parent)
        optional = table(record, "optionalDependencies")
        for section in sections:
            for name, value in table(record, section).items():
                spec, peer = str(value), section == "peerDependencies"
                meta = table(table(record, "peerDependenciesMeta"), name)
                free = name in optional or (peer and meta.get("optional"))
                free = free or "-" in self.manifests.overrides(name)  # pnpm's way to remove one.
                target = self.find_peer(parent, name) if peer else self.find(parent, name, spec)
                yield Link(parent, name, spec, section, bool(free), target)

    def leaves_out(self, link: Link) -> bool:
        """Whether a need may be absent by design: only npm's lock lists every peer."""
        listed = self.source.endswith((".json", "node_modules")) and self.peers
        return link.section == "peerDependencies" and not listed

    @property
    def complete(self) -> bool:
        return all(link.target is not None or link.optional for link in self.links)

    def hoisted(self) -> Tree:
        """The same versions, laid out as npm would, so that npm can start from them."""
        flat = Tree(self.source, self.manifests, peers=self.peers)
        waiting = [(place, place) for place in self.manifests.records]
        origins = dict(waiting)
        for place, origin in waiting:
            if len(waiting) > MAX_PACKAGES:
                raise CannotCheck(
                    f"{self.source} unfolds past {MAX_PACKAGES:,} packages, the limit."
                )
            for link in self._by_parent.get(origin, []):
                found = flat.find(place, link.name)
                # Versions that need each other in turn can nest without end. npm places the rest.
                if link.target is None or place.count("node_modules/") >= _DEEPEST:
                    continue
                if found is not None:
                    same = self.label(origins[found]) == self.label(link.target)
                    if same or link.section == "peerDependencies":
                        continue
                new = posixpath.join("" if found is None else place, "node_modules", link.name)
                if link.target in self.manifests.records:
                    flat.records[new] = {"link": True, "resolved": link.target}
                elif new not in flat.records:
                    flat.records[new], origins[new] = self.record(link.target), link.target
                    waiting.append((new, link.target))
        return flat

    def versions(self, without: Container[str] = ()) -> dict[str, str]:
        """By name, each of its versions. `without` are optional needs that are not followed."""
        found: dict[str, set[str]] = {}
        seen = set(waiting := self.manifests.owned())
        for parent in waiting:
            for link in self._by_parent.get(parent, []):
                if not link.target or (link.optional and link.name in without):
                    continue
                if link.target not in self.manifests.records:
                    found.setdefault(link.name, set()).add(self.version(link.target))
                if link.target not in seen:
                    seen.add(link.target)
                    waiting.append(link.target)
        return {name: " and ".join(sorted(versions)) for name, versions in found.items()}

    def lacking(self) -> set[str]:
        """The optional needs that are not there, such as those for other platforms."""
        return {link.name for link in self.links if link.optional and link.target is None}

    def graph(self) -> DependencyGraph:
        graph, absent = DependencyGraph(self.source), []
        own = self.manifests.owned()
        for link in self.links:
            key = link.target or f"?{link.name}"
            if link.target is None and (link.optional or self.leaves_out(link)):
                continue
            absent += [link.name] * (link.target is None)
            graph.nodes[key] = (link.name, self.version(key) if link.target else "[absent]")
            kind = link.section.removesuffix("Dependencies").removesuffix("dependencies")
            wanted = f"{kind} {link.spec}".strip()
            if link.parent in own:
                where = self.manifests.where(link.parent, link.section, link.name)
                graph.edges.append(DependencyEdge("", key, wanted, where))
            else:
                graph.edges.append(DependencyEdge(link.parent, key, wanted))
        if absent:
            graph.gap = f"{self.source} lacks {absent[0]}, whose own needs are not known"
        return graph


class Installed(Tree):
    """Read from disk as Node would find it, so pnpm's links and Yarn's folders work too."""

    def __init__(self, manifests: Manifests, root: Path, above: tuple[Path, ...]) -> None:
        super().__init__("node_modules", manifests)
        self._root = str(root)
        self._above = [os.path.relpath(folder, root) for folder in above]
        self._found: dict[str, str | None] = {}

    def find(self, parent: str, name: str, spec: str = "") -> str | None:
        if ".." in name.split("/") or name.startswith("/") or "\0" in name:
            return None
        outer = (self.at(f"{folder}/{name}") for folder in self._above)
        found = super().find(parent, name)
        return found if found is not None else next(filter(None, outer), None)

    def shares_packages(self) -> bool:
        """Whether some lie above the project, as they do for one member of a monorepo."""
        linked = os.path.islink(f"{self._root}/node_modules")
        above = (link.target for link in self.links if (link.target or "").startswith("../"))
        return not linked and any("node_modules/" in str(target) for target in above)

    def at(self, location: str) -> str | None:
        if location not in self._found:
            self._found[location] = self._load(location)
        return self._found[location]

    def _load(self, location: str) -> str | None:
        path = f"{self._root}/{location}"
        if not os.path.isfile(manifest := f"{path}/package.json") or os.path.islink(manifest):
            return None
        real = os.path.relpath(os.path.realpath(path), self._root)
        if real == ".":
            return ""
        if real != location:
            self.records[location] = {"link": True, "resolved": real}
        if real not in self.records:
            try:
                with open(manifest, "rb") as file:
                    record = json.loads(decode(file.read(MAX_MANIFEST_BYTES)))
            except OSError, ValueError, RecursionError:
                return None
            self.records[real] = record if isinstance(record, dict) else {}
        return real
