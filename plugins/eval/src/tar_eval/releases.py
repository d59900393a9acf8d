"""Keeps other releases of a task's project from the model: they may hold the solution and tests."""

import re
from contextlib import suppress
from pathlib import Path

from tar_toolkit.languages import installed, named
from tar_toolkit.toolchains import Toolchains
from tarloop import Call, CannotCheck, Context, Result, hookimpl

from .packs import support
from .trees import Tree, contents

_NAME = re.compile(r"\s*(@?[\w./-]+)")


async def on_this_machine(tree: Tree, language: str, ctx: Context) -> list[Path]:
    """Those that the language's toolchain would show in the sandbox."""
    if not (pack := named(language)) or not (names := set(support(pack).own_names(contents(tree)))):
        return []
    toolchains = ctx.service(Toolchains)
    with suppress(CannotCheck):  # The tool that needs the toolchain will say so.
        toolchain = await toolchains.find(toolchains.owner(".", pack.name))
        return sorted(path for path in support(pack).releases(names, toolchain) if path.exists())
    return []


class NoRelease:
    """Keeps `dep` from fetching the project itself."""

    def __init__(self, tree: Tree) -> None:
        files = contents(tree)
        self._own = {_plain(n) for pack in installed() for n in support(pack).own_names(files)}

    @hookimpl
    def before_tool_call(self, call: Call) -> Result | None:
        if call.name != "dep" or call.arguments.get("action") != "try":
            return None
        asked = _NAME.findall(re.sub(r"(?<=\w)@", " ", str(call.arguments.get("packages"))))
        if self._own.isdisjoint(map(_plain, asked)):
            return None
        return Result(status="unknown", text="This run cannot try a release of the project itself.")


def _plain(name: str) -> str:
    """Without a major version at its end, and in one spelling."""
    return re.sub(r"[-_.]+", "-", re.sub(r"[/.]v\d+$", "", name)).lower()
