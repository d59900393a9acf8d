"""A source is one thing with an index of its own: a package at a version, or the project's docs."""

import os
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

from ..text import decode

SourceRole = Literal["standard", "direct", "indirect", "project", "site"]
"""What a source is to the project: its standard library, a dependency, itself or a site."""
MAX_FILE_BYTES = 5_000_000
"""A larger file is left out, and named."""
_IN_NAMES = f"{string.ascii_letters}{string.digits}_.".encode()
_NAMES_ONLY = bytes(byte if byte in _IN_NAMES else 32 for byte in range(256))


class DocSource(NamedTuple):
    """One thing with an index of its own, such as a package at a version."""

    language: str
    """The pack's `name_for("docs")`, or "docs" for prose."""
    name: str
    version: str
    role: SourceRole
    root: str
    """Its folder, as an absolute path."""
    provides: tuple[str, ...] = ()
    """The names that it is imported by."""
    within: tuple[str, ...] = ("",)
    """Its files and folders, relative to the root."""
    mark: str = ""
    """Changes when it is installed again. Without one, its files are taken to change often."""
    interpreter: str = ""
    """A program for `DocsReader.describe` to run, if reading its files is not enough."""
    folder: str = "."
    """Where a project lies in the workspace."""

    @property
    def label(self) -> str:
        """Its name and version."""
        return f"{self.name} {self.version}".strip()


@dataclass
class Survey:
    """What a language's environments hold."""

    sources: list[DocSource] = field(default_factory=list)
    environments: list[str] = field(default_factory=list)
    on_request: list[DocSource] = field(default_factory=list)
    """Packages that only other packages use. They are searched when they are named."""
    gaps: list[str] = field(default_factory=list)
    """What could not be searched, each as a sentence."""
    reusable: bool = True
    """Whether it holds until the toolchain's fingerprint or the project's manifest changes."""
    watched: list[Path] = field(default_factory=list)
    """More files and folders whose change outdates it."""

    def add(self, other: Survey) -> None:
        """Take in what another survey found, without repeats."""
        for name in ("sources", "environments", "on_request", "gaps"):
            setattr(self, name, list(dict.fromkeys(getattr(self, name) + getattr(other, name))))


class Parsed[T](NamedTuple):
    """What a `SourceReader` remembers of one file."""

    stamp: str
    value: T
    words: tuple[bytes, ...]


class SourceReader:
    """Reads the listed files of a source and no others, counting the names that they use.

    Args:
        files: Each relative path with its stamp.
        memory: What an earlier reader parsed, so that only changed files are parsed again.
    """

    def __init__(
        self, root: str, files: Mapping[str, str], memory: dict[str, Parsed[Any]] | None = None
    ) -> None:
        self.root = root
        self.files = files
        self._words: Counter[bytes] = Counter()
        self.unread: dict[str, bool] = {}
        """Each file that was passed over, with whether trying again may help."""
        self._memory = {} if memory is None else memory
        self._counted: set[str] = set()
        for path in self._memory.keys() - files.keys():
            del self._memory[path]

    def parse[T](self, path: str, parser: Callable[[str, bytes], T]) -> T | None:
        """Give a file's path and bytes (UTF-8, with line feeds) to a parser, and return its result.

        Returns None if the file is not listed, or cannot be read. The answer then names it.
        """
        if path not in self.files:
            return None
        known = self._memory.get(path)
        if known is None or known.stamp != self.files[path]:
            try:
                data = self._read(path)
                words = tuple(set(data.translate(_NAMES_ONLY).split()))
                known = Parsed(self.files[path], parser(path, data), words)
            except (OSError, ValueError, SyntaxError, RecursionError) as error:
                self.unread[path] = isinstance(error, OSError)
                return None
            self._memory[path] = known
        if path not in self._counted:
            self._counted.add(path)
            self._words.update(known.words)
        value: T = known.value
        return value

    @cached_property
    def uses(self) -> dict[str, int]:
        """Once all is read: about how many files hold each `word`, `.member` and `owner.member`."""
        found: dict[str, int] = defaultdict(int)
        for word, count in self._words.items():
            parts = word[:200].decode().rstrip(".").split(".")
            found[parts[0]] += count
            for owner, member in pairwise(parts):
                for name in (member, f".{member}", f"{owner}.{member}"):
                    found[name] += count
        return found

    def count(self, path: str) -> None:
        """Only note the names that a file uses."""
        self.parse(path, lambda path, data: None)
        self.unread.pop(path, None)

    def _read(self, path: str) -> bytes:
        # The toolkit's reader would bring the whole core into each indexing process.
        handle = os.open(os.path.join(self.root, path), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        with open(handle, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"{path} is too large")
        return decode(data).replace("\r\n", "\n").replace("\r", "\n").encode()
