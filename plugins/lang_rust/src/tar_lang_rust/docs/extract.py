"""A Rust source's public names: modules put together, and re-exports followed."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tar_toolkit.docs import Declaration, DocEntry, DocSource, Export, SourceReader, publish

from ..manifests import Crate, read_crate
from .read import Body, Item, Submodule, parse

_PATHS = 3  # A module is published under at most this many of its paths.
_PRELUDE = {
    "Iterator": "iter",
    "IntoIterator": "iter",
    "FromIterator": "iter",
    "Extend": "iter",
    "From": "convert",
    "TryFrom": "convert",
    "AsRef": "convert",
    "Clone": "clone",
    "Default": "default",
    "Vec": "vec",
    "String": "string",
}


@dataclass(eq=False)
class Module:
    """A module, with the items of its file and of the macros that it calls."""

    name: str
    parent: Module | None
    path: str
    doc: str
    public: bool = True
    items: dict[str, list[tuple[Found, bool]]] = field(default_factory=lambda: defaultdict(list))
    """By name, each target with whether it is public. A string is a path still to follow."""
    dynamic: bool = False

    @property
    def root(self) -> Module:
        return self.parent.root if self.parent else self


Found = Module | Declaration | str
"""A string is the full name of something in another source."""


def extract(source: DocSource, reader: SourceReader) -> list[DocEntry]:
    """The entries of a source's first crate or, in a project or the standard library, of all."""
    crates = _Crates(source, reader)
    return publish(crates.exports(), crates.bases, reader.uses)


