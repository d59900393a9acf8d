"""The packages that a Node project can import, and TypeScript's own declarations."""

import json
from pathlib import Path
from typing import Any

from tar_toolkit.docs import (
    DocSource,
    FolderAccess,
    SourceRole,
    Survey,
    manifest_text,
    outside_workspace,
)
from tar_toolkit.files import entries
from tar_toolkit.toolchains import Project, stamp

from ..toolchain import Node

_KINDS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


def survey(node: Node, root: Path, access: FolderAccess) -> Survey:
    found = Survey(environments=[node.description])
    manifest = _manifest(root)
    direct = {name for kind in _KINDS for name in _names(manifest, kind)}
    folders: dict[str, Path] = {}
    for modules in node.modules:
        for entry in entries(modules):
            scoped = (
                [f"{entry}/{name}" for name in entries(modules / entry)]
                if entry[0] == "@"
                else [entry]
            )
            for name in scoped:
                if name[0] != "." and name not in folders:
                    folders[name] = (modules / name).resolve()
    if missing := sorted(_names(manifest, "dependencies") - folders.keys()):
        found.gaps.append(f"Not installed: {', '.join(missing[:8])}.")
    wanted = [
        name for name in folders if name in direct or _library(name) in direct or not manifest
    ]
    wanted += ["@types/node"] * ("@types/node" in folders)
    for name in wanted:  # A package's types often come from its relatives.
        family = ("@types/", f"{name.partition('/')[0]}/", f"@{name}/")
        for other in sorted(_names(_manifest(folders[name]), "dependencies")):
            if other.startswith(family) and other not in wanted:
                beside = _beside(folders[name], name, other)
                if other in folders or beside.is_dir():
                    folders.setdefault(other, beside)
                    wanted.append(other)
    typed = {_library(name) for name in folders if name.startswith("@types/")}
    for name, folder in folders.items():
        if "node_modules" not in folder.parts:
            if access.is_project(folder):
                continue
            if not access.may_follow(folder):
                found.gaps += [outside_workspace(name, folder)] * (name in wanted)
                continue
        if name in typed or not (package := _manifest(folder)):
            continue
        role: SourceRole = "direct" if name in direct or _library(name) in direct else "indirect"
        mark = str(stamp(folder / "package.json")) if "node_modules" in folder.parts else ""
        version = str(package.get("version", ""))
        source = DocSource(
            "typescript", name, version, role, str(folder), (_library(name),), mark=mark
        )
        if name == "@types/node":
            modules_ = (entry.partition(".")[0] for entry in entries(folder))
            source = source._replace(role="standard", provides=("node", *modules_))
        if name == "typescript" and (library := _standard(source, package)):
            found.sources.append(library)
            found.on_request.append(source)
        else:
            (found.sources if name in wanted else found.on_request).append(source)
    if not any(source.role == "standard" and not source.provides for source in found.sources):
        install = node.install_command("tsc") + " @types/node" * ("@types/node" not in folders)
        found.gaps.append(f"JavaScript's built-ins need TypeScript: {install}")
    return found


def own_name(project: Project) -> tuple[str, ...]:
    """The name by which a project can be imported: by its neighbours, or through its `exports`."""
    manifest = _manifest(project.root)
    name, importable = manifest.get("name"), project.name != "." or "exports" in manifest
    return (name,) if importable and name and isinstance(name, str) else ()


def _standard(typescript: DocSource, manifest: dict[str, Any]) -> DocSource | None:
    """Since version 7, the declarations lie in the package for the platform."""
    root = Path(typescript.root)
    others = (
        _beside(root, "typescript", name) for name in _names(manifest, "optionalDependencies")
    )
    for folder in (root, *others):
        library = (folder / "lib").resolve()
        if "node_modules" in library.parts and (library / "lib.es5.d.ts").is_file():
            return typescript._replace(
                name="TypeScript", role="standard", root=str(library), provides=()
            )
    return None


def _beside(folder: Path, name: str, other: str) -> Path:
    """Where pnpm, and npm at its flattest, put a package's dependency."""
    return (folder.parents[min(name.count("/"), len(folder.parents) - 1)] / other).resolve()


def _library(name: str) -> str:
    """The package that an @types package describes."""
    if not name.startswith("@types/"):
        return name
    name = name.removeprefix("@types/")
    return "@" + name.replace("__", "/") if "__" in name else name


def _manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads(manifest_text(folder / "package.json"))
    except ValueError, RecursionError:
        return {}
    return manifest if isinstance(manifest, dict) else {}


def _names(manifest: dict[str, Any], kind: str) -> set[str]:
    names = manifest.get(kind)
    return {name for name in names if ".." not in name} if isinstance(names, dict) else set()
