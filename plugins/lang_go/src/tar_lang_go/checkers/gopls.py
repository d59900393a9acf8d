"""gopls, the language server for Go."""

import json
from pathlib import Path

from tar_toolkit.checking import LanguageServer, Launch
from tar_toolkit.sandbox import Sandbox
from tar_toolkit.toolchains import Project
from tarloop import Context

from .. import GO
from ..toolchain import Go, find_go


class _Analyzers:
    """A service. gopls has no one switch for its analyzers, and its versions differ in them."""

    def __init__(self, ctx: Context) -> None:
        self._sandbox = ctx.service(Sandbox)
        self._names: dict[Path, list[str]] = {}

    async def of(self, program: Path, go: Go) -> list[str]:
        if program not in self._names:
            done = await self._sandbox.run([program, "api-json"], env=go.env, read_only=True)
            try:
                listed = json.loads(done.stdout)["Analyzers"]
                self._names[program] = [one["Name"] for one in listed if one["Default"]]
            except ValueError, KeyError:
                return []
        return self._names[program]


async def gopls_launch(ctx: Context, project: Project) -> Launch:
    go = await find_go(ctx, project)
    program = go.program("gopls")
    options = {
        "analyses": dict.fromkeys(await ctx.service(_Analyzers).of(program, go), False),
        # It is to work when asked, not to race us for the processor after each change.
        "diagnosticsTrigger": "Save",
        "diagnosticsDelay": "24h",
    }
    env = go.env | {"GOMEMLIMIT": "2GiB", "GOGC": "400"}
    return Launch("gopls", project.root, (program,), env, go.folders, go.fingerprint(), options)


class Gopls(LanguageServer):
    suffixes = GO.suffixes
    settings_files = ("go.mod", "go.sum", "go.work", "modules.txt")
