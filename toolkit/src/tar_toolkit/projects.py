"""The projects in a workspace, and the environments that lie in them."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tarloop import Context

from . import languages
from .languages.folders import environments_in, folder_names
from .workspace import Tree, Workspace

_NOT_PROJECTS = frozenset(("testdata", "vendor"))


@dataclass(frozen=True)
class Project:
    """A folder whose sources in one language share a manifest and a toolchain."""

    language: str
    """The name of its language pack."""
    root: Path
    name: str
    """Its folder from the workspace's root, or "."."""


class Projects:
    """A service that finds each language's projects in the workspace."""

    def __init__(self, ctx: Context) -> None:
        self._workspace = ctx.service(Workspace)
        self._known: tuple[Tree | None, dict[str, list[str]]] = (None, {})

    def _folders(self, tree: Tree | None = None) -> dict[str, list[str]]:
        tree = tree or self._workspace.scan(names_only=True)
        old, folders = self._known
        if old is not tree:
            if not old or old.left_out != tree.left_out or old.files.keys() != tree.files.keys():
                folders = _find(tree.files, self._workspace.origin)
            self._known = tree, folders
        return folders

    def of(self, language: str) -> list[Project]:
        """Outer ones first. Sources that lie in no project make the workspace's root one."""
        return [self._project(language, name) for name in self._folders().get(language, ())]

    def owner(self, path: str | Path, language: str) -> Project:
        """The nearest project at or above a path, or else the workspace's root."""
        root = self._workspace.root
        name = os.path.relpath(root / path, root)
        known, pack = self._known[1] or self._folders(), languages.named(language)
        while pack and name not in ("", ".") and not name.startswith(".."):
            if self._is_project(name, pack, known[pack.name]):
                return self._project(language, name)
            name = os.path.dirname(name)
        return self._project(language, ".")

    def _is_project(self, name: str, pack: languages.Language, known: list[str]) -> bool:
        """Callers ask for every file in turn, so this scans only on a sign of change."""
        folder = f"{self._workspace.root}/{name}"
        if not any(os.access(f"{folder}/{manifest}", os.F_OK) for manifest in pack.manifests):
            return False
        return name in known or name in self._folders()[pack.name]

    def _project(self, language: str, name: str) -> Project:
        return Project(language, self._workspace.root / name, name)

    def environments(self, tree: Tree | None = None) -> list[str]:
        """Each environment and folder of packages in the real workspace, as a relative path."""
        origin, folders = self._workspace.origin, self._folders(tree)
        found: list[str] = []
        for pack in languages.installed():
            for name in dict.fromkeys((".", *folders[pack.name])):
                paths = environments_in(origin / name, pack.environment) if pack.environment else []
                paths += filter(os.path.isdir, (origin / name / f for f in pack.package_folders))
                found += (str(path.relative_to(origin)) for path in paths)
        return found


def _find(paths: Collection[str], origin: Path) -> dict[str, list[str]]:
    packs = languages.installed()
    marked: dict[str, set[str]] = {pack.name: set() for pack in packs}
    sources: dict[str, set[str]] = {pack.name: set() for pack in packs}
    manifests = {name for pack in packs for name in pack.manifests}
    language_of = languages.language_of
    for path in paths:
        folder, _, name = path.rpartition("/")
        if name in manifests:
            for pack in packs:
                if name in pack.manifests:
                    marked[pack.name].add(folder)
        if owner := language_of(name):
            sources[owner.name].add(folder)
    found, never = {}, _NOT_PROJECTS | folder_names().packages
    for pack in packs:
        roots = {folder for folder in marked[pack.name] if never.isdisjoint(folder.split("/"))}
        if roots and pack.has("projects"):
            roots = set(pack.load("projects")(roots, paths, origin))
        prefixes = tuple(f"{root}/" for root in roots)
        if any(not f"{folder}/".startswith(prefixes) for folder in sources[pack.name]):
            roots.add("")
        found[pack.name] = [root or "." for root in sorted(roots)]
    return found
