"""The projects in a workspace, and the environments that lie in them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tarloop import Context

from .workspace import Tree, Workspace

Language = Literal["python", "node", "go"]

BUILD_STEP = re.compile(
    r"\b(tsc|tsup|tsdown|tshy|babel|swc|rollup|webpack|(es|un)?build|compile)\b"
)
"""Finds a step that builds in a script of package.json."""

_MARKERS: dict[str, Language] = {
    "pyproject.toml": "python",
    "setup.py": "python",
    "setup.cfg": "python",
    "requirements.txt": "python",
    "Pipfile": "python",
    "environment.yml": "python",
    "package.json": "node",
    "go.mod": "go",
}
TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs")
SUFFIXES: dict[Language, tuple[str, ...]] = {
    "python": (".py", ".pyi"),
    "node": TYPESCRIPT + JAVASCRIPT,
    "go": (".go",),
}
_LANGUAGES = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}
_NOT_PROJECTS = frozenset(("node_modules", "site-packages", "testdata", "vendor"))


@dataclass(frozen=True)
class Project:
    language: Language
    root: Path
    name: str
    """Its folder from the workspace's root, or "."."""


def language_of(path: str) -> Language | None:
    return _LANGUAGES.get(path[path.rfind(".") :])


def is_python_environment(folder: str | Path) -> bool:
    marked = os.path.isfile(f"{folder}/pyvenv.cfg") or os.path.isdir(f"{folder}/conda-meta")
    return marked and os.path.lexists(f"{folder}/bin/python")


def python_environments_in(folder: Path) -> list[Path]:
    """Those directly in a folder, whatever they are called, the usual names first."""
    try:
        with os.scandir(folder) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except OSError:
        return []
    names.sort(key=lambda name: (name != ".venv", name != "venv", name))
    names += [".pixi/envs/default"] if ".pixi" in names else []
    return [folder / name for name in names if is_python_environment(f"{folder}/{name}")]


class Projects:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self._workspace = ctx.service(Workspace)
        self._known: tuple[Tree | None, dict[Language, list[str]]] = (None, {})

    def _folders(self, tree: Tree | None = None) -> dict[Language, list[str]]:
        tree = tree or self._workspace.scan(names_only=True)
        old, folders = self._known
        if old is not tree:
            if not old or old.left_out != tree.left_out or old.files.keys() != tree.files.keys():
                folders = _find(list(tree.files), self._workspace.origin)
            self._known = tree, folders
        return folders

    def of(self, language: Language) -> list[Project]:
        """Outer ones first. Sources that lie in no project make the workspace's root one."""
        return [self._project(language, name) for name in self._folders()[language]]

    def owner(self, path: str | Path, language: Language) -> Project:
        """The nearest project at or above a path, or else the workspace's root."""
        root = self._workspace.root
        name = os.path.relpath(root / path, root)
        known = self._known[1] or self._folders()
        while name not in ("", ".") and not name.startswith(".."):
            if self._is_project(name, language, known[language]):
                return self._project(language, name)
            name = os.path.dirname(name)
        return self._project(language, ".")

    def _is_project(self, name: str, language: Language, known: list[str]) -> bool:
        """Callers ask for every file in turn, so this scans only on a sign of change."""
        folder = f"{self._workspace.root}/{name}"
        markers = (marker for marker, kind in _MARKERS.items() if kind == language)
        if not any(os.access(f"{folder}/{marker}", os.F_OK) for marker in markers):
            return False
        return name in known or name in self._folders()[language]

    def _project(self, language: Language, name: str) -> Project:
        return Project(language, self._workspace.root / name, name)

    def environments(self, tree: Tree | None = None) -> list[str]:
        """Each virtual environment and node_modules of the real workspace, as a relative path."""
        origin, folders = self._workspace.origin, self._folders(tree)
        found = [
            str(environment.relative_to(origin))
            for name in dict.fromkeys((".", *folders["python"]))
            for environment in python_environments_in(origin / name)
        ]
        for name in dict.fromkeys((".", *folders["node"])):
            if os.path.isdir(f"{origin}/{name}/node_modules"):
                found.append(os.path.normpath(f"{name}/node_modules"))
        return found


def _find(paths: list[str], origin: Path) -> dict[Language, list[str]]:
    marked: dict[Language, set[str]] = {"python": set(), "node": set(), "go": set()}
    sources: dict[Language, set[str]] = {"python": set(), "node": set(), "go": set()}
    packages, firm = set(), set()
    for path in paths:
        folder, _, name = path.rpartition("/")
        if language := _MARKERS.get(name):
            marked[language].add(folder)
            if language == "python" and name != "requirements.txt":
                firm.add(folder)
        if language := language_of(name):
            sources[language].add(folder)
            if name == "__init__.py" and folder:
                packages.add(folder)
    marked["python"] -= packages  # A module may be called setup.py.
    for folder in marked["python"] - firm:  # Folders of docs and tests often list requirements.
        inner = any(folder.startswith(f"{f}/" if f else "") for f in marked["python"] - {folder})
        if inner and not python_environments_in(origin / folder):
            marked["python"].remove(folder)
    found = {}
    for language, folders in marked.items():
        roots = {f for f in folders if _NOT_PROJECTS.isdisjoint(f.split("/"))}
        prefixes = tuple(f"{root}/" for root in roots)
        if any(not f"{folder}/".startswith(prefixes) for folder in sources[language]):
            roots.add("")
        found[language] = [root or "." for root in sorted(roots)]
    return found
