"""What a package or a project exports, and how each name is imported."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tar_toolkit.docs import Declaration, DocEntry, DocSource, Export, SourceReader, publish

from .linking import Package

# By convention these describe a value that has a better name, as ArrayConstructor does Array.
_BEHIND = ("Constructor", "Static")


def extract(source: DocSource, reader: SourceReader) -> list[DocEntry]:
    package = Package(source, reader)
    return publish(_exports(package), package.bases, reader.uses)


def _exports(package: Package) -> Iterator[Export]:
    source = package.source
    for name, found in package.globals.items():
        yield Export(name, "", found, name.endswith(_BEHIND))
    modules = {key: key for key in package.ambient if "*" not in key}
    modules |= {} if source.role == "standard" else package.entry_points
    for module, key in modules.items():
        if key not in package.scopes:
            continue
        bare, specifier = module.removeprefix("node:"), module
        if key in package.ambient:
            rank = int(module != bare and bare in modules)
            specifier = f"node:{bare}" if f"node:{bare}" in modules else module
        elif module.startswith("./"):
            rank, bare = 0, module[2:]
        else:
            rank = (module not in source.provides) + ("/internal" in module)
        yield from _module(package, key, bare, specifier, rank)


def _module(package: Package, key: str, module: str, specifier: str, rank: int) -> Iterator[Export]:
    scope, project = package.scopes[key], specifier.startswith("./")
    table, whole = package.table(key), package.whole(key)
    local = re.sub(r"\W", "_", module.rpartition("/")[2])
    if "=" in scope.exported:
        name = scope.exported["="][1]
        if whole.kind == "class" or (project and whole.kind == "function" and name != "default"):
            yield Export(f"{module}.{name}", f'import {name} from "{specifier}"', whole, rank)
        yield Export(
            module, f'import {local} from "{specifier}"', whole, rank + (whole.kind == "class")
        )
        table = {k: it for k, it in whole.members.items() if it.kind not in ("method", "property")}
    elif not project:
        if (default := table.get("default")) and default.kind == "variable":
            yield Export(module, f'import {local} from "{specifier}"', default, rank)
        if not rank:
            doc = scope.doc or str(package.manifest.get("description", ""))
            imports = f'import * as {local} from "{specifier}"'
            yield Export(module, imports, replace(whole, doc=doc, members={}))
    if ".d." not in key and key not in package.ambient:
        for name, found in scope.declared.items():
            if found.doc:
                yield Export(f"{module}.{name}", "", found, rank + 1)
    for name, found in table.items():
        if found.kind == "alias" and isinstance(
            meant := next(package.bases(found), ""), Declaration
        ):
            found = meant
        imports = f'import {{ {name} }} from "{specifier}"'
        if name == "default":
            name = scope.exported.get("default", ("", name))[1]
            imports = f'import {local if name == "default" else name} from "{specifier}"'
        if name[0] != "_":
            yield Export(f"{module}.{name}", imports, found, rank + name.endswith(_BEHIND))
