"""The language server of TypeScript 7 and later."""

from tar_toolkit.projects import SUFFIXES
from tar_toolkit.toolchains import Project
from tar_toolkit.typescript.compiler import find_compiler
from tarloop import CannotCheck, Context

from .base import LanguageServer, Launch


class TscLanguageServer(LanguageServer):
    suffixes = SUFFIXES["node"]
    settings_files = ("package.json", "tsconfig.json", "jsconfig.json")


async def language_server_launch(ctx: Context, project: Project) -> Launch:
    tsc = await find_compiler(ctx, project)
    if not tsc.native:
        raise CannotCheck(f"{tsc.name} has no language server. TypeScript 7 has one.")
    argv = (tsc.native, "--lsp", "--stdio")
    return Launch(tsc.name, project.root, argv, tsc.node.env, tsc.folders, tsc.node.fingerprint())
