"""Whether a file parses. Nothing in it is run."""

import json
import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from tar_toolkit.languages import allows_comments
from tar_toolkit.syntax import Syntax, SyntaxProblem, is_notebook, syntax_of
from tar_toolkit.text import Document, decode
from tarloop import CannotCheck, Context, in_thread

MAX_PARSED_BYTES = 1 << 20

Parser = Callable[[bytes], SyntaxProblem | None]


class Objection(NamedTuple):
    """Why a file's new content does not parse, or may not."""

    problem: SyntaxProblem
    is_new: bool = False
    """Whether the real parser objects, and the old content parsed. Only that refuses a change."""
    doubt: str = ""
    """If the real parser could not be asked, why not."""


def too_much_to_parse(path: str, data: bytes) -> str | None:
    """The limit that a file of a checked kind is past."""
    if len(data) > MAX_PARSED_BYTES and _quick_parser(path) and not is_notebook(path):
        return f"over {MAX_PARSED_BYTES:,} bytes"
    return None


async def objection_to(ctx: Context, path: str, old: bytes | None, new: bytes) -> Objection | None:
    """Return why a file's new content does not parse, or None if nothing objects.

    The project's real parser is slow to start, so it is asked only if a quick one objects.

    Raises:
        CannotCheck: The language's grammar is not installed.
    """
    quick, syntax = _quick_parser(path), syntax_of(path)
    if not quick or not (problem := await in_thread(partial(quick, new))):
        return None
    if old is not None and too_much_to_parse(path, old):
        old = None
    parsed = old is not None and not await in_thread(partial(quick, old))
    if not syntax:  # For a data format, the quick parser is the real one.
        return Objection(problem, parsed)
    if not syntax.real_parser:
        return Objection(problem, doubt="Only a grammar was asked, which may lag the language.")
    try:
        if not (confirmed := await syntax.real_parser(ctx, path, new)):
            return None
        if old is not None and not parsed:
            parsed = not await syntax.real_parser(ctx, path, old)
    except CannotCheck as error:
        return Objection(problem, doubt=f"The project's own parser could not confirm it: {error}")
    return Objection(confirmed, parsed)


def _quick_parser(path: str) -> Parser | None:
    if syntax := syntax_of(path):
        return syntax.quick_parser or partial(_grammar, syntax)
    if is_notebook(path):
        return _notebook
    suffix = PurePath(path).suffix.lower()
    if suffix == ".json":
        return None if allows_comments(path) else _json
    return _toml if suffix == ".toml" else None


def _grammar(syntax: Syntax, data: bytes) -> SyntaxProblem | None:
    return syntax.first_error(Document(b"", decode(data)).plain.encode())


def _notebook(data: bytes) -> SyntaxProblem | None:
    """Its cells are not parsed: a kernel takes more than its language does."""
    from tar_toolkit.syntax import BrokenNotebook, Notebook

    try:
        Notebook(data)
    except BrokenNotebook as error:
        return error.problem
    return None


def _json(data: bytes) -> SyntaxProblem | None:
    try:
        json.loads(Document.of(data, "").plain, parse_int=str, parse_constant=_no_constant)
    except json.JSONDecodeError as error:
        return SyntaxProblem(error.lineno, error.colno, error.msg)
    except (ValueError, RecursionError) as error:
        return SyntaxProblem(1, 1, str(error))
    return None


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def _toml(data: bytes) -> SyntaxProblem | None:
    import tomli

    try:
        tomli.loads(Document.of(data, "").plain)
    except (ValueError, RecursionError) as error:
        message, _, place = str(error).partition(" (at ")
        line, column = map(int, re.findall(r"\d+", place) or (len(data.splitlines()), 1))
        return SyntaxProblem(line, column, message)
    return None
