"""Compiling a module and its tests with the go command, which links and writes nothing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tar_toolkit.checking.scope import Target
from tar_toolkit.diagnostics import Diagnostic
from tar_toolkit.sandbox.blame import GO_DOWNLOAD, GO_MODULE_MISSING
from tar_toolkit.toolchains import Go
from tar_toolkit.toolchains.go import json_values
from tarloop import CannotCheck, ToolError, in_thread

_FOREIGN = ("CgoFiles", "CFiles", "CXXFiles", "HFiles", "SFiles", "SysoFiles")
_FIELDS = (
    "ImportPath,Name,Dir,Standard,DepOnly,ForTest,Export,Error,Imports,GoFiles,EmbedFiles,Module"
)
_PLACED = re.compile(r"^(\S.*?\.\w+):(\d+)(?::(\d+))?: (.*(?:\n\t.*)*)", re.M)
_NOT_DOWNLOADED = re.compile("GOPROXY=off|read-only file system|permission denied", re.I)
_MAIN = re.compile(rb"\bfunc\s+main\s*\(")


@dataclass(frozen=True)
class Package:
    """One that the go command compiles: a package with its tests is another than without."""

    name: str
    files: tuple[str, ...]
    """Relative to the workspace, or absolute."""
    others: tuple[str, ...]
    imports: tuple[str, ...]
    own: bool
    """In the module that was asked for."""
    compiled: bool
    uses_other_languages: bool
    language: str
    """The version of Go that its module is written in."""


@dataclass
class Build:
    packages: dict[str, Package] = field(default_factory=dict)
    """Without those of the standard library and of downloaded modules."""
    standard: set[str] = field(default_factory=set)
    errors: dict[str, list[Diagnostic]] = field(default_factory=dict)
    """By package."""
    exports: dict[str, str] = field(default_factory=dict)
    """By package, the file that the compiler reads to import it."""
    is_closed: bool = True
    """Whether no downloaded module imports one of `packages`."""

    def holding(self, paths: Iterable[str]) -> set[str]:
        wanted = set(paths)
        return {name for name, one in self.packages.items() if not wanted.isdisjoint(one.files)}

    def dependents(self, names: Iterable[str]) -> set[str]:
        importers = defaultdict(list)
        for name, package in self.packages.items():
            for imported in package.imports:
                importers[imported].append(name)
        return _closure(names, importers)

    def dependencies(self, names: Iterable[str]) -> set[str]:
        return _closure(names, {name: one.imports for name, one in self.packages.items()})


def _closure(names: Iterable[str], edges: Mapping[str, Iterable[str]]) -> set[str]:
    found = set(names)
    waiting = list(found)
    while waiting:
        more = set(edges.get(waiting.pop(), ())) - found
        found |= more
        waiting += more
    return found


async def build(
    target: Target, go: Go, what: Sequence[str] = ("./...",), needs_main: bool = True
) -> Build:
    for path in await in_thread(target.scope.workspace.special_paths):
        if path.suffix == ".go" and path.is_relative_to(target.project.root):
            raise CannotCheck(f"{path.name} is no regular file, and go would wait on it for ever.")
    argv = [str(go.executable), "list", "-e", "-deps", "-test", "-export"]
    argv += [f"-json={_FIELDS},{','.join(_FOREIGN)}"]
    done = await target.run(go, [*argv, *what])
    if ": too many errors" in done.stdout:  # Not at first: the flag has a cache of its own.
        done = await target.run(go, [*argv, "-gcflags=-e", *what])
    if done.returncode:
        if errors := placed(target, done.stderr):  # Such as a go.mod that is broken.
            return Build(errors={"": errors})
        if GO_MODULE_MISSING.search(done.stderr):
            raise CannotCheck(GO_DOWNLOAD)
        raise target.failure("go list", done)
    result, workspace = Build(), target.scope.workspace
    listed = list(json_values(done.stdout))
    for item in listed:
        name, folder = item["ImportPath"], item.get("Dir", "")
        if "Export" in item:
            result.exports[name] = item["Export"]
        if item.get("Standard"):
            result.standard.add(name)
        elif folder and not folder.startswith(f"{go.modcache}/"):
            sources = [*item.get("GoFiles", ()), *item.get("CgoFiles", ())]
            others = (file for kind in (*_FOREIGN[1:], "EmbedFiles") for file in item.get(kind, ()))
            version = item.get("Module", {}).get("GoVersion", "1.16")
            result.packages[name] = Package(
                name,
                tuple(workspace.relative(f"{folder}/{f}") for f in sources if f.endswith(".go")),
                tuple(workspace.relative(f"{folder}/{file}") for file in others),
                tuple(item.get("Imports", ())),
                own=not item.get("DepOnly"),
                compiled="Export" in item or not sources,
                uses_other_languages=any(kind in item for kind in _FOREIGN),
                language=".".join(re.findall(r"\d+", version)[:2]),
            )
        elif not result.packages.keys().isdisjoint(item.get("Imports", ())):
            result.is_closed = False
    for item in listed:
        package = result.packages.get(item["ImportPath"])
        if (needs_main or "Error" in item) and (errors := _errors(target, item, package)):
            result.errors[item["ImportPath"]] = errors
    if not result.errors and not all(package.compiled for package in result.packages.values()):
        raise CannotCheck(f"go compiled only part of the module. {done.stderr.strip()[-400:]}")
    return result


def _errors(target: Target, item: dict[str, Any], package: Package | None) -> list[Diagnostic]:
    files = package.files if package else ()
    if error := item.get("Error"):
        said = f"{error['Pos']}: {error['Err']}" if error["Pos"] else error["Err"]
        if _NOT_DOWNLOADED.search(error["Err"]) and not package:
            raise CannotCheck(f"{item['ImportPath']} is not downloaded. Run: go mod download")
        if (package or error["Pos"]) and (errors := placed(target, said)):
            return errors
        if said.startswith("# ") and "<autogenerated>:" not in said:  # The toolchain's fault.
            raise CannotCheck(f"go could not build {item['ImportPath']}: {said.strip()[-400:]}")
        chain = " -> ".join(error["ImportStack"] or ())
        message = f"{said} ({chain})" if chain else said
    elif item.get("Name") == "main" and files and "ForTest" not in item:
        # Only the linker notices this.
        if any(_MAIN.search(_content(target, path)) for path in files):
            return []
        message = "function main is undeclared in the main package"
    else:
        return []
    source = target.source(f"{target.scope.workspace.root}/{files[0]}" if files else "go.mod")
    return [source.diagnostic(1, 1, "error", "compile", "", message)]


def _content(target: Target, path: str) -> bytes:
    try:
        return target.scope.workspace.read(path)
    except ToolError as error:
        raise CannotCheck(str(error)) from None


def placed(target: Target, text: str) -> list[Diagnostic]:
    return [
        target.source(file).diagnostic(
            int(line), int(column or 1), "error", "compile", "", message, unit="utf-8"
        )
        for file, line, column, message in _PLACED.findall(text)
    ]
