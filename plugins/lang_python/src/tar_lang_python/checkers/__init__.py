"""Python's checkers: `compile()` and the project's own imports, a type checker, and ruff."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from tar_toolkit.checking import Check, Checkers, Diagnostic, Report, Uncovered, combined
from tarloop import Context

if TYPE_CHECKING:
    from tar_toolkit.checking import LanguageServer, Launch, Target
    from tar_toolkit.toolchains import Project

MAX_PYTHON_BYTES = 8 << 20
"""Python's compiler and ty each take about a hundred times a file's size in memory."""
_NO_MODULE = ("unresolved-import", "import-not-found", "reportMissingImports")
_ABSOLUTE_IMPORT = re.compile(r"""(module|named|Import) [`'"]\w""")


class PythonCheckers(Checkers):
    project_files = ("pyproject.toml",)
    settings_endings = (".toml",)
    max_file_bytes = MAX_PYTHON_BYTES

    async def check_project(self, target: Target, checks: Sequence[Check]) -> Report:
        return await combined(*(_run(target, check) for check in checks))

    async def compile_snippet(self, ctx: Context, code: str, dialect: str) -> Report:
        from .compiling import compile_snippet

        return await compile_snippet(ctx, code)

    async def language_server(
        self, ctx: Context, project: Project
    ) -> tuple[type[LanguageServer], Launch]:
        from .ty import Ty, ty_launch

        return Ty, await ty_launch(ctx, project)

    def must_cover(self, path: str) -> bool:
        return False  # A file is uncovered only if the project's own settings leave it out.

    def advice(
        self, findings: Sequence[Diagnostic], uncovered: Sequence[Uncovered]
    ) -> Iterable[str]:
        if any(one.code in _NO_MODULE and _ABSOLUTE_IMPORT.search(one.message) for one in findings):
            yield "If a missing module is a dependency, dep check says what to install."


async def _run(target: Target, check: Check) -> Report:
    if check == "compile":  # Even with no files: this project may import another's.
        from .compiling import compile_project

        return await compile_project(target)
    if not target.files:
        return Report()
    if check == "types":
        from .type_checkers import check_types

        return await check_types(target)
    from . import ruff

    return await target.attempt(check, "ruff", partial(ruff.run, check=check))


CHECKERS = PythonCheckers()
