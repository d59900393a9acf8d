"""The standard library and the modules that a Go project requires, found without running go."""

import re
import shlex
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from tar_toolkit.docs import (
    DocSource,
    FolderAccess,
    Survey,
    files_below,
    leaf,
    manifest_text,
    outside_workspace,
    unversioned,
)
from tar_toolkit.files import entries
from tar_toolkit.toolchains import stamp

from ..toolchain import Go
from .files import enter

_PACKAGE_CLAUSE = re.compile(r"^package (\w+)", re.MULTILINE)


def survey(go: Go, folder_name: str, access: FolderAccess) -> Survey:
    """What the module in the workspace's folder `folder_name` can import."""
    found = Survey(environments=[go.description])
    root = (go.executable.resolve().parents[1] / "src").resolve()
    if (root / "runtime/proc.go").is_file():
        standard = DocSource(
            "go", "Go", go.version, "standard", str(root), mark=str(stamp(go.executable))
        )
        found.sources.append(standard._replace(provides=tuple(_folders(_files(standard)))))
    else:
        found.gaps.append(f"The source of the standard library is not beside {go.executable}.")
    replaced: dict[str, tuple[Path, list[str]]] = {}
    for file in filter(None, (go.root / "go.mod", go.work)):
        for words in _directives(file, "replace"):
            if "=>" in words[1:3]:
                at = words.index("=>")
                replaced["@".join(words[:at])] = file.parent, words[at + 1 :]
    missing = []
    for name, version, *comment in (w for w in _directives(go.root / "go.mod", "require") if w[1:]):
        base, target = replaced.get(f"{name}@{version}") or replaced.get(name) or (go.root, [])
        vendored = (go.work.parent if go.work else go.root) / "vendor" / name
        module, version = target[:2] if target[1:] and target[1] != "//" else (name, version)
        if target and target[0].startswith((".", "/")):
            folder = (base / target[0]).resolve()
            if access.is_project(folder):
                continue
        elif vendored.is_dir():
            folder = vendored.resolve()
        else:
            escaped = re.sub("[A-Z]", lambda c: f"!{c[0].lower()}", f"{module}@{version}")
            folder = (go.modcache / escaped).resolve()
        cached, indirect = folder.is_relative_to(go.modcache.resolve()), "indirect" in comment
        if not folder.is_dir():
            missing += [] if indirect else [name]
        elif not cached and not access.may_follow(folder):
            found.gaps.append(outside_workspace(name, folder))
        else:
            mark = str(stamp(folder)) if cached else ""
            source = DocSource("go", name, version, "indirect", str(folder), (name,), mark=mark)
            if indirect:
                found.on_request.append(source._replace(provides=import_names(name, source.root)))
            else:
                provides = import_names(name, source.root, _files(source))
                found.sources.append(source._replace(role="direct", provides=provides))
    if missing:
        command = (
            "go mod download"
            if folder_name == "."
            else f"go -C {shlex.quote(folder_name)} mod download"
        )
        found.gaps.append(f"Not downloaded: {', '.join(missing[:8])}. Run: {command}")
    return found


def module_path(root: Path) -> str:
    return next(_directives(root / "go.mod", "module"), [root.name])[0]


def import_names(module: str, root: str, paths: Iterable[str] = ()) -> tuple[str, ...]:
    """A module's path, then the names by which code calls its root package and those of `paths`."""
    names = (leaf(unversioned(each)) for each in (module, *_folders(paths)))
    return tuple(dict.fromkeys(filter(None, (module, *names, _package_name(root)))))


def _package_name(folder: str) -> str:
    """It often differs from the folder's: go-isatty holds the package isatty."""
    for name in entries(folder):
        if name.endswith(".go") and not name.endswith("_test.go"):
            clause = _PACKAGE_CLAUSE.search(manifest_text(f"{folder}/{name}"))
            if clause and clause[1] != "main":
                return clause[1]
    return ""


def _files(source: DocSource) -> Iterator[str]:
    return files_below(source.root, "", partial(enter, source))


def _folders(paths: Iterable[str]) -> list[str]:
    return sorted({path.rpartition("/")[0] for path in paths if path.endswith(".go")} - {""})


def _directives(file: Path, verb: str) -> Iterator[list[str]]:
    """The words of each such line of a go.mod or a go.work, alone or in a block."""
    block = ""
    for line in manifest_text(file).splitlines():
        words = [word.strip('"') for word in re.findall(r"//|[()]|(?:(?!//)[^\s();])+", line)]
        if words[1:2] == ["("] or words[:1] == [")"]:
            block = words[0] if words[0] != ")" and ")" not in words[:3] else ""
        elif block == verb and words and words[0] != "//":
            yield words
        elif not block and words[:1] == [verb] and words[1:]:
            yield words[1:]
