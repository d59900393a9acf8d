"""The checkers of TypeScript and JavaScript: tsc, Node's parser, and eslint or oxlint."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence, Set
from pathlib import Path
from typing import TYPE_CHECKING

from tar_toolkit.checking import Check, Checkers, Diagnostic, Report, Script, Uncovered, combined
from tarloop import Context

from .. import TYPESCRIPT
from .known import KNOWN, LAUNCHERS

if TYPE_CHECKING:
    from tar_toolkit.checking import KnownChecker, LanguageServer, Launch, Target
    from tar_toolkit.toolchains import Project, Toolchain

_DECLARATIONS = (".d.ts", ".d.mts", ".d.cts", ".test-d.ts")  # Plain JavaScript has these too.
_TYPE_ERROR = re.compile(r"TS([2467]\d{3}|18\d{3})")
_PACKAGE = re.compile(r"module '@?\w")


class NodeCheckers(Checkers):
    project_files = ("tsconfig.json", "jsconfig.json", "package.json")
    settings_endings = ("package.json",)
    known = KNOWN
    launchers = LAUNCHERS

    async def check(self, targets: Sequence[Target], checks: Sequence[Check]) -> Report:
        """A tsconfig may span many projects, so only the linter takes them one by one."""
        work = []
        if "compile" in checks:
            from .compiling import compile_files

            work.append(compile_files(targets))
        if "types" in checks:
            from .compiling import check_types

            work.append(check_types(targets))
        if linted := [check for check in checks if check in ("lint", "security")]:
            work.append(super().check(targets, linted))
        return await combined(*work)

    async def check_project(self, target: Target, checks: Sequence[Check]) -> Report:
        from .linting import lint

        return await lint(target, checks)

    async def compile_snippet(self, ctx: Context, code: str, dialect: str) -> Report:
        from .compiling import compile_snippet

        return await compile_snippet(ctx, code, dialect)

    async def language_server(
        self, ctx: Context, project: Project
    ) -> tuple[type[LanguageServer], Launch]:
        from .language_server import TscLanguageServer, language_server_launch

        return TscLanguageServer, await language_server_launch(ctx, project)

    def scripts(self, files: Mapping[str, str], folder: str) -> Iterable[Script]:
        path = posixpath.normpath(f"{folder}/package.json")
        commands = json.loads(files.get(path, "{}")).get("scripts", {}).values()
        return [Script(path, text, folder) for text in commands if isinstance(text, str)]

    def pinned(self, name: str, files: Mapping[str, str], folder: str) -> str:
        manifest = files.get(posixpath.normpath(f"{folder}/package.json"), "")
        found = re.search(rf'[/"]{re.escape(name)}":\s*"([~^]?)(\d+)(\.\d[\w.-]*)"', manifest)
        return "" if not found else found[2] + found[3] * (found[1] != "^")

    def installed_program(self, toolchain: Toolchain, name: str) -> Path | None:
        """One from elsewhere would lack the plugins that the project's settings import."""
        from tar_toolkit.toolchains import which

        from ..toolchain import Node

        assert isinstance(toolchain, Node)
        return which(name, (folder / ".bin" for folder in toolchain.modules))

    def runs_itself(self, ctx: Context, checker: KnownChecker) -> bool:
        return checker.name in ("eslint", "oxlint")

    def advises(self, chosen: Set[Check]) -> Sequence[Check]:
        return () if "lint" in chosen else ("security",)  # One linter serves both.

    def is_type_error(self, error: Diagnostic) -> bool:
        return bool(_TYPE_ERROR.fullmatch(error.code))

    def must_cover(self, path: str) -> bool:
        return path.endswith(TYPESCRIPT) and not path.endswith(_DECLARATIONS)

    def advice(
        self, findings: Sequence[Diagnostic], uncovered: Sequence[Uncovered]
    ) -> Iterable[str]:
        if any(one.code == "TS2307" and _PACKAGE.search(one.message) for one in findings):
            yield "If a missing module is a dependency, dep check says what to install."
        if any(file.reason.endswith("are not installed") for file in uncovered):
            yield "To have those files checked, install their package, as by `npm install` there."
        if any("tsconfig" in file.reason for file in uncovered):
            yield "Include those files in a tsconfig.json; `npx tsc --init` writes one."


CHECKERS = NodeCheckers()
