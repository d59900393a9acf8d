"""uv, run on requirements that we wrote: it never sees a file of the repository.

A package that is not to come from the index is handed to it as a wheel of metadata alone, so that
what it needs, and what others need of it, still count.
"""

import itertools
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tar_toolkit.packages import PackageManager
from tar_toolkit.sandbox import Finished
from tar_toolkit.toolchains import own_program

from .index import user_index
from .model import Need, Package, normal, parse
from .state import State

_PIN = re.compile(r"^([\w.-]+)(?:\[.*?\])?(?:==(\S+)| @ \S+)[^#\n]*(?:# via (.*))?", re.M)
_NO_WHEEL = re.compile(r"Wheels are required for `([^`]+)`")
_UNREACHED = re.compile(r"network was disabled|in the cache|could not be queried")


@dataclass
class Resolution:
    versions: dict[str, str] = field(default_factory=dict)
    parents: dict[str, set[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    refusal: str = ""
    """uv's proof that there is no solution."""

    @property
    def reached(self) -> bool:
        """False where the proof rests on being offline or locked out."""
        return not _UNREACHED.search(self.refusal)

    @property
    def proven(self) -> bool:
        """False also where a build might have given a solution."""
        return self.reached and "no usable wheels" not in self.refusal

    def ancestors(self, names: Iterable[str]) -> set[str]:
        found: set[str] = set()
        waiting = list(names)
        while waiting:
            fresh = self.parents.get(waiting.pop(), set()) - found
            found |= fresh
            waiting += fresh
        return found


class Resolver:
    def __init__(self, manager: PackageManager, state: State, scratch: Path) -> None:
        self.manager, self.state, self.scratch = manager, state, scratch
        self.index = user_index()
        manager.conceal(self.index.settings)
        self.held: dict[str, Package] = {}
        """Packages that stay as they are."""
        self.unknown: set[str] = set()
        """Those of them whose version and needs cannot be told."""
        self._numbers = itertools.count()
        (scratch / "uv.toml").touch()  # Ends uv's search for a project's settings.
        # The environment's own interpreter would run its .pth files, with the network open.
        base = Path(os.path.realpath(state.python.executable))
        foreign = (
            base.is_relative_to(manager.files.root) or (base.parents[1] / "pyvenv.cfg").exists()
        )
        self.interpreter = Path(os.path.realpath(sys.executable)) if foreign else base

    def hold(self, name: str) -> None:
        if name in self.held:
            return
        lock = self.state.lock if name not in self.state.over(self.state.installed) else None
        package = self.state.over(lock.packages if lock else self.state.installed).get(name)
        if package and " or " not in package.version:
            self.held[name] = package
            for need in package.needs:
                if need.foreign and self.state.holds(need):
                    self.hold(need.name)
        else:
            self.unknown.add(name)

    async def uv(self, *arguments: str | Path, network: bool = True) -> Finished:
        # uv checks the metadata in its cache, but would install damaged files from it unawares.
        shared = self.manager.cached("uv")
        cache = self.scratch / "cache" if "install" in arguments else shared
        quiet = {"UV_NO_WRAP": "1", "UV_NO_PROGRESS": "1", "UV_PYTHON_DOWNLOADS": "never"}
        return await self.manager.run(
            [own_program("uv"), "--cache-dir", cache, *arguments],
            cwd=self.scratch,
            env=self.index.env
            | quiet
            | {"UV_HTTP_RETRIES": os.environ.get("UV_HTTP_RETRIES", "1")},
            network=network,
            readable=[self.interpreter, *self.index.folders],
            writable=[self.scratch, shared],
        )

    def write(self, lines: Iterable[str]) -> str:
        """The name of a new file in uv's folder: it splits some whole paths at their spaces."""
        path = self.scratch / f"{next(self._numbers)}.txt"
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path.name

    async def resolve(
        self,
        needs: Sequence[Need],
        limits: Sequence[Need],
        preferred: Mapping[str, str],
        free: Iterable[str] = (),
    ) -> Resolution:
        """Resolve, keeping to the preferred versions where possible. `free` are never held."""
        while True:
            held = set(self.held)
            resolution = await self._resolve(needs, limits, preferred)
            unbuilt = set(map(normal, _NO_WHEEL.findall(resolution.refusal))) - held - set(free)
            installed = unbuilt & self.state.installed.keys()
            # uv has no "or": a version between Poetry's alternatives is ruled out once it is taken.
            inner = (n for k in held & resolution.versions.keys() for n in self.held[k].needs)
            between = [
                Need(parse(f"{need.name}!={version}"))
                for need in [*needs, *limits, *(n for n in inner if not n.extra)]
                if need.choices and need.name not in held and self.state.holds(need)
                if (version := resolution.versions.get(need.name)) and not need.allows(version)
            ]
            if not installed and set(map(str, between)) <= set(map(str, limits)):
                return resolution
            limits = [*limits, *between]
            for name in installed:
                self.hold(name)

    async def _resolve(
        self, needs: Sequence[Need], limits: Sequence[Need], preferred: Mapping[str, str]
    ) -> Resolution:
        held = dict(self.held)
        stubs = [f"{name} @ {self._stub(package).as_uri()}" for name, package in held.items()]
        pins = (f"{name}=={v}" for name, v in preferred.items() if name not in held and _valid(v))
        overrides = self._lines(self.state.manifest.overrides)
        done = await self.uv(
            *("pip", "compile", self.write(self._lines(needs))),
            *("--constraints", self.write([*self._lines(limits), *stubs])),
            *(("--overrides", self.write(overrides)) if overrides else ()),
            *("--output-file", self.write(pins), "--no-build", "--no-header"),
            *("--annotation-style", "line", "--python", self.interpreter),
            *("--python-version", self.state.python.version, *self.index.options),
        )
        if done.returncode:
            if "No solution found" not in done.stderr:
                raise self.manager.unanswered("uv got no answer from the index", done.stderr)
            return Resolution(
                refusal=done.stderr.partition("No solution found")[2].partition("\n")[2]
            )
        resolution = Resolution(
            warnings=re.findall(r"^warning: (.*(?:yanked|extra named).*)", done.stderr, re.M)
        )
        for name, version, via in _PIN.findall(done.stdout):
            resolution.versions[name] = held[name].version if name in held else version
            resolution.parents[name] = {word for word in via.split(", ") if " " not in word}
        return resolution

    def _lines(self, needs: Iterable[Need]) -> list[str]:
        """Those that hold here, without markers. Only a version can follow each name."""
        return [
            need.bare
            if need.name in self.held and not self.held[need.name].version
            else need.standard
            for need in needs
            if need.name not in self.unknown and self.state.holds(need) and _safe(need)
        ]

    def _stub(self, package: Package) -> Path:
        version = package.version if _valid(package.version) else "9999"
        stem = f"{package.name.replace('-', '_')}-{version}"
        path = self.scratch / f"{stem}-py3-none-any.whl"
        if not path.exists():
            import zipfile

            needs = [
                need for need in package.needs if need.name not in self.unknown and _safe(need)
            ]
            lines = ["Metadata-Version: 2.1", f"Name: {package.name}", f"Version: {version}"]
            extras = {e for need in needs for e in re.findall(r'extra == "([\w.-]+)"', need.line())}
            lines += [f"Provides-Extra: {extra}" for extra in extras]
            lines += [f"Requires-Dist: {need.line()}" for need in needs]
            with zipfile.ZipFile(path, "w") as wheel:
                wheel.writestr(f"{stem}.dist-info/METADATA", "\n".join(lines) + "\n")
        return path


def _valid(version: str) -> bool:
    return bool(re.fullmatch(r"\d[\w.!+]*", version))


def _safe(need: Need) -> bool:
    return need.line().isprintable()
