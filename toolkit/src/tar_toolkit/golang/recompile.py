"""After a clean build, the compiler alone on what an edit can reach.

A name is *touched* if its declaration was edited, or uses a touched name outside a function's body.
A package is compiled if it was edited or uses a touched name. All of it is type-checked, but code
is generated only for the declarations that were edited or use one: the rest has compiled before.
"""

import asyncio
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import mkdtemp

from tar_toolkit.checking.scope import Target, scratch
from tar_toolkit.diagnostics import Diagnostic
from tar_toolkit.toolchains import Go
from tarloop import CannotCheck, in_thread

from .build import Build, Package, placed
from .outline import Outline, outline


class NeedsBuild(CannotCheck):
    """Only the go command can judge this edit."""


@dataclass
class Clean:
    """The last state of a module that had no error."""

    build: Build
    compiler: Path
    contents: dict[str, bytes]
    own_exports: dict[str, Path] = field(default_factory=dict)
    """By package, what stands in for the go command's export data."""
    _outlines: dict[str, Outline] = field(default_factory=dict)

    def outline(self, path: str) -> Outline:
        known = self._outlines.get(path)
        if not known or known.content is not self.contents[path]:
            known = self._outlines[path] = _parsed(self.contents[path])
        return known

    def discard(self) -> None:
        for export in self.own_exports.values():
            shutil.rmtree(export.parent, ignore_errors=True)


def _parsed(content: bytes) -> Outline:
    if found := outline(content):
        return found
    raise NeedsBuild("a syntax error")


async def recompile(target: Target, go: Go, clean: Clean, edited: Mapping[str, bytes]) -> Build:
    """The module with these files' new contents. If it has no error, `clean` becomes that state."""
    with scratch(target.scope.ctx) as folder:
        edit = await in_thread(lambda: _Edit(target, go, clean, edited, folder))
        result = await edit.compile()
        if not result.errors:
            clean.build = result
            clean.contents |= edited
            for name, export in edit.exports.items():
                kept = clean.own_exports.get(name) or Path(mkdtemp(dir=folder.parent), "export")
                clean.own_exports[name] = export.replace(kept)
        return result


