"""Whether Rust's own parser takes a source. rustfmt is built on it, and needs no other file."""

import re

from tar_toolkit.syntax import SyntaxProblem
from tarloop import CannotCheck, Context

_EDITIONS = ("2021", "2024", "2015")
"""Between them they take all that any edition does, so a file's own need not be worked out."""
_ERROR = re.compile(r"^error(?:\[E\d+\])?: (.*)\n\s*--> <stdin>:(\d+):(\d+)", re.M)


async def ask_rustfmt(ctx: Context, path: str, source: bytes) -> SyntaxProblem | None:
    """Return a source's first syntax error, or None if it parses in some edition.

    Raises:
        CannotCheck: There is no rustfmt, it fails, or it is older than Cargo.toml asks for.
    """
    from tar_toolkit.sandbox import Sandbox
    from tar_toolkit.toolchains import Toolchains, read_toml, setting

    from ..toolchain import find_rust

    rust = await find_rust(ctx, ctx.service(Toolchains).owner(path, "rust"))
    problems = []
    for edition in _EDITIONS:
        done = await ctx.service(Sandbox).run(
            [rust.program("rustfmt"), "--edition", edition, "--color", "never"],
            stdin=source,
            cwd=rust.root,
            env=rust.env,
            readable=rust.folders,
            read_only=True,
            timeout_s=20,
        )
        if done.returncode == 0:
            return None
        if error := _ERROR.search(done.stderr):
            problems.append(SyntaxProblem(int(error[2]), int(error[3]), error[1]))
    if not problems:
        raise CannotCheck("rustfmt gave no answer.")
    manifest = read_toml(rust.root / "Cargo.toml")
    for table in (("package",), ("workspace", "package")):
        needed = setting(manifest, object, *table, "rust-version")
        if isinstance(needed, str) and _numbers(needed) > _numbers(rust.version):
            raise CannotCheck(f"The project needs Rust {needed}, and {rust.version} is installed.")
    return max(problems)  # The file's own edition gets the furthest.


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]
