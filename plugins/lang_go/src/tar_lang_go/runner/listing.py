"""What `go list` says is compiled into each package's tests."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..toolchain import json_values

_OTHER_INPUTS = (
    *("EmbedFiles", "CFiles", "CXXFiles", "MFiles", "HFiles", "FFiles", "SFiles", "SysoFiles"),
    *("SwigFiles", "SwigCXXFiles", "IgnoredOtherFiles"),
)
_FIELDS = (
    *("ImportPath", "Dir", "Name", "Match", "Module", "Deps", "Error", "GoFiles", "CgoFiles"),
    *("IgnoredGoFiles", "TestGoFiles", "XTestGoFiles", "Standard", "Imports", *_OTHER_INPUTS),
)
_START_PROGRAMS = frozenset(("os/exec", "go/build", "go/importer", "net/http/cgi", "plugin"))
LIST = ("list", "-e", "-deps", "-test", f"-json={','.join(_FIELDS)}")


@dataclass
class Compiled:
    """A package of the workspace as it is compiled, with or without its test files."""

    import_path: str
    name: str
    folder: str
    sources: list[str]
    left_out: list[str]
    """The sources that build constraints leave out."""
    inputs: set[str]
    """The other files that the build reads, and the folders that it lists."""
    has_c: bool


@dataclass
class Target:
    """A package that `go test` is given."""

    import_path: str
    folder: str | None
    test_files: list[str]
    is_broken: bool
    linked: list[Compiled] = field(default_factory=list)
    """The workspace's packages in its test program. Empty if it has no such program."""
    starts_programs: bool = False


def read_listing(text: str, relative: Callable[[str], str | None]) -> list[Target]:
    """Read the output of `go` with `LIST`. `relative` gives a path's place in the workspace."""
    compiled: dict[str, Compiled] = {}
    targets: dict[str, Target] = {}
    programs: dict[str, list[str]] = {}
    starters: set[str] = set()
    for package in json_values(text):
        path, folder = package["ImportPath"], relative(package.get("Dir", ""))
        files = partial(_files, package, folder or ".")
        if path.endswith(".test") and path.removesuffix(".test") in targets:
            programs[path.removesuffix(".test")] = package.get("Deps", [])
            continue
        if "Standard" not in package and not _START_PROGRAMS.isdisjoint(package.get("Imports", ())):
            starters.add(path)
        if "Match" in package and " [" not in path:
            tests = files("TestGoFiles", "XTestGoFiles") if folder else []
            targets[path] = Target(path, folder, tests, "Error" in package)
        if folder:
            manifest = relative(package.get("Module", {}).get("GoMod", ""))
            compiled[path] = Compiled(
                import_path=path.partition(" [")[0],
                name=package.get("Name", ""),
                folder=folder,
                sources=files("GoFiles", "CgoFiles"),
                left_out=files("IgnoredGoFiles"),
                inputs=set(_inputs(folder, files(*_OTHER_INPUTS), manifest)),
                has_c="CgoFiles" in package,
            )
    for path, deps in programs.items():
        targets[path].linked = [compiled[dep] for dep in deps if dep in compiled]
        targets[path].starts_programs = not starters.isdisjoint(deps)
    return list(targets.values())


def _files(package: dict[str, Any], folder: str, *kinds: str) -> list[str]:
    names = (name for kind in kinds for name in package.get(kind, ()))
    return [os.path.normpath(f"{folder}/{name}") for name in names]


def _inputs(folder: str, files: list[str], manifest: str | None) -> Iterator[str]:
    yield f"{folder}/"
    for file in files:
        yield file
        while (file := os.path.dirname(file)) not in (folder, "", "/"):  # Embedded by a pattern.
            yield f"{file}/"
    if manifest:
        yield from (manifest, f"{manifest.removesuffix('.mod')}.sum")
