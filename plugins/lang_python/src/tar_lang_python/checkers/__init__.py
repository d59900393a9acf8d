"""Python's checkers: `compile()` and the project's own imports, a type checker, and ruff."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from tar_toolkit.checking import Check, Checkers, Diagnostic, Report, Uncovered, combined
from tarloop import Context

from .known import KNOWN, LAUNCHERS

if TYPE_CHECKING:
    from tar_toolkit.checking import KnownChecker, LanguageServer, Launch, Script, Target
    from tar_toolkit.toolchains import Project

MAX_PYTHON_BYTES = 8 << 20
"""Python's compiler and ty each take about a hundred times a file's size in memory."""
_NO_MODULE = ("unresolved-import", "import-not-found", "reportMissingImports")
_ABSOLUTE_IMPORT = re.compile(r"""(module|named|Import) [`'"]\w""")
_NAMES_SOURCES = re.compile(r"^(files|packages|modules) *=", re.M)
# What ty seldom gets wrong, even in code that is made at run time or has no annotations.
_SURE = re.compile(
    "unresolved-reference|missing-argument|too-many-positional-arguments|unknown-argument"
    "|parameter-already-assigned|invalid-await"
)
# A mismatch counts only between plain types. Others mostly come from what ty infers.
_MISMATCH = re.compile("invalid-(assignment|return-type|explicit-return|argument-type)")
_PLAIN = r"`(Literal\[[^,`]*\]|(str|bytes|int|float|bool|list|dict|set|tuple)(\[[a-z, ]*\])?)`"
_PLAIN_TYPES = re.compile(rf"{_PLAIN}(, found| is not assignable to) {_PLAIN}")
_NO_MEMBER = re.compile("Module `.*` has no member")
_SILENCED = re.compile(r"#\s*((type|pyright|ty):\s*ignore|noqa|nosec)")
_OFTEN_MEANT = ("S308", "S324")  # Every `mark_safe`; md5 and sha1, mostly for keys and tags.


class PythonCheckers(Checkers):
    project_files = ("pyproject.toml",)
    settings_endings = (".toml",)
    max_file_bytes = MAX_PYTHON_BYTES
    compiles_apart = True
    known = KNOWN
    launchers = LAUNCHERS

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

    def scripts(self, files: Mapping[str, str], folder: str) -> Iterable[Script]:
        from .scripts import scripts

        return scripts(files, folder)

    def default_arguments(self, checker: KnownChecker, settings: str) -> Sequence[str]:
        if checker.name == "mypy" and not _NAMES_SOURCES.search(settings):
            return ["."]
        return super().default_arguments(checker, settings)

    def pinned(self, name: str, files: Mapping[str, str], folder: str) -> str:
        from .scripts import pinned

        return pinned(name, files, folder)

    def runs_itself(self, ctx: Context, checker: KnownChecker) -> bool:
        from .type_checkers import PythonCheckSettings

        return checker.name in ("ruff", ctx.settings.section(PythonCheckSettings).python_types)

    def is_worth_advice(self, finding: Diagnostic) -> bool:
        if _SILENCED.search(finding.source) or not super().is_worth_advice(finding):
            return False
        if finding.check == "security":
            is_meant = finding.code in _OFTEN_MEANT or "seems safe" in finding.message
            return finding.code.startswith("S") and not is_meant
        if finding.code == "unresolved-attribute":
            return bool(_NO_MEMBER.match(finding.message))
        if _MISMATCH.fullmatch(finding.code):
            return bool(_PLAIN_TYPES.search(finding.message))
        # A mixin's `super()` is not `object`.
        return bool(_SURE.fullmatch(finding.code)) and "`object." not in finding.message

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
