"""Whether Python compiles a source. Nothing in it is run."""

import json
import re
import sys
import warnings
from pathlib import PurePath

from tar_toolkit.syntax import SyntaxProblem
from tarloop import CannotCheck, Context, ToolError, in_thread

_SOURCE = "<edited>"
_COMPILE = """
import json, sys
try: compile(sys.stdin.buffer.read(), "<edited>", "exec", dont_inherit=True); print("null")
except SyntaxError as e: print(json.dumps([e.lineno or 1, e.offset or 1, e.msg]))
"""
_MINIMUM_VERSION = {
    ".python-version": r"(3\.\d+)",
    "pyproject.toml": r"requires-python\s*=[^\n]*?[>~=]=\s*(3\.\d+)",
}


def ask_our_python(source: bytes) -> SyntaxProblem | None:
    """Return why the Python that runs tarloop does not compile a source, or None if it does."""
    warnings.filterwarnings("ignore", module=_SOURCE)
    try:
        compile(source, _SOURCE, "exec", dont_inherit=True)
    except SyntaxError as error:
        return SyntaxProblem(error.lineno or 1, error.offset or 1, error.msg)
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxProblem(1, 1, str(error) or "too deeply nested")
    return None


async def ask_project_python(ctx: Context, path: str, source: bytes) -> SyntaxProblem | None:
    """Return why a source does not compile, by the project's Python if that is newer than ours.

    Raises:
        CannotCheck: The project needs a newer Python than is installed, or its Python fails.
    """
    from tar_toolkit.sandbox import Sandbox
    from tar_toolkit.toolchains import Toolchains

    from ..toolchain import find_python

    ours = sys.version_info[:2]
    try:
        python = await find_python(ctx, ctx.service(Toolchains).owner(path, "python"))
    except CannotCheck:
        python = None
    newest = max(ours, _numbers(python.version)) if python else ours
    if (needed := _minimum_version(ctx, path)) and _numbers(needed) > newest:
        raise CannotCheck(f"The project needs Python {needed}, which is not installed.")
    if not python or newest == ours:
        return await in_thread(lambda: ask_our_python(source))
    argv = [str(python.executable), "-I", "-S", "-W", "ignore", "-c", _COMPILE]
    done = await ctx.service(Sandbox).run(argv, stdin=source, read_only=True, timeout_s=20)
    try:
        found = json.loads(done.stdout)
    except ValueError:
        raise CannotCheck(f"Python {python.version} gave no answer.") from None
    return SyntaxProblem(*found) if found else None


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")[:2]))


def _minimum_version(ctx: Context, path: str) -> str | None:
    """The version that the nearest settings above a file ask for."""
    from tar_toolkit.workspace import Workspace

    for folder in PurePath(path).parents:
        for name, pattern in _MINIMUM_VERSION.items():
            try:
                text = ctx.service(Workspace).read_text(f"{folder}/{name}")
            except ToolError:
                continue
            if found := re.search(pattern, text):
                return found[1]
    return None
