"""What a language pack provides as its `checkers`."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence, Set
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tarloop import CannotCheck, Context

from ..diagnostics import Check, Diagnostic, Report, Uncovered
from ..languages import Language, installed, is_test_file
from .running import combined

if TYPE_CHECKING:
    from ..sandbox import Finished, Layer
    from ..toolchains import Project, Toolchain
    from .chosen.known import KnownChecker, Script
    from .scope import Target
    from .servers import LanguageServer, Launch

_PROJECTS_AT_ONCE = 4


@dataclass(frozen=True)
class CheckCommand:
    """A checker that is one command. It runs in each project's folder, with its toolchain.

    What it writes to the workspace is thrown away. It is taken to cover all of the project's
    sources, unless `read` says otherwise.
    """

    name: str
    """For results, such as "cargo check"."""
    checks: tuple[Check, ...]
    """The checks that it serves. A compiler often serves both `compile` and `types`."""
    argv: tuple[str, ...]
    """The word `{files}` stands for the sources that the call is about."""
    read: Callable[[Target, Finished, Check], Report] | None = None
    """Gives the findings and the uncovered files, and may raise `CannotCheck`. By default the
    output is read as SARIF, or else as lines of `path:line:column: message`."""
    install: str | None = None
    """The command that installs it. With one it is optional: if missing, it is only listed."""
    program: str | None = None
    """The program that tells whether it is installed, if that is not the first of `argv`."""


class Checkers:
    """A language's compiler and analysers. Name an instance as the pack's `checkers`.

    A simple pack passes its commands. Another overrides the methods that it needs, and imports
    the code behind each only when it is called.
    """

    project_files: tuple[str, ...] = ()
    """Names of files that stand for their whole folder when a call names one."""
    settings_endings: tuple[str, ...] = ()
    """Endings of the names of files that the checkers read as settings, even if git ignores one."""
    max_file_bytes: int | None = None
    """Larger sources are not checked, and are listed as not covered."""
    compiles_apart = False
    """Whether only sources matter to the compiler, and naming a few saves it work."""
    known: Sequence[KnownChecker] = ()
    """The checkers that a project may have chosen."""
    launchers = ""
    """A pattern for the words that may stand before a checker's program in a command."""

    def __init__(self, *commands: CheckCommand) -> None:
        self._commands = commands

    async def check(self, targets: Sequence[Target], checks: Sequence[Check]) -> Report:
        """Check every project of the language. By default, a few at a time by `check_project`.

        Args:
            targets: One for each project, also for those that the call is not about.
            checks: `compile` alone for `cc`. Some of `types`, `security` and `lint` for `sa`.
        """
        turns = asyncio.Semaphore(_PROJECTS_AT_ONCE)

        async def one(target: Target) -> Report:
            async with turns:
                return await self.check_project(target, checks)

        return await combined(*map(one, targets))

    async def check_project(self, target: Target, checks: Sequence[Check]) -> Report:
        """Check one project. The report has a row for each check, also for one that did not run.

        By default it runs the commands, if the call is about any of the project's sources.
        """
        from .commands import run_pack_command

        report = Report()
        for check in checks if target.files else ():
            commands = [command for command in self._commands if check in command.checks]
            if not commands:
                reason = f"The {target.pack.title} pack has no checker for {check}."
                report.add(target.gap(check, "none", reason, absent=check != "compile"))
            for command in commands:  # In turn, since a build tool often locks its cache.
                try:
                    part = await run_pack_command(target, command, check)
                except CannotCheck as error:
                    part = target.gap(check, command.name, error)
                report.add(part)
        return report

    async def compile_snippet(self, ctx: Context, code: str, dialect: str) -> Report:
        """Compile code that is in no file. `dialect` is one of the pack's, or else its name.

        Raises:
            CannotCheck: The pack cannot, which is the default, or its compiler is missing.
        """
        raise CannotCheck(f"The pack for {dialect} compiles no snippets. Write a file instead.")

    async def language_server(
        self, ctx: Context, project: Project
    ) -> tuple[type[LanguageServer], Launch]:
        """The kind of server that gives `cs` exact references, and how to start it.

        Raises:
            CannotCheck: The pack has none, which is the default, or it is not installed.
        """
        raise CannotCheck(f"The pack for {project.language} has no language server.")

    def scripts(self, files: Mapping[str, str], folder: str) -> Iterable[Script]:
        """The commands that the project in a folder keeps in the language's own places.

        Args:
            files: The text of each of the workspace's files, by its path.
        """
        return ()

    def default_arguments(self, checker: KnownChecker, settings: str) -> Sequence[str]:
        """A checker's arguments in a project that has this text as its settings, and no command."""
        return checker.arguments.split()

    def installed_program(self, toolchain: Toolchain, name: str) -> Path | None:
        """The project's own copy of a checker's program."""
        return toolchain.find(name)

    def pinned(self, name: str, files: Mapping[str, str], folder: str) -> str:
        """The version of a checker's program that the project in a folder asks for, if just one."""
        return ""

    @asynccontextmanager
    async def command(
        self, ctx: Context, toolchain: Toolchain, layer: Layer, program: Path, words: Sequence[str]
    ) -> AsyncIterator[tuple[list[str], Toolchain]]:
        """Holds while a chosen checker runs on a layer. It gives the words and the toolchain."""
        yield [str(program), *words], toolchain

    def runs_itself(self, ctx: Context, checker: KnownChecker) -> bool:
        """Whether `check` already runs this checker, under the project's settings for it."""
        return False

    def advises(self, chosen: Set[Check]) -> Sequence[Check]:
        """The checks from which `verify` takes advice, where a project has chosen these kinds.

        Leave out `types` if the compiler checks them.
        """
        compiler = [one for one in self._commands if {"compile", "types"} <= set(one.checks)]
        kinds: tuple[Check, ...] = ("security",) if compiler else ("types", "security")
        return [kind for kind in kinds if kind not in chosen]

    def is_worth_advice(self, finding: Diagnostic) -> bool:
        """Whether an engineer would want to read this, from a checker that they did not choose."""
        return finding.severity == "error" and not is_test_file(finding.path)

    def is_type_error(self, error: Diagnostic) -> bool:
        """Whether the code can still be built and run, despite this error of the compiler."""
        return False

    def must_cover(self, path: str) -> bool:
        """Whether this source stands in the way of a pass if no file of its language is covered."""
        return True

    def advice(
        self, findings: Sequence[Diagnostic], uncovered: Sequence[Uncovered]
    ) -> Iterable[str]:
        """Next steps to end a result with, given its findings and the files that block a pass."""
        return ()


def installed_checkers() -> dict[Language, Checkers]:
    """Those of each pack that can load its own. `Scope.check` tells why another cannot."""
    found = {}
    for pack in installed("checkers"):
        with suppress(CannotCheck):
            found[pack] = pack.load("checkers")
    return found
