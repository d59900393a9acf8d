"""The `cc` tool: compiles files, a project or a snippet with the project's own toolchain."""

from typing import TYPE_CHECKING, Literal

from tar_toolkit.changes import exact
from tar_toolkit.languages import installed, named, titles
from tarloop import Context, Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Does app.py compile?",
    thought="The compiler can tell.",
    arguments={"paths": ["app.py"]},
    observation="1 error in 1 file.\napp.py:3:12: [SyntaxError] expected ':'\n    def total()",
    answer="No: line 3 lacks its colon.",
)

_DIALECTS = tuple(name for pack in installed() for name in pack.dialects or [pack.name])
if TYPE_CHECKING:
    _Dialect = str
else:
    _Dialect = Literal[_DIALECTS] if _DIALECTS else str


@exact
@tool(
    description=f"Compile, not run: {titles('checkers')}. Finds bad imports too. Use after edits.",
    effects="execute",
    examples=[_EXAMPLE],
    on_demand=True,
)
async def cc(
    ctx: Context,
    paths: list[str] | None = None,
    code: str | None = None,
    language: _Dialect | None = None,
) -> Result:
    """Compile files or a snippet.

    Args:
        paths: Files or folders, with what depends on them. Default: everything.
        code: A snippet instead; needs language.
    """
    from .compiling import compile_paths, compile_snippet

    pack = named(language) if language else None
    if code is None or (paths and not code):
        return await compile_paths(ctx, paths, pack)
    if paths or not language or not pack:
        raise cc.misuse("Give `code` with `language`, and without `paths`.")
    return await compile_snippet(ctx, code, pack, language)


@hookimpl
def register_tools() -> list[Tool]:
    return [cc]


@hookimpl
def toolbox_opened(ctx: Context) -> None:
    from tar_toolkit.checking import start_checking

    start_checking(ctx)
