"""The language server of TypeScript 7 and later."""

from tar_toolkit.checking import LanguageServer, Launch
from tar_toolkit.toolchains import Project
from tarloop import CannotCheck, Context

from .. import NODE
from .compiler import find_compiler


class TscLanguageServer(LanguageServer):
    suffixes = NODE.suffixes
    settings_files = ("package.json", "tsconfig.json", "jsconfig.json")

    def language_id(self, path: str) -> str:
        dialect = super().language_id(path)
        return f"{dialect}react" if path.endswith((".tsx", ".jsx")) else dialect


async def language_server_launch(ctx: Context, project: Project) -> Launch:
    tsc = await find_compiler(ctx, project)
    if not tsc.native:
        raise CannotCheck(f"{tsc.name} has no language server. TypeScript 7 has one.")
    argv = (tsc.native, "--lsp", "--stdio")
    return Launch(tsc.name, project.root, argv, tsc.node.env, tsc.folders, tsc.node.fingerprint())
