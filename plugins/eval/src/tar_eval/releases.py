"""Keeps other releases of a task's project from the model: they may hold the solution and tests."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from glob import escape
from pathlib import Path

from tar_toolkit.toolchains import Toolchains
from tarloop import Call, CannotCheck, Context, Result, hookimpl

from .environments import parse_manifest
from .protection import is_protected
from .task import Language
from .trees import Tree

_PYTHON_PACKAGE = re.compile(r"(?:src/|lib/)?(\w+)/__init__\.py")
_NAME = re.compile(r"\s*(@?[\w./-]+)")


def _go_modules(tree: Tree) -> Iterator[str]:
    """Without their major versions."""
    for path, file in tree.items():
        if path.rpartition("/")[2] == "go.mod" and not is_protected(path.removesuffix("go.mod")):
            for name in re.findall(r'(?m)^module\s+"?([\w~.-]+(?:/[\w~.-]+)*)', _text(file.data)):
                yield _unversioned(name)


def _text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace")


def _unversioned(module: str) -> str:
    return re.sub(r"[/.]v\d+$", "", module)


def _python_packages(tree: Tree) -> set[str]:
    found = (_PYTHON_PACKAGE.fullmatch(path) for path in tree)
    return {match[1] for match in found if match and not is_protected(match[0])}


async def on_this_machine(tree: Tree, language: Language, ctx: Context) -> list[Path]:
    """Those in Go's module cache, and in the Pythons that the sandbox shows."""
    toolchains, found = ctx.service(Toolchains), list[Path]()
    with suppress(CannotCheck):  # The tool that needs the toolchain will say so.
        if language == "go" and (modules := list(_go_modules(tree))):
            cache = (await toolchains.go()).modcache
            found.append(cache / "cache/vcs")
            for module in modules:
                name = escape(re.sub("[A-Z]", lambda capital: f"!{capital[0].lower()}", module))
                for major in (name, f"{name}[.]v[0-9]*", f"{name}/v[0-9]*"):
                    found += cache.glob(f"{major}@*")
                    found += cache.glob(f"cache/download/{major}/@v/*.zip")
                found += Path("/usr/share/gocode/src").glob(escape(module))
        elif language == "python" and (packages := _python_packages(tree)):
            python = await toolchains.python()
            bases = {Path(sys.base_prefix), python.executable.resolve().parents[1]}
            beside = {base.parent for base in bases if len(base.parts) > 3}  # As pyenv keeps them.
            prefixes = {*bases, Path("/usr"), Path("/usr/local")}
            prefixes.update(*(folder.iterdir() for folder in beside))
            sites = {site for prefix in prefixes for site in prefix.glob("lib/python3*/*-packages")}
            sites.update(python.site_packages)
            found += (site / name for site in sites for name in packages)
    return sorted(path for path in found if path.exists())


class NoRelease:
    """Keeps `dep` from fetching the project itself."""

    def __init__(self, tree: Tree) -> None:
        tables = {
            name: parse_manifest(name, tree[name].data) if name in tree else {}
            for name in ("pyproject.toml", "package.json")
        }
        named = (tables["pyproject.toml"].get("project"), tables["package.json"])
        names = [str(table.get("name", "")) for table in named if isinstance(table, dict)]
        self._own = set(
            map(_plain, (*filter(None, names), *_python_packages(tree), *_go_modules(tree)))
        )

    @hookimpl
    def before_tool_call(self, call: Call) -> Result | None:
        if call.name != "dep" or call.arguments.get("action") != "try":
            return None
        asked = _NAME.findall(re.sub(r"(?<=\w)@", " ", str(call.arguments.get("packages"))))
        if self._own.isdisjoint(map(_plain, asked)):
            return None
        return Result(status="unknown", text="This run cannot try a release of the project itself.")


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", _unversioned(name)).lower()
