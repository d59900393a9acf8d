"""A Python source's public names: re-exports followed, and compiled modules filled in."""

import builtins
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

from tar_toolkit.docs import Declaration, DocEntry, DocSource, Export, SourceReader, publish

from .files import module_name
from .read import Module, parse
from .stubs import with_stub

Found = Declaration | str | None
"""A declaration, or the dotted name of a module or of something in another package."""

# These are public in spelling only: people know them as os.path.
_BEHIND = {"posixpath", "ntpath", "genericpath"}
_LEADING_SIGNATURE = re.compile(r"(?:\w+\.)?\w+(\(.*?\)(?: *-+> [^\n]*)?)\n", re.DOTALL)


def extract(
    source: DocSource, reader: SourceReader, described: Callable[[], Any]
) -> list[DocEntry]:
    package = _Package(source, reader)
    package.add_described(described().get("modules", {}))
    return publish(package.exports(), package.bases, reader.uses)


class _Package:
    def __init__(self, source: DocSource, reader: SourceReader) -> None:
        self.source = source
        self.modules: dict[str, Module] = {}
        self.paths: dict[str, str] = {}
        self.names: dict[str, str] = {}
        """The module of each file that was read."""
        for path in sorted(reader.files, key=lambda path: path.endswith(".pyi")):
            name = module_name(path, source)
            wanted = path.endswith(".pyi") or (path.endswith(".py") and name not in self.modules)
            if wanted and name and (module := reader.parse(path, parse)):
                code = self.modules.get(name)
                self.modules[name] = with_stub(code, module) if code else module
                self.paths.setdefault(name, path)
                self.names[path] = name
        if source.role == "standard" and "posixpath" in self.modules:
            self.modules["os.path"] = self.modules["posixpath"]
            self.paths["os.path"] = self.paths["posixpath"]
        self.found: dict[tuple[str, str], Found] = {}
        self.public: dict[str, list[str]] = {}
        self.described: dict[str, dict[str, Declaration]] = {}
        self.docs: dict[str, str] = {}
        self.better: dict[Declaration, Declaration] = {}

    def absolute(self, module: str, name: str) -> str:
        dots = len(name) - len(name.lstrip("."))
        if not dots:
            return name
        parts = module.split(".") + [""] * ("__init__." in self.paths[module])
        return ".".join([*parts[:-dots], *filter(None, [name[dots:]])])

    def dotted(self, name: str) -> Found:
        module, _, last = name.rpartition(".")
        found = self.member(self.dotted(module), last) if module else None
        if found is None and name not in self.modules and module in self.modules:
            return None
        return found or name

    def member(self, owner: Found, name: str) -> Found:
        if isinstance(owner, Declaration):
            return owner.members.get(name)
        if owner not in self.modules:
            return owner and f"{owner}.{name}"
        return self.resolve(owner, name)

    def imported(self, name: str) -> Found:
        module, _, last = name.rpartition(".")
        found = self.resolve(module, last) if module in self.modules else None
        return found or (name if name in self.modules or module not in self.modules else None)

    def resolve(self, module: str, name: str) -> Found:
        """What a name means in a module."""
        if (module, name) not in self.found:
            self.found[module, name] = None  # Imports may run in a circle.
            self.found[module, name] = self._resolve(module, name)
        return self.found[module, name]

    def _resolve(self, module: str, name: str) -> Found:
        content = self.modules[module]
        own, other = content.declared.get(name), None
        if own and name in content.assigned and own.kind == "variable":
            other = self.assigned(module, content.assigned[name])
        elif name in content.imported and not (own and own.doc):
            other = self.imported(self.absolute(module, content.imported[name]))
        if isinstance(other, Declaration):
            return other
        # The code that a star import brings has documentation, which a stub seldom has.
        only_in_stub = own and own.path != self.paths[module]
        if other or (own and not only_in_stub):
            return own or other
        for star in content.stars:
            origin = self.absolute(module, star)
            if origin in self.modules and name in self.exported(origin):
                found = self.resolve(origin, name)
                return found if isinstance(found, Declaration) else own or found
        if own:
            return own
        return f"{module}.{name}" if f"{module}.{name}" in self.modules else None

    def written(self, module: str, name: str) -> Found:
        """What a dotted name in a module's code means."""
        first, *rest = name.split(".")
        found = self.resolve(module, first)
        for each in rest:
            found = self.member(found, each)
        return found

    def assigned(self, module: str, name: str) -> Found:
        """The same, but it may be a method of an object, as in `encode = _codec.encode`."""
        above, _, last = name.rpartition(".")
        owner = self.written(module, above) if above else None
        if isinstance(owner, Declaration) and owner.kind == "variable":
            return self.member(next(self.bases(owner), None), last)
        return self.written(module, name)

    def own(self, module: str) -> Iterator[str]:
        """What a module declares, and what a package takes from its own modules."""
        content = self.modules[module]
        yield from content.declared
        for name, target in content.imported.items() if "__init__." in self.paths[module] else ():
            home = self.absolute(module, target).partition(".")[0].lstrip("_")
            if home == module.partition(".")[0]:
                yield name

    def exported(self, module: str) -> list[str]:
        if module not in self.public:
            content = self.modules[module]
            self.public[module] = names = list(content.listed)
            if not content.closed:
                names += self.own(module)
                for star in content.stars:
                    if (origin := self.absolute(module, star)) in self.modules:
                        names += self.exported(origin)
            self.public[module] = [name for name in dict.fromkeys(names) if name[0] != "_"]
        return self.public[module]

    def bases(self, declaration: Declaration) -> Iterator[Declaration | str]:
        """A base that begins with `=` is named in full. Others are as their module writes them."""
        module = self.names.get(declaration.path)
        for name in declaration.bases:
            base = name[1:] if name[0] == "=" else module and self.written(module, name)
            if isinstance(base, Declaration):
                yield self.better.get(base, base)
            elif not base and isinstance(getattr(builtins, name, None), type):
                yield f"builtins.{name}"
            elif base and not base.startswith(("typing", "abc.")):
                yield base

    def add_described(self, modules: dict[str, Any]) -> None:
        """Take in what importing showed: compiled code, and names and docs made at run time."""
        known: dict[int, Declaration] = {}
        for module, report in modules.items():
            self.docs[module] = report["doc"]
            self.described[module] = table = {}
            listed = set(self.exported(module)) if module in self.modules else set()
            for name, seen in report["names"].items():
                if "kind" in seen:
                    read = self.resolve(module, name) if module in self.modules else None
                    if not isinstance(read, Declaration) or read.kind == "variable":
                        origin = self.dotted(seen.get("origin", ""))
                        read = origin if isinstance(origin, Declaration) else read
                    if not isinstance(read, Declaration):
                        read = Declaration("variable", name, path=self.paths.get(module, ""))
                    known[seen["id"]] = read
                    self.better.setdefault(read, _improved(name, read, seen))
                home = seen.get("origin", "").partition(".")[0].lstrip("_")
                if home == module.partition(".")[0] or "origin" not in seen:
                    listed.add(name)
                if seen["id"] in known and (report["whole"] or name in listed):
                    table[name] = known[seen["id"]]

    def exports(self) -> Iterator[Export]:
        project = self.source.role == "project"
        for module in sorted(self.modules.keys() | self.described.keys()):
            private = "._" in f".{module}"
            if (private and not project) or (module in _BEHIND and self.source.role == "standard"):
                continue
            content = self.modules.get(module) or Module()
            doc, path = content.doc or self.docs.get(module, ""), self.paths.get(module, "")
            stars = (self.absolute(module, star) for star in content.stars)
            outside = tuple(f"={star}" for star in stars if star not in self.modules)
            dynamic = "__getattr__" in content.declared
            itself = Declaration("module", "", doc, path, 1, {}, outside, dynamic)
            above = accumulate(module.split("."), "{}.{}".format)
            old = any(self.modules[each].deprecated for each in above if each in self.modules)
            yield Export(module, f"import {module}", itself, private + 2 * old)
            table: dict[str, Found] = {}
            if module in self.modules:
                table = {name: self.resolve(module, name) for name in self.exported(module)}
            table |= self.described.get(module, {})
            # What `__all__` leaves out can still be imported, and is often meant to be.
            unlisted = {
                name: self.resolve(module, name)
                for name in (self.own(module) if module in self.modules else ())
                if name not in table and name[0] != "_"
            }
            if project:
                unlisted = {k: v for k, v in content.declared.items() if v.doc} | unlisted
            for name, found in (unlisted | table).items():
                if (
                    isinstance(found, str)
                    and found != f"{module}.{name}"
                    and name in content.listed
                ):
                    found = Declaration("alias", name, path=path, bases=(f"={found}",))
                if isinstance(found, Declaration) and not (module == "os" and name == "path"):
                    found = self.better.get(found, found)
                    if module == "builtins":
                        yield Export(name, "", found)
                    rank = (private or name not in table) + 2 * old
                    yield Export(f"{module}.{name}", f"from {module} import {name}", found, rank)


def _improved(name: str, read: Declaration, seen: dict[str, Any]) -> Declaration:
    """A declaration with what was seen at run time, where its file said less."""
    doc, signature = str(seen["doc"]), str(seen.get("signature") or "")
    if leading := _LEADING_SIGNATURE.match(doc):
        signature = signature or " ".join(leading[1].split())
        doc = doc[leading.end() :].strip().removeprefix("--").strip() or doc
    if read.kind == "variable" and seen["kind"] != "variable":
        signature = re.sub(r"^\(self(, /)?(, )?", "(", signature)
        prefix = "class " * (seen["kind"] == "class")
        read = Declaration(seen["kind"], prefix + name + signature, read.doc, read.path, read.line)
    members = dict(read.members)
    for key, member in seen.get("members", {}).items():
        blank = Declaration("variable", key, path=read.path)
        members[key] = _improved(key, members.get(key, blank), member)
    bases = read.bases + tuple(
        f"={base}" for base in seen.get("bases", ()) if "._" not in f".{base}"
    )
    templated = "%(" in read.doc or "{klass}" in read.doc
    doc = doc if templated or len(doc) > len(read.doc) else read.doc
    return replace(read, doc=doc, members=members, bases=bases)
