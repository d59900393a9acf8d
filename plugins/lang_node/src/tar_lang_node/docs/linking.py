"""A package's modules, linked: what each name in them means."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tar_toolkit.docs import Declaration, DocSource, SourceReader, declare

from .files import SUFFIX
from .read import File, Scope, parse

_ENDINGS = (
    ".d.ts",
    ".ts",
    ".tsx",
    ".d.mts",
    ".d.cts",
    ".mts",
    ".cts",
    ".js",
    ".jsx",
    ".mjs",
    ".cjs",
)
_USAGE_FILES = 40


class Package:
    def __init__(self, source: DocSource, reader: SourceReader) -> None:
        self.source, self.reader = source, reader
        self.scopes: dict[str, Scope] = {}
        """By a file's path, or by the name of a `declare module`."""
        self.ambient: dict[str, str] = {}
        self.augmented: set[str] = set()
        """The modules of other packages that this one only adds to."""
        self.globals: dict[str, Declaration] = {}
        self.tables: dict[str, dict[str, Declaration]] = {}
        self.wholes: dict[str, Declaration] = {}
        self.manifest: dict[str, Any] = {}
        self.entry_points = dict(self.find_entry_points())
        self.load()

    def find_entry_points(self) -> Iterator[tuple[str, str]]:
        """Each name that can be imported, with its file."""
        if self.source.provides:
            yield from self.published()
        if self.source.role == "project" or not self.source.provides:
            for path in filter(SUFFIX.search, sorted(self.reader.files, key=len)):
                module = SUFFIX.sub("", posixpath.normpath(f"{self.source.folder}/{path}"))
                yield f"./{module.removesuffix('/index')}", path

    def published(self) -> Iterator[tuple[str, str]]:
        manifest = self.reader.parse("package.json", lambda path, data: json.loads(data))
        self.manifest = manifest if isinstance(manifest, dict) else {}
        exports = self.manifest.get("exports")
        if not isinstance(exports, dict) or not any(key.startswith(".") for key in exports):
            exports = {".": exports}
        usual = [*map(self.manifest.get, ("types", "typings", "main")), "index"]
        for key, target in {**exports, ".": [exports.get("."), *usual]}.items():
            name = self.source.provides[0] + key[1:]
            for path in _targets(target):
                before, star, after = posixpath.normpath(path).partition("*")
                if star:
                    pattern = re.compile(f"{re.escape(before)}(.+){re.escape(after)}")
                    for match in filter(None, map(pattern.fullmatch, self.reader.files)):
                        if ".d." in match[0]:
                            yield name.replace("*", SUFFIX.sub("", match[1])), match[0]
                elif found := self.locate("", f"./{path}"):
                    yield name, found
                    break

    def locate(self, origin: str, specifier: str) -> str | None:
        if not specifier.startswith("."):
            return None
        path = posixpath.normpath(posixpath.join(posixpath.dirname(origin), specifier))
        stems = SUFFIX.sub("", path), f"{path}/index".removeprefix("./")
        paths = (stem + ending for stem in stems for ending in _ENDINGS)
        return next((each for each in paths if each in self.reader.files), None)

    def load(self) -> None:
        files: dict[str, File] = {}
        queue = list(self.entry_points.values())
        for path in queue:
            if path not in files and (file := self.reader.parse(path, parse)):
                files[path], scope = file, file.scope
                self.scopes[path] = replace(scope, declared=self.documented(path, scope))
                links = [*scope.imported.values(), *scope.exported.values()]
                wanted = [*scope.stars, *dict(links), *(f"./{each}" for each in file.references)]
                queue += filter(None, (self.locate(path, each) for each in wanted))
        for path, file in files.items():
            script = not file.is_module and ".d." in path
            for table in (file.globals, file.scope.declared if script else {}):
                for name, found in table.items():
                    declare(self.globals, name, found)
            if script:
                self.scopes[path].declared.clear()
            for name, scope in file.ambient.items():
                key = self.locate(path, name) or name
                if file.is_module and key not in self.scopes:
                    self.augmented.add(key)
                self.augment(key, path, scope)
        # Declarations use few names, so the code that is shipped shows which ones are common.
        code = [path for path in self.reader.files if path.endswith("js") and path not in files]
        for path in code[:: len(code) // _USAGE_FILES + 1]:
            self.reader.count(path)

    def documented(self, path: str, scope: Scope) -> dict[str, Declaration]:
        """A file's declarations. The compiler drops the comment of a function with overloads."""
        declared = dict(scope.declared)
        bare = [name for name, it in declared.items() if it.kind == "function" and not it.doc]
        if bare and path.endswith(".d.ts"):
            written = self.reader.parse(f"{path}.map", _mapped_source)
            twin = self.locate(path, f"./{written}") if written else f"{path[:-5]}.js"
            if twin and (file := self.reader.parse(twin, parse)):
                for name in filter(file.scope.declared.__contains__, bare):
                    declared[name] = replace(declared[name], doc=file.scope.declared[name].doc)
        return declared

    def augment(self, key: str, path: str, scope: Scope) -> None:
        if key not in self.scopes:
            self.scopes[key] = replace(scope, declared=dict(scope.declared))
            self.ambient[key] = path
            return
        target = self.scopes[key]
        whole = target.exported.get("=", ("", ""))[1]
        if whole in target.declared:
            declare(target.declared, whole, Declaration("module", members=scope.declared))
        else:
            for name, found in scope.declared.items():
                declare(target.declared, name, found)

    def key(self, origin: str, specifier: str) -> str | None:
        key = self.locate(origin, specifier) or self.entry_points.get(specifier, specifier)
        return key if key in self.scopes and key not in self.augmented else None

    def local(self, key: str, name: str, depth: int = 0) -> Declaration | str | None:
        """What a dotted name means in a scope: a declaration, or a name in another package."""
        first, *rest = name.split(".")
        scope = self.scopes[key]
        found: Declaration | str | None = scope.declared.get(first)
        if not found and first in scope.imported and depth < 20:
            found = self.imported(key, *scope.imported[first], depth + 1)
        for each in rest:
            found = f"{found}.{each}" if isinstance(found, str) else _member(found, each)
        return found

    def imported(
        self, origin: str, specifier: str, name: str, depth: int
    ) -> Declaration | str | None:
        key = self.key(origin, specifier)
        if key is None:
            outside = specifier if name in ("*", "default") else f"{specifier}.{name}"
            return None if specifier.startswith(".") else outside
        if name != "*" and (found := self.table(key).get(name)):
            return found
        whole = self.whole(key, depth)
        return whole if name in ("*", "default") else whole.members.get(name)

    def whole(self, key: str, depth: int = 0) -> Declaration:
        """A module as one value."""
        scope = self.scopes[key]
        if "=" in scope.exported:
            found = self.local(key, scope.exported["="][1], depth)
            if isinstance(found, Declaration):
                return found
        if key not in self.wholes:
            path = self.ambient.get(key, key)
            outside = tuple(each for each in scope.stars if not self.key(key, each))
            found = Declaration("module", "", scope.doc, path, scope.line, self.table(key), outside)
            self.wholes.setdefault(key, found)
        return self.wholes[key]

    def table(self, key: str) -> dict[str, Declaration]:
        """A module's exports."""
        if key not in self.tables:
            scope = self.scopes[key]
            table = self.tables.setdefault(
                key, {}
            )  # Filled in place, since modules import in circles.
            for star in scope.stars:
                if other := self.key(key, star):
                    table.update((k, v) for k, v in self.table(other).items() if k != "default")
            if not scope.closed:
                table.update(scope.declared)
            for name, (origin, there) in scope.exported.items():
                found = self.imported(key, origin, there, 0) if origin else self.local(key, there)
                if isinstance(found, str):
                    found = Declaration(
                        "alias", name, "", self.ambient.get(key, key), 1, {}, (found,)
                    )
                if found and name != "=":
                    table[name] = found
        return self.tables[key]

    def bases(self, declaration: Declaration) -> Iterator[Declaration | str]:
        for base in declaration.bases:
            if "\0" not in base:
                yield base
                continue
            path, ambient, namespace, name = base.split("\0")
            spaces = namespace.split(".") if namespace else []
            names = [".".join([*spaces[:at], name]) for at in range(len(spaces), -1, -1)]
            keys = filter(None, [ambient and self.key(path, ambient), path])
            found = [self.local(key, each) for key in keys for each in names]
            for each in names:
                first, _, rest = each.partition(".")
                found.append(
                    _member(self.globals.get(first), rest) if rest else self.globals.get(first)
                )
            yield from list(filter(None, found))[:1]


def _mapped_source(path: str, data: bytes) -> str:
    found = re.search(rb'"sources": *\["([^"]+)"', data)
    return found[1].decode() if found else ""


def _member(owner: Declaration | None, name: str) -> Declaration | None:
    return owner.members.get(name) if owner else None


def _targets(target: object) -> Iterator[str]:
    """The files that one of a manifest's `exports` may mean, declarations first."""
    if isinstance(target, str):
        yield target
    elif isinstance(target, list):
        for each in target:
            yield from _targets(each)
    elif isinstance(target, dict):
        yield from _targets(
            [target.get(key) for key in ("types", "import", "node", "default", "require")]
        )
