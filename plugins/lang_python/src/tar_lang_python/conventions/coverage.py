"""The lines that coverage.py would leave out of a project's figures."""

import io
import posixpath
import re
import tokenize
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any

from . import settings

_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")
"""In coverage.py's order. It reads only the first that has settings for it."""
_DEFAULTS = (
    r"(?i:#\s*pragma[:\s]?\s*no\s*cover)",
    r"^[ \t]*if (typing\.)?TYPE_CHECKING:",
    r"^[ \t]*(((async )?def .*)?[\])]([ \t]*->.*)?:[ \t]*)?\.\.\.[ \t]*(#|$)",
)
_GLOB_PART = re.compile(r"(?P<folders>^\*+/|\*\*/)|(?P<rest>/\*+$)|\[[^\]]+\]|.")
_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


def excluded(before: Mapping[str, str], root: Path, path: str, text: str) -> set[int]:
    """Return the lines of a source that the settings nearest to it leave out.

    Args:
        before: The files from which the settings are taken.
        root: The workspace's folder.
    """
    found = _settings_for(before, path)
    if found.leaves_out(before, root, path):
        return set(range(1, len(text.removesuffix("\n").split("\n")) + 1))
    patterns = found.values("report exclude_lines", _DEFAULTS) + found.values("report exclude_also")
    return _whole_clauses(text, _matching_lines(text, patterns))


@dataclass(frozen=True)
class _Settings:
    folder: str = ""
    sections: Any = field(default_factory=dict)

    def values(self, keys: str, default: tuple[str, ...] = ()) -> list[str]:
        value = settings.lookup(self.sections, keys)
        if isinstance(value, str):
            value = re.split("\n" if "exclude" in keys else "[\n,]", value)
        if not isinstance(value, list):
            return list(default)
        return [item.strip() for item in value if isinstance(item, str) and item.strip()]

    def leaves_out(self, before: Mapping[str, str], root: Path, path: str) -> bool:
        inner = path.removeprefix(self.folder)

        def is_matched(patterns: list[str]) -> bool:
            return any(_matches(pattern, inner, str(root / path)) for pattern in patterns)

        if is_matched(self.values("run omit") + self.values("report omit")):
            return True
        sources = [s for key in ("", "_pkgs", "_dirs") for s in self.values(f"run source{key}")]
        if sources and all(self._is_outside(before, source, path) for source in sources):
            return True
        limits = (self.values("report include"), [] if sources else self.values("run include"))
        # A pattern that matches no file here is for an installed copy, or has variables.
        return any(
            patterns
            and not is_matched(patterns)
            and all(self._matches_any(before, root, pattern) for pattern in patterns)
            for patterns in limits
        )

    def _matches_any(self, before: Mapping[str, str], root: Path, pattern: str) -> bool:
        own = (path for path in before if path.startswith(self.folder) and path.endswith(".py"))
        return any(_matches(pattern, p.removeprefix(self.folder), f"{root}/{p}") for p in own)

    def _is_outside(self, before: Mapping[str, str], source: str, path: str) -> bool:
        """Whether a folder or module is known to be in the project, and does not hold the path."""
        folder = posixpath.normpath(source)
        if folder.startswith(("/", ".")):
            return False
        names = {folder, folder.replace(".", "/")}
        marks = [f"/{name}{end}" for name in names for end in ("/", ".py/")]

        def is_in(file: str) -> bool:
            return any(mark in f"/{file}/" for mark in marks)

        return not is_in(path) and any(is_in(file) for file in before if file.endswith(".py"))


def _settings_for(before: Mapping[str, str], path: str) -> _Settings:
    parts = path.split("/")
    for depth in reversed(range(len(parts))):
        folder = "".join(f"{part}/" for part in parts[:depth])
        for name in (name for name in _FILES if folder + name in before):
            text, is_its_own = before[folder + name], name.startswith(".coveragerc")
            if name.endswith(".toml"):
                document = settings.toml(text)
                sections = settings.lookup(document, "tool coverage") or (is_its_own and document)
            else:
                sections = {
                    section.removeprefix("coverage:"): table
                    for section, table in settings.ini(text).items()
                    if is_its_own or section.startswith("coverage:")
                }
            if sections or is_its_own:
                return _Settings(folder, sections)
    return _Settings()


def _matches(pattern: str, inner: str, absolute: str) -> bool:
    """Whether one of coverage.py's file patterns matches a path, given in both forms."""

    def translate(part: re.Match[str]) -> str:
        if part.lastgroup:
            return "(.*/)?" if part.lastgroup == "folders" else "/.*"
        wild = {"*": "[^/]*", "?": "[^/]"}
        return part[0] if len(part[0]) > 1 else wild.get(part[0], re.escape(part[0]))

    pattern = re.sub(r"\*{3,}", "**", pattern.replace("\\", "/"))
    pattern = pattern.removeprefix("./") if "/" in pattern else f"**/{pattern}"
    path = absolute if pattern.startswith(("*", "/")) else inner
    with suppress(re.error):
        return bool(re.fullmatch(_GLOB_PART.sub(translate, pattern), path))
    return False


def _matching_lines(text: str, patterns: list[str]) -> set[int]:
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    lines = set[int]()
    for pattern in patterns:
        with suppress(re.error, RecursionError, OverflowError):
            for match in re.finditer(pattern, text, re.M):
                first, last = (bisect_right(starts, at) for at in match.span())
                lines.update(range(first, last + 1))
    return lines


@dataclass(frozen=True)
class _Statement:
    """A logical line: a simple statement, a decorator or the head of a clause."""

    lines: range
    depth: int
    is_decorator: bool


def _statements(text: str) -> Iterator[_Statement]:
    first, depth = None, 0
    with suppress(tokenize.TokenError, SyntaxError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            depth += (token.type == tokenize.INDENT) - (token.type == tokenize.DEDENT)
            if token.type == tokenize.NEWLINE and first:
                lines = range(first.start[0], token.start[0] + 1)
                yield _Statement(lines, depth, first.string == "@")
                first = None
            elif token.type not in (*_LAYOUT, tokenize.NEWLINE):
                first = first or token


def _whole_clauses(text: str, marked: set[int]) -> set[int]:
    """Each statement with a marked line, with the clause that it heads or that it decorates."""
    found, start = set[int](), 0
    depth: int | None = None  # That of the head of the clause that is being left out.
    is_decorated = False
    for statement in _statements(text) if marked else ():
        if not is_decorated:
            if depth is not None and statement.depth <= depth:
                depth = None
            start = statement.lines.start if depth is None else start
        if depth is None and not marked.isdisjoint(statement.lines):
            depth = statement.depth
        if depth is not None:
            found.update(range(start, statement.lines.stop))
            start = statement.lines.stop
        is_decorated = statement.is_decorator
    return found