class _Crates:
    def __init__(self, source: DocSource, reader: SourceReader) -> None:
        self.source, self.reader = source, reader
        self.crates: dict[str, Module] = {}
        self.roots: list[Module] = []
        self.impls: list[tuple[Module, str, Declaration]] = []
        self.homes: dict[Declaration, Module] = {}
        self.found: dict[tuple[Module, str], list[Found]] = {}
        manifests = [path for path in reader.files if path.endswith("Cargo.toml")]
        if source.role != "project":
            manifests = [posixpath.join(folder, "Cargo.toml") for folder in source.within]
        for path in manifests:
            if crate := reader.parse(path, lambda _, data: read_crate(data.decode())):
                self.add_crate(posixpath.dirname(path), crate)
        self.whole: dict[Declaration, Declaration] = {}
        """Each type with the members and the traits of its `impl` blocks."""
        self.traits: dict[Declaration, list[Found]] = defaultdict(list)
        self.primitives: dict[str, Declaration] = {}
        self.add_impls()

    def add_crate(self, folder: str, crate: Crate) -> None:
        for file in (crate.library, "src/main.rs")[: 1 + (self.source.role == "project")]:
            path = posixpath.normpath(posixpath.join(folder, file))
            if crate.name and (body := self.reader.parse(path, parse)):
                self.roots.append(root := Module(crate.name, None, path, body.doc))
                self.crates.setdefault(crate.name, root)
                self.fill(root, body, posixpath.dirname(path), {}, {path})

    def fill(
        self, module: Module, body: Body, folder: str, templates: dict[str, Body], read: set[str]
    ) -> None:
        """`folder` holds the files of its submodules, and `read` the files read so far."""
        templates |= body.templates
        self.impls += [(module, name, gained) for name, gained in body.impls]
        for owner, items in ((module, body.items), (module.root, body.macros)):
            for item in items:
                if target := self.target(module, item, folder, templates, read):
                    owner.items[item.name].append((target, item.public))
        for name in body.invoked:
            if template := templates.pop(name, None):
                self.fill(module, template, folder, templates, read)
            else:
                module.dynamic = True

    def target(
        self, module: Module, item: Item, folder: str, templates: dict[str, Body], read: set[str]
    ) -> Found | None:
        if not isinstance(written := item.target, Submodule):
            if isinstance(written, Declaration):
                self.homes[written] = module
            return written
        path, body = module.path, written.body
        inner = posixpath.join(folder, item.name.removeprefix("r#"))
        if not body:
            beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), written.path))
            places = [beside] if written.path else [f"{inner}.rs", f"{inner}/mod.rs"]
            path = next((each for each in places if each in self.reader.files), "")
            if path in read or not (body := self.reader.parse(path, parse)):
                module.dynamic |= path not in read
                return None
            read.add(path)
            inner = posixpath.dirname(path) if written.path else inner
        child = Module(item.name, module, path, f"{written.doc}\n{body.doc}".strip(), item.public)
        self.fill(child, body, inner, templates, read)
        return child

    def add_impls(self) -> None:
        members: dict[Declaration, dict[str, Declaration]] = defaultdict(dict)
        for module, name, gained in self.impls:
            owners = [it for it in self.follow(module, name) if _is_type(it)]
            if not owners and gained.members and name.islower() and name.isalnum():
                blank = Declaration("class", name, path=module.path, dynamic=True)
                owners = [self.primitives.setdefault(name, blank)]
            for owner in owners[:1]:
                assert isinstance(owner, Declaration)
                members[owner] = {**gained.members, **members[owner]}
                self.traits[owner] += [t for b in gained.bases for t in self.follow(module, b)]
        for owner in [*self.homes, *self.primitives.values()]:
            named = (self.follow(self.homes[owner], base) for base in owner.bases)
            bases = [found for each in named for found in each] + self.traits.pop(owner, [])
            if bases or owner in members:
                whole = replace(owner, members={**owner.members, **members[owner]}, bases=("",))
                self.whole[owner], self.traits[whole] = whole, bases

    def bases(self, declaration: Declaration) -> Iterator[Declaration | str]:
        """A type's traits and what it dereferences to, or what an alias stands for."""
        for base in dict.fromkeys(self.traits.get(declaration, declaration.bases)):
            if not isinstance(base, Declaration):  # `str` may be a module's name as well.
                base = self.primitives.get(base if isinstance(base, str) else base.name, base)
            if isinstance(base, Declaration) and _is_type(base):
                yield self.whole.get(base, base)
            elif isinstance(base, str) and base:
                yield base

    def follow(self, module: Module, path: str) -> list[Found]:
        """What a path means in a module. A type and a macro may share a name."""
        first, *rest = path.split("::")
        found = self.member(module, first) if first else []
        if rest:  # A function or a macro may share its name with the crate that is meant.
            found = [it for it in found if not isinstance(it, Declaration) or _is_type(it)]
        if not found and first and module.parent:  # The root's `extern crate` counts everywhere.
            paths = (target for target, _ in module.root.items.get(first, ()))
            outer = (path for path in paths if isinstance(path, str) and path.startswith("::"))
            found = [each for path in outer for each in self.follow(module.root, path)]
        if not found and first in _PRELUDE:
            return self.follow(module, "::".join(["", "std", _PRELUDE[first], first, *rest]))
        if not found:
            first = first or (rest.pop(0) if rest else "")
            found = [self.crates.get(first, first)]
        for name in rest:
            found = [each for owner in found for each in self.member(owner, name)]
        # A private module is often named like the function that it holds.
        return [it for it in found if not isinstance(it, Module) or it.public] or found

    def member(self, owner: Found, name: str) -> list[Found]:
        if isinstance(owner, str):
            return [f"{owner}.{name}"]
        if isinstance(owner, Declaration):
            return [owner.members[name]] if name in owner.members else []
        if name in ("crate", "self", "super"):
            return [{"crate": owner.root, "self": owner, "super": owner.parent or owner}[name]]
        if (owner, name) not in self.found:
            # Imports may run in a circle, or name a crate like something that is declared here.
            targets = [target for target, _ in owner.items.get(name, ())]
            self.found[owner, name] = [each for each in targets if isinstance(each, Module)]
            found = [each for target in targets for each in self.meaning(owner, target)]
            for other in self.globbed(owner, False) if not targets else ():
                found += self.member(other, name) if isinstance(other, Module) else []
            self.found[owner, name] = list(dict.fromkeys(found))
        return self.found[owner, name]

    def meaning(self, module: Module, target: Found) -> list[Found]:
        return self.follow(module, target) if isinstance(target, str) else [target]

    def globbed(self, module: Module, only_public: bool) -> list[Found]:
        paths = (path for path, public in module.items.get("*", ()) if public or not only_public)
        return [each for path in paths for each in self.meaning(module, path)]

    def offered(self, module: Module, seen: set[Module]) -> Iterator[tuple[str, Found]]:
        """A module's public names. `*` stands for all those of a module in another source."""
        seen.add(module)
        for name, targets in list(module.items.items()):
            for target in (target for target, public in targets if public and name != "_"):
                for found in self.meaning(module, target):
                    if name != "*" or isinstance(found, str):
                        yield name, found
                    elif isinstance(found, Module) and found not in seen:
                        yield from self.offered(found, seen)

    def ranked(
        self, module: Module, offered: list[tuple[str, Found]], rank: int
    ) -> Iterator[tuple[str, Found, int]]:
        """A module's names with their ranks. Of twins for other platforms or features, one."""
        first: dict[tuple[str, object], Found] = {}
        for name, found in offered:
            first.setdefault((name, getattr(found, "signature", found)), found)
        for (name, signature), found in first.items():
            if name != "*":  # A derive follows the trait of its name.
                yield name, found, rank + (signature == f"#[derive({name})]")
        for name, targets in module.items.items() if self.source.role == "project" else ():
            for found, public in targets:
                described = isinstance(found, Declaration) and found.doc
                if not public and (described or isinstance(found, Module)):
                    yield name, found, 1

    def exports(self) -> Iterator[Export]:
        role, visits = self.source.role, Counter[tuple[Module, Module]]()
        waiting = [
            (root.name, root, root, int(root.name in ("core", "alloc"))) for root in self.roots
        ]
        if role not in ("project", "standard"):
            waiting = [(self.source.provides[0], root, root, 0) for root in self.roots[:1]]
        for name, module, root, base in waiting:
            offered = list(dict.fromkeys(self.offered(module, set())))
            elsewhere = tuple(
                found for key, found in offered if key == "*" and isinstance(found, str)
            )
            itself = Declaration("module", "", module.doc, module.path, 1, {}, elsewhere)
            yield _export(name, replace(itself, dynamic=module.dynamic), base)
            for key, found, rank in self.ranked(module, offered, base):
                if isinstance(found, str):
                    found = Declaration("alias", key, path=module.path, bases=(found,))
                if isinstance(found, Declaration):
                    yield _export(f"{name}.{key}", self.whole.get(found, found), rank)
                elif visits[root, found] < _PATHS and found is not root:
                    visits[root, found] += 1
                    waiting.append((f"{name}.{key}", found, root, rank))
        for name, found in self.primitives.items() if role == "standard" else ():
            yield Export(name, "", self.whole.get(found, found))


def _is_type(found: Found) -> bool:
    return isinstance(found, Declaration) and found.kind in ("class", "interface", "type")


def _export(name: str, declaration: Declaration, rank: int) -> Export:
    imports = f"use {name.replace('.', '::')};" if "." in name else ""
    return Export(name, imports, declaration, rank)
