"""A project's tsc, and running it as a command."""

import json
import platform
import re
import sys
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path
from typing import Any, NamedTuple

from tar_toolkit.checking import (
    Check,
    Diagnostic,
    Source,
    checker_failure,
    run_checker,
    scratch_folder,
)
from tar_toolkit.files import small_text
from tar_toolkit.sandbox import Finished
from tar_toolkit.toolchains import Project
from tarloop import CannotCheck, Context

from ..toolchain import Node, find_node

# Without the standard library tsc stops right after parsing, with errors that name no file.
PARSE_ONLY = {"noLib": True, "noResolve": True, "allowJs": True, "jsx": "preserve", "types": []}
_ARCHITECTURES = {"x86_64": "x64", "aarch64": "arm64"}
_PRINTED = re.compile(r"^(?:(.+?)\((\d+),(\d+)\): )?error (TS\d+): (.*(?:\n  .*)*)", re.M)


class Problem(NamedTuple):
    """An error as tsc gives it: an absolute path or none, and UTF-16 columns from 1."""

    file: str
    line: int
    column: int
    code: str
    message: str

    def diagnostic(self, source: Source, check: Check) -> Diagnostic:
        place = self.line, self.column
        return source.diagnostic(*place, "error", check, self.code, self.message, unit="utf-16-le")


@dataclass(frozen=True)
class Compiler:
    node: Node
    package: Path
    version: str
    native: Path | None
    """The executable of TypeScript 7 and later, which needs no Node."""

    @property
    def name(self) -> str:
        return f"tsc {self.version}"

    @property
    def folders(self) -> tuple[Path, ...]:
        return (*self.node.folders, self.package, *([self.native.parent] if self.native else ()))

    async def run(self, ctx: Context, *arguments: str | Path) -> Finished:
        program = [self.native] if self.native else [self.node.executable, self.package / "bin/tsc"]
        argv = [*program, *arguments]
        done = await run_checker(ctx, argv, env=self.node.env, readable=self.folders)
        if done.returncode and not _PRINTED.search(done.stdout):
            raise checker_failure(ctx, self.name, done)
        return done

    async def compile(self, ctx: Context, config: Path) -> tuple[list[Problem], list[str]]:
        """The errors and the files of a program, by one cold run that leaves nothing behind."""
        with scratch_folder(ctx) as folder:
            unwritten = ["--noEmit", "--incremental", "--tsBuildInfoFile", str(folder / "info")]
            done = await self.run(ctx, "-p", config, "--pretty", "false", "--listFiles", *unwritten)
        root = ctx.workspace
        problems = [
            Problem(file and normpath(root / file), int(line or 1), int(column or 1), code, text)
            for file, line, column, code, text in _PRINTED.findall(done.stdout)
        ]
        return problems, re.findall(r"^/.*", done.stdout, re.M)

    async def compile_with(self, ctx: Context, folder: Path, settings: Any) -> list[Problem]:
        """Compile by settings of our own, which are written to a scratch folder."""
        (folder / "tsconfig.json").write_text(json.dumps(settings))
        return (await self.compile(ctx, folder / "tsconfig.json"))[0]


async def find_compiler(ctx: Context, project: Project | None) -> Compiler:
    node = await find_node(ctx, project)
    package = (node.package("typescript") or node.program("tsc").resolve().parents[1]).resolve()
    try:
        manifest = json.loads(small_text(package / "package.json"))
        version, major = manifest["version"], int(manifest["version"].partition(".")[0])
    except ValueError, KeyError, TypeError, AttributeError:
        advice = node.install_command("tsc")
        raise CannotCheck(f"{package} is no TypeScript package. Run: {advice}") from None
    if major < 7:
        return Compiler(node, package, version, None)
    machine = _ARCHITECTURES.get(platform.machine(), platform.machine())
    name = f"@typescript/typescript-{sys.platform}-{machine}"
    for folder in (package, *package.parents):
        if (native := folder / "node_modules" / name / "lib/tsc").is_file():
            return Compiler(node, package, version, native.resolve())
    raise CannotCheck(f"TypeScript {version} lacks {name}. Run: {node.install_command('tsc')}")
