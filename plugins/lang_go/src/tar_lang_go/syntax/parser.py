"""Whether Go's own parser takes a source."""

import re

from tar_toolkit.syntax import SyntaxProblem
from tarloop import CannotCheck, Context

_ERROR = re.compile(r"^<standard input>:(\d+):(\d+): (.*)", re.M)
_GO_DIRECTIVE = re.compile(r"^go[ \t]+(\d+\.\d+)", re.M)


async def ask_gofmt(ctx: Context, path: str, source: bytes) -> SyntaxProblem | None:
    """Return the first syntax error that the project's gofmt finds in a source, or None.

    Raises:
        CannotCheck: There is no gofmt, it fails, or it objects and is older than go.mod asks for.
    """
    from tar_toolkit.files import small_text
    from tar_toolkit.sandbox import Sandbox
    from tar_toolkit.toolchains import Toolchains

    from ..toolchain import find_go

    go = await find_go(ctx, ctx.service(Toolchains).owner(path, "go"))
    beside = go.executable.resolve().with_name("gofmt")
    gofmt = beside if beside.is_file() else go.program("gofmt")
    done = await ctx.service(Sandbox).run(
        [gofmt, "-e", "-l"], stdin=source, readable=go.folders, read_only=True, timeout_s=20
    )
    if not (error := _ERROR.search(done.stderr)):
        if done.returncode or done.timed_out:
            raise CannotCheck("gofmt gave no answer.")
        return None
    needed = _GO_DIRECTIVE.search(small_text(go.root / "go.mod"))
    if needed and _numbers(needed[1]) > _numbers(go.version):
        raise CannotCheck(f"The project needs Go {needed[1]}, and {go.version} is installed.")
    return SyntaxProblem(int(error[1]), int(error[2]), error[3])


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]