class _Edit:
    def __init__(
        self, target: Target, go: Go, clean: Clean, edited: Mapping[str, bytes], folder: Path
    ) -> None:
        self._target, self._go, self._clean, self._folder = target, go, clean, folder
        self._edited = {path: _parsed(content) for path, content in edited.items()}
        self._build = replace(clean.build, packages=dict(clean.build.packages), errors={})
        self._touched: dict[str, set[bytes]] = {}
        self._turns = asyncio.Semaphore(os.cpu_count() or 1)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.exports: dict[str, Path] = {}
        for path, new in self._edited.items():
            self._admit(path, clean.outline(path), new)

    def _admit(self, path: str, old: Outline, new: Outline) -> None:
        if old.fixed != new.fixed:
            raise NeedsBuild("a directive, or a function that the go command looks for")
        paths = [{os.fsdecode(name) for _, name in one.imports} for one in (old, new)]
        for name in self._build.holding([path]):
            package = self._build.packages[name]
            for other in paths[0] ^ paths[1]:
                if other not in self._build.standard or "internal" in other or "vendor" in other:
                    raise NeedsBuild("an import from outside the standard library")
            imports = tuple({*package.imports, *paths[1] - paths[0]})
            self._build.packages[name] = replace(package, imports=imports)

    async def compile(self) -> Build:
        packages = self._build.packages
        reached = self._build.dependents(self._build.holding(self._edited))
        graph = {name: reached.intersection(packages[name].imports) for name in reached}
        for name in TopologicalSorter(graph).static_order():
            self._tasks[name] = asyncio.create_task(self._package(packages[name], graph[name]))
        try:
            await asyncio.gather(*self._tasks.values())
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        return self._build

    async def _package(self, package: Package, below: set[str]) -> None:
        for name in below:
            await self._tasks[name]
        if all(self._build.packages[name].compiled for name in below):
            touched = {name for other in below for name in self._touched.get(other, ())}
            if not touched and self._edited.keys().isdisjoint(package.files):
                return
            async with self._turns:
                sources = await in_thread(lambda: self._sources(package, touched))
                if not sources or not (errors := await self._run(package, sources)):
                    return
            self._build.errors[package.name] = errors
        self._build.packages[package.name] = replace(package, compiled=False)

    def _sources(self, package: Package, touched: set[bytes]) -> dict[str, bytes]:
        """What to compile, if anything. It notes the names that other packages see touched."""
        files = {p: self._edited.get(p) or self._clean.outline(p) for p in package.files}
        fresh: set[bytes] = set()
        for path in files.keys() & self._edited.keys():
            old, new = self._clean.outline(path), files[path]
            # A name may now stand for another package.
            swapped = old.imports - new.imports and new.imports - old.imports
            before, now = ({(d.face, d.gives) for d in one.declarations} for one in (old, new))
            touched.update(*(gives for _, gives in (before | now if swapped else before ^ now)))
            fresh |= {d.text for d in new.declarations} - {d.text for d in old.declarations}
        everything = [one for file in files.values() for one in file.declarations]
        exported = set() if self._edited.keys().isdisjoint(files) else set(touched)
        if not (
            any(path in self._edited or file.imports_all for path, file in files.items())
            or any(not touched.isdisjoint(one.uses) for one in everything)
        ):
            return {}
        while more := [
            one.gives
            for one in everything
            if not one.gives <= exported and not touched.isdisjoint(one.face_uses)
        ]:
            touched.update(*more)
            exported.update(*more)
        self._touched[package.name] = {n for n in exported if not n[:1].islower() and n != b"_"}
        if not self._touched[package.name] and self._spares_tests(package, files, touched, fresh):
            return {}
        for path, file in files.items():
            variables = (one for one in file.declarations if one.kind == "var")
            if b"//go:embed" in file.content and (
                path in self._edited or any(touched & one.uses for one in variables)
            ):
                raise NeedsBuild("an embedded file")
        values = {n for one in everything if one.kind in ("var", "function") for n in one.gives}
        return {path: _muted(file, touched, fresh, values) for path, file in files.items()}

    def _spares_tests(
        self, package: Package, files: dict[str, Outline], touched: set[bytes], fresh: set[bytes]
    ) -> bool:
        """Whether this is a package with its tests, and compiling it without them tells all."""
        plain = self._build.packages.get(package.name.partition(" ")[0])
        if not plain or plain.name == package.name:
            return False
        tests = files.keys() - set(plain.files)
        if any(path in self._edited or files[path].imports_all for path in tests):
            return False
        theirs = [one for path in tests for one in files[path].declarations]
        given = {name for one in theirs for name in (*one.gives, one.method)}
        return all(touched.isdisjoint(one.uses) for one in theirs) and not any(
            (one.text in fresh or touched & one.uses) and given & one.uses
            for path in plain.files
            for one in files[path].declarations
        )

    async def _run(self, package: Package, sources: dict[str, bytes]) -> list[Diagnostic]:
        if package.uses_other_languages:
            raise NeedsBuild("cgo or assembly")
        folder, root = Path(mkdtemp(dir=self._folder)), self._target.scope.workspace.root
        exports = {**self._build.exports, **self._clean.own_exports, **self.exports}
        lines = [
            f"packagefile {n.partition(' ')[0]}={exports[n]}"
            for n in package.imports
            if n in exports
        ]
        (folder / "imports").write_bytes(os.fsencode("\n".join(lines)))
        for path, content in sources.items():
            (folder / Path(path).name).write_bytes(content)
        real = (root / package.files[0]).parent
        argv: list[str | Path] = [self._clean.compiler, "-p", package.name.partition(" ")[0]]
        argv += [f"-lang=go{package.language}", "-complete", "-e", "-l", "-dwarf=false"]
        argv.append(f"-c={min(os.cpu_count() or 1, 4)}")
        argv += ["-importcfg", folder / "imports", "-o", folder / "export"]
        argv += (folder / Path(path).name for path in sources)
        done = await self._target.run(replace(self._go, env=self._go.env | {"GOGC": "400"}), argv)
        if not done.returncode:
            self.exports[package.name] = folder / "export"
            return []
        errors = placed(self._target, done.output.replace(str(folder), str(real)))
        if not errors or "could not import" in done.output or "internal compiler" in done.output:
            raise NeedsBuild("the compiler failed")
        if any(found.path not in sources for found in errors):
            raise NeedsBuild("a line directive")
        return errors


def _muted(file: Outline, touched: set[bytes], fresh: set[bytes], values: set[bytes]) -> bytes:
    """The file, with no code to generate for what has not changed. No position moves."""
    content, parts, done = file.content, list[bytes](), 0
    for one in file.declarations:
        if not one.body or one.text in fresh or not touched.isdisjoint(one.uses):
            continue
        start, end = one.body
        if one.kind in ("function", "method"):
            if content[start] in b"\r\n":
                parts += content[done:start], b"for{}"
                done = start
        # A table that uses a variable or a function could be part of a cycle of initialisation.
        elif not file.imports_all and values.isdisjoint(one.uses - one.gives):
            parts += content[done:start], b"\n" * content.count(b"\n", start, end)
            done = end
    return b"".join([*parts, content[done:]]).replace(b"//go:embed", b"//go_embed")
