"""Whether the project's TypeScript compiler parses a source."""

from pathlib import PurePath

from tar_toolkit.syntax import SyntaxProblem
from tarloop import CannotCheck, Context, explain


async def ask_tsc(ctx: Context, path: str, source: bytes) -> SyntaxProblem | None:
    """Return the first syntax error that the project's tsc finds in a source, or None.

    Raises:
        CannotCheck: The project has no tsc, or it fails.
    """
    from tar_toolkit.checking import scratch_folder
    from tar_toolkit.toolchains import Toolchains

    from ..checkers.compiler import PARSE_ONLY, find_compiler

    name = f"edited.{PurePath(path).name}"
    tsc = await find_compiler(ctx, ctx.service(Toolchains).owner(path, "node"))
    try:
        with scratch_folder(ctx) as folder:
            (folder / name).write_bytes(source)
            settings = {"compilerOptions": PARSE_ONLY, "files": [name]}
            errors = await tsc.compile_with(ctx, folder, settings)
    except OSError as error:
        raise CannotCheck(f"tsc cannot be asked: {explain(error)}") from error
    own = (error for error in errors if PurePath(error.file).name == name)
    return next((SyntaxProblem(error.line, error.column, error.message) for error in own), None)
