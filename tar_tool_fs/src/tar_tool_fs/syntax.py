"""Whether a file parses. Nothing in it is run."""

import json
import re
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from tar_toolkit.text import Document
from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, ToolError, in_thread

if TYPE_CHECKING:
    from tar_toolkit.definitions import Language

MAX_PARSED_BYTES = 1 << 20
_WITH_COMMENTS = re.compile(r"(?:^|/)(?:[tj]sconfig|\.vscode/|\.?devcontainer|\.eslintrc)[^/]*$")
_SOURCE = "<edited>"
_COMPILE = """
import json, sys
try: compile(sys.stdin.buffer.read(), "<edited>", "exec", dont_inherit=True); print("null")
except SyntaxError as e: print(json.dumps([e.lineno or 1, e.offset or 1, e.msg]))
"""


class Problem(NamedTuple):
    line: int
    column: int
    message: str


def too_much_to_parse(path: str, data: bytes) -> str | None:
    """The limit that a file of a checked kind is past."""
    if _checker(path) and len(data) > MAX_PARSED_BYTES:
        return f"over {MAX_PARSED_BYTES:,} bytes"
    return None


async def problems(
    ctx: Context, path: str, old: bytes | None, new: bytes
) -> tuple[Problem | None, bool]:
    """Why the new bytes do not parse, if so, and whether the old ones did."""
    check = _checker(path)
    if check is None:
        return None, True
    problem = await in_thread(lambda: check(new))
    if problem is None:
        return None, True
    if old is not None and too_much_to_parse(path, old):
        return problem, False
    parsed = old is not None and await in_thread(lambda: check(old)) is None
    if check is _python:
        return await _in_newer_python(ctx, path, old, new, parsed) or (problem, parsed)
    if check not in (_json, _toml) and not path.endswith(".go"):
        return await _by_tsc(ctx, path, old, new, parsed) or (problem, parsed)
    return problem, parsed


def _checker(path: str) -> Callable[[bytes], Problem | None] | None:
    suffix = PurePath(path).suffix.lower()
    if suffix in (".py", ".pyi", ".pyw"):
        return _python
    if suffix == ".json":
        return None if _WITH_COMMENTS.search(path) else _json
    if suffix == ".toml":
        return _toml
    from tar_toolkit.definitions import language_of

    return partial(_grammar, language) if (language := language_of(path)) else None


def _python(data: bytes) -> Problem | None:
    warnings.filterwarnings("ignore", module=_SOURCE)
    try:
        compile(data, _SOURCE, "exec", dont_inherit=True)
    except SyntaxError as error:
        return Problem(error.lineno or 1, error.offset or 1, error.msg)
    except (ValueError, RecursionError, MemoryError) as error:
        return Problem(1, 1, str(error) or "too deeply nested")
    return None


def _json(data: bytes) -> Problem | None:
    try:
        json.loads(Document.of(data, "").plain, parse_int=str, parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        return Problem(error.lineno, error.colno, error.msg)
    except (ValueError, RecursionError) as error:
        return Problem(1, 1, str(error))
    return None


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _toml(data: bytes) -> Problem | None:
    import tomli

    try:
        tomli.loads(Document.of(data, "").plain)
    except (ValueError, RecursionError) as error:
        message, _, place = str(error).partition(" (at ")
        line, column = map(int, re.findall(r"\d+", place) or (len(data.splitlines()), 1))
        return Problem(line, column, message)
    return None


def _grammar(language: "Language", data: bytes) -> Problem | None:
    from tar_toolkit.definitions import first_error

    place = first_error(Document.of(data, "").shown.encode(), language)
    return Problem(*place, "syntax error") if place else None


async def _by_tsc(
    ctx: Context, path: str, old: bytes | None, new: bytes, parsed: bool
) -> tuple[Problem | None, bool] | None:
    """The grammar rejects some valid TypeScript. None if the project has no compiler to ask."""
    from tar_toolkit.checking.scope import scratch
    from tar_toolkit.toolchains import Toolchains
    from tar_toolkit.typescript.compiler import PARSE_ONLY, find_compiler

    name = PurePath(path).name
    sources = {f"new.{name}": new} | ({} if parsed or old is None else {f"old.{name}": old})
    try:
        tsc = await find_compiler(ctx, ctx.service(Toolchains).owner(path, "node"))
        with scratch(ctx) as folder:
            for file, data in sources.items():
                (folder / file).write_bytes(data)
            settings = {"compilerOptions": PARSE_ONLY, "files": list(sources)}
            errors = await tsc.compile_with(ctx, folder, settings)
    except (CannotCheck, OSError):
        return None
    first = {PurePath(e.file).name: Problem(e.line, e.column, e.message) for e in reversed(errors)}
    return first.get(f"new.{name}"), old is not None and f"old.{name}" not in first


async def _in_newer_python(
    ctx: Context, path: str, old: bytes | None, new: bytes, parsed: bool
) -> tuple[Problem | None, bool] | None:
    """What our Python rejects may be right in the project's. None unless that one is newer."""
    from tar_toolkit.sandbox import Sandbox
    from tar_toolkit.toolchains import Toolchains

    async def check(data: bytes) -> Problem | None:
        argv = [str(python.executable), "-I", "-S", "-W", "ignore", "-c", _COMPILE]
        done = await ctx.service(Sandbox).run(argv, stdin=data, read_only=True, timeout_s=20)
        found = json.loads(done.stdout)
        return Problem(*found) if found else None

    try:
        toolchains = ctx.service(Toolchains)
        python = await toolchains.python(toolchains.owner(path, "python"))
        if _is_newer(python.version):
            problem = await check(new)
            return problem, parsed or bool(problem and old is not None and not await check(old))
    except (CannotCheck, ValueError):
        pass
    if not _asks_for_newer(ctx.service(Workspace), path):
        return None
    return _grammar("python", new), old is not None and not _grammar("python", old)


def _is_newer(version: str) -> bool:
    return tuple(map(int, version.split(".")[:2])) > sys.version_info[:2]


def _asks_for_newer(workspace: Workspace, path: str) -> bool:
    """Whether the project says that it needs a newer Python, which is not there to ask."""
    patterns = {
        ".python-version": rb"(3\.\d+)",
        "pyproject.toml": rb"requires-python\s*=[^\n]*?[>~=]=\s*(3\.\d+)",
    }
    for folder in PurePath(path).parents:
        for name, pattern in patterns.items():
            try:
                if found := re.search(pattern, workspace.read(f"{folder}/{name}", 1 << 20)):
                    return _is_newer(found[1].decode())
            except ToolError:
                continue
    return False
