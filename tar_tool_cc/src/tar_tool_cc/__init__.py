"""The `cc` tool: compiles files, a project or a snippet with the project's own toolchain."""

from typing import Literal

from tar_toolkit.changes import exact
from tarloop import Context, Example, Result, Tool, hookimpl, tool

TARLOOP_API = 1

_EXAMPLE = Example(
    task="Does app.py compile?",
    thought="The compiler can tell.",
    arguments={"paths": ["app.py"]},
    observation="1 error in 1 file.\napp.py:3:12: [SyntaxError] expected ':'\n    def total()",
    answer="No: line 3 lacks its colon.",
)


@exact
@tool(effects="execute", examples=[_EXAMPLE])
async def cc(
    ctx: Context,
    paths: list[str] | None = None,
    code: str | None = None,
    language: Literal["python", "typescript", "javascript", "go"] | None = None,
) -> Result:
    """Compile, not run: Python (syntax, imports), TypeScript, JavaScript, Go. Use after edits.

    Args:
        paths: Files or folders, with what depends on them. Default: everything.
        code: A snippet instead; needs language.
    """
    from .compiling import compile_paths, compile_snippet

    if code is None or (paths and not code):
        return await compile_paths(ctx, paths, language)
    if paths or language is None:
        raise cc.misuse("Give `code` with `language`, and without `paths`.")
    return await compile_snippet(ctx, code, language)


@hookimpl
def register_tools() -> list[Tool]:
    return [cc]


@hookimpl
def toolbox_opened(ctx: Context) -> None:
    from tar_toolkit.checking.opened import Opened

    ctx.service(Opened)
