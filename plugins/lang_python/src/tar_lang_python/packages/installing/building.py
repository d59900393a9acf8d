"""Makes environments, and the editable wheels of the workspace's own packages.

A build is project code. So it runs on a private layer with no network, and uv, which has the
network, only fetches what the build says that it needs.
"""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from tar_toolkit.packages import Installation
from tar_toolkit.sandbox import Layer, Sandbox
from tarloop import CannotCheck, clip, in_thread

from ..model import Need, Package, parse
from ..resolver import Resolver

_DEFAULT_SYSTEM = {
    "requires": ["setuptools>=64"],
    "build-backend": "setuptools.build_meta:__legacy__",
}
_WHEEL = re.compile(r"[\w.+!-]+")
_CALL_HOOK = """
import functools, importlib, json, sys
hook, backend, out, *paths = sys.argv[1:]
sys.path[:1] = paths
module, _, inner = backend.partition(":")
found = functools.reduce(getattr, filter(None, inner.split(".")), importlib.import_module(module))
if hook == "build":
    found.build_editable(out)
else:
    print("\\n" + json.dumps(getattr(found, "get_requires_for_build_editable", list)()))
"""


class Builder:
    """Adds the files that builds generate, and what went wrong in them, to an installation."""

    def __init__(self, resolver: Resolver, installation: Installation) -> None:
        self._resolver, self._installation = resolver, installation
        self._manager = resolver.manager
        self._sandbox = resolver.manager.ctx.service(Sandbox)
        self._copies: set[Path] = set()
        self._sources: dict[str, Path] = {}
        """The folder that each wheel was built from, by the wheel's name."""

    async def environment(self, name: str, prompt: str) -> Path:
        """An empty virtual environment in the scratch folder, which works wherever it is moved."""
        resolver, python = self._resolver, self._resolver.state.python
        ours = resolver.interpreter == Path(os.path.realpath(sys.executable))
        if ours and not python.version.startswith("{}.{}.".format(*sys.version_info)):
            raise CannotCheck(f"There is no Python {python.version} outside the project's folder.")
        done = await resolver.uv(
            *("venv", "--no-project", "--relocatable", f"--prompt={prompt}"),
            *("--python", resolver.interpreter, folder := resolver.scratch / name),
            network=False,
        )
        if done.returncode:
            raise self._manager.unanswered("uv could not make an environment", done.stderr)
        return folder

    async def install(self, lines: Iterable[str], *options: str | Path) -> None:
        """Install wheels. Raises `CannotCheck` if that fails."""
        resolver = self._resolver
        done = await resolver.uv(
            *("pip", "install", "--requirements", resolver.write(lines), "--no-build"),
            *("--no-compile-bytecode", "--link-mode", "copy", *resolver.index.options, *options),
        )
        if done.returncode:
            raise self._manager.unanswered("uv could not install the packages", done.stderr)

    async def editable(self, package: Package) -> Path | None:
        """The package's wheel. None if it is not one to install, or if its build failed."""
        assert package.folder
        path, files = package.folder / "pyproject.toml", self._manager.files
        document = files.load(path) if path.is_file() else {}
        tool = document.get("tool", {})
        is_package = "build-system" in document or (package.folder / "setup.py").is_file()
        is_package = tool.get("uv", {}).get(
            "package", is_package or (package.folder / "src").is_dir()
        )
        if not is_package or tool.get("poetry", {}).get("package-mode") is False:
            return None
        try:
            with files.shaped(path):
                system = _DEFAULT_SYSTEM | document.get("build-system", {})
                backend = [str(system["build-backend"]), *map(str, system.get("backend-path", ()))]
                requires = [str(line) for line in system["requires"]]
            return await self._build(package.name, package.folder, backend, requires)
        except CannotCheck as error:
            self._installation.notes.append(f"{package.name} itself is not installed. {error}")
            return None

    async def _build(
        self, name: str, folder: Path, backend: list[str], requires: list[str]
    ) -> Path:
        tools = await self.environment(f"build-{name}", name)
        (out := self._resolver.scratch / f"wheel-{name}").mkdir()

        async def call(hook: str, layer: Layer) -> str:
            done = await self._sandbox.run(
                [tools / "bin/python", "-c", _CALL_HOOK, hook, backend[0], out, *backend[1:]],
                cwd=folder,
                env={"PATH": os.pathsep.join([str(tools / "bin"), *self._sandbox.path])},
                readable=[tools, self._resolver.interpreter],
                writable=[out] * (hook == "build"),
                layer=layer,
            )
            if done.returncode:
                said = clip(" ".join(done.output.strip().splitlines()[-4:]), 400)
                raise CannotCheck(f"Its build failed: {self._sandbox.blame(done.output) or said}")
            return done.stdout.rstrip().rpartition("\n")[2]

        await self._fetch_tools(tools, requires)
        async with self._sandbox.layer() as layer:
            try:
                more = list(map(str, json.loads(await call("requires", layer))))
            except ValueError, TypeError:
                raise CannotCheck("Its build did not say what it needs.") from None
            await self._fetch_tools(tools, [*requires, *more] if more else [])
            await call("build", layer)
            await in_thread(lambda: self._keep_generated(layer, name))
            self._copies.update(filter(None, [layer.copy_root]))
        wheel = next(out.glob("*.whl"), None)
        if not wheel or wheel.is_symlink() or not _WHEEL.fullmatch(wheel.name):
            raise CannotCheck("Its build made no wheel.")
        self._sources[wheel.name] = folder
        return wheel

    async def _fetch_tools(self, tools: Path, requires: list[str]) -> None:
        """Not through the environment's own interpreter, which would run their .pth files."""
        try:
            needs = [Need(parse(line)) for line in requires]
        except ValueError as error:
            raise CannotCheck(f"Its build has a wrong requirement: {error}") from None
        if lines := [need.standard for need in needs if self._resolver.state.holds(need)]:
            await self.install(lines, "--python", self._resolver.interpreter, "--prefix", tools)

    def _keep_generated(self, layer: Layer, name: str) -> None:
        """Such as a version file or an extension module: what git ignores, among the sources."""
        root, visible = self._manager.files.root, layer.changes().files
        for number, (path, source) in enumerate(layer.changes(ignored=True).files.items()):
            is_module = path.endswith((".py", ".pyi", ".so")) and "build" not in Path(path).parts
            if not (source and is_module) or path in visible or source.is_symlink():
                continue
            if (root / path).parent.is_dir():
                kept = self._resolver.scratch / f"generated-{name}-{number}"
                shutil.copy(source, kept)
                self._installation.replacements[root / path] = kept

    def point_at_workspace(self, site: Path) -> None:
        """Record the workspace as the source, in place of a wheel's path or a copy's."""
        for origin in site.glob("*.dist-info/direct_url.json"):
            wheel = unquote(json.loads(origin.read_bytes())["url"].rpartition("/")[2])
            if folder := self._sources.get(wheel):  # As PEP 660 asks of an editable install.
                told = {"url": folder.as_uri(), "dir_info": {"editable": True}}
                origin.write_text(json.dumps(told))
        root = os.fsencode(self._manager.files.root)
        for copy in map(os.fsencode, self._copies):
            for file in (*site.glob("*.pth"), *site.glob("_*.py")):
                if copy in (data := file.read_bytes()):
                    file.write_bytes(data.replace(copy, root))
