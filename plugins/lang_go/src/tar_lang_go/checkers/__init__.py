"""Go's checkers: the go command for compiling and types, go vet, staticcheck and gosec."""

from collections.abc import Sequence, Set
from functools import partial
from typing import TYPE_CHECKING

from tar_toolkit.checking import Check, Checkers, Report
from tarloop import Context

from .known import KNOWN

if TYPE_CHECKING:
    from tar_toolkit.checking import KnownChecker, LanguageServer, Launch, Target
    from tar_toolkit.toolchains import Project


class GoCheckers(Checkers):
    project_files = ("go.mod",)
    settings_endings = ("go.mod", "go.sum", "go.work")
    known = KNOWN

    async def check_project(self, target: Target, checks: Sequence[Check]) -> Report:
        from .analysing import analyse
        from .modules import compile_module

        if "compile" in checks:
            work = partial(compile_module, check="compile")
            return await target.attempt("compile", "go build", work)
        return await analyse(target, checks)

    async def compile_snippet(self, ctx: Context, code: str, dialect: str) -> Report:
        from .snippets import compile_snippet

        return await compile_snippet(ctx, code)

    async def language_server(
        self, ctx: Context, project: Project
    ) -> tuple[type[LanguageServer], Launch]:
        from .gopls import Gopls, gopls_launch

        return Gopls, await gopls_launch(ctx, project)

    def runs_itself(self, ctx: Context, checker: KnownChecker) -> bool:
        return checker.name == "staticcheck"

    def advises(self, chosen: Set[Check]) -> Sequence[Check]:
        return ("security",)


CHECKERS = GoCheckers()
