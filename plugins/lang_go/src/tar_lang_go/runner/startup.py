"""Finds code that may read files before the first test, where Go's test log does not see it."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from .listing import Compiled

_DECLARATION = re.compile(r"^(?=(?:func|var|type|const|import)\b)", re.M)
_FUNCTION = re.compile(r"func\s*(?:\([^)]*\)\s*)?(\w+)")
_CALL = re.compile(r"(?<!\w)(?:(\w+)\.)?(\w+)\(")
_READS = re.compile(
    r"\b(?:os\.(?:Open\w*|L?[sS]tat|DirFS|CopyFS)|ReadFile|ReadDir|Walk|WalkDir|Glob|ParseFiles?"
    r"""|ParseGlob|ParseDir|Load\w*File\w*)\(|["`/]testdata\b"""
    r"""|\(\s*"(?:\.\.?/[^"\n]*|[\w./-]*\.(?:json|ya?ml|toml|env|sql|csv|txt|xml|ini|conf))\""""
)
_STARTS = re.compile(r"\b(?:os\.StartProcess|(?:syscall|unix)\.(?:Fork)?Exec)\(")
_AT_START = ("init", "TestMain", "")


class Startup:
    """Follows calls by name from `init`, `TestMain` and the values of package variables."""

    def __init__(self, read: Callable[[str], str]) -> None:
        self._read = read
        self._declared = cache(self._declarations)
        self._uses = cache(self._uses_of)
        self._starts = cache(lambda file: bool(_STARTS.search(read(file))))

    def starts_programs(self, linked: Sequence[Compiled]) -> bool:
        """Whether one of these packages starts a program without the help of os/exec."""
        return any(self._starts(file) for package in linked for file in _own(package))

    def may_read(self, linked: Sequence[Compiled]) -> bool:
        """Whether a program of these packages may read a file while it starts."""
        by_name: dict[str, list[tuple[str, ...]]] = {}
        for package in linked:
            by_name.setdefault(package.name, []).append(_own(package))
        todo = [(_own(package), name) for package in linked for name in _AT_START]
        seen = set(todo)
        while todo:
            files, name = todo.pop()
            reads, calls = self._uses(files, name)
            if reads:
                return True
            called = {(f, n) for prefix, n in calls for f in by_name.get(prefix, [files])} - seen
            seen |= called
            todo += called
        return False

    def _uses_of(self, files: tuple[str, ...], name: str) -> tuple[bool, set[tuple[str, str]]]:
        text = "".join(self._declared(file).get(name, "") for file in files)
        return bool(_READS.search(text)), set(_CALL.findall(text))

    def _declarations(self, file: str) -> dict[str, str]:
        """The text of each function after its name, and under "" that of the variables."""
        found: dict[str, str] = {}
        for text in _DECLARATION.split(self._read(file)):
            if function := _FUNCTION.match(text):
                found[function[1]] = found.get(function[1], "") + text[function.end() :]
            elif text.startswith("var"):
                found[""] = found.get("", "") + text
        return found


def _own(package: Compiled) -> tuple[str, ...]:
    return () if "/vendor/" in f"/{package.folder}" else tuple(package.sources)
