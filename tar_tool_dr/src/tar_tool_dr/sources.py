"""A source is one thing with an index of its own: a package at a version, or the project's docs."""

import codecs
import os
import string
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import decode_source
from itertools import pairwise
from typing import Any, Generic, Literal, NamedTuple, TypeVar

T = TypeVar("T")
Role = Literal["standard", "direct", "indirect", "project", "site"]
FILE_BYTES = 5_000_000
_IN_NAMES = f"{string.ascii_letters}{string.digits}_.".encode()
_NAMES_ONLY = bytes(byte if byte in _IN_NAMES else 32 for byte in range(256))


class Source(NamedTuple):
    language: str
    """python, typescript, go, or docs for prose."""
    name: str
    version: str
    role: Role
    root: str
    provides: tuple[str, ...] = ()
    """The names that it is imported by."""
    within: tuple[str, ...] = ("",)
    """Its files and folders, relative to the root."""
    mark: str = ""
    """Changes when it is installed again. Without one, its files are taken to change often."""
    interpreter: str = ""
    """The Python that can describe its compiled modules."""
    folder: str = "."
    """Where a project lies in the workspace."""

    @property
    def label(self) -> str:
        return f"{self.name} {self.version}".strip()


@dataclass
class Survey:
    """What a language's environments hold."""

    sources: list[Source] = field(default_factory=list)
    environments: list[str] = field(default_factory=list)
    on_request: list[Source] = field(default_factory=list)
    """Packages that only other packages use. They are searched when they are named."""
    gaps: list[str] = field(default_factory=list)
    """What could not be searched, each as a sentence."""

    def add(self, other: "Survey") -> None:
        for name, items in vars(other).items():
            setattr(self, name, list(dict.fromkeys([*getattr(self, name), *items])))


class Parsed(NamedTuple, Generic[T]):
    stamp: str
    value: T
    words: tuple[bytes, ...]


class Reader:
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

    def parse(self, path: str, parser: Callable[[str, bytes], T]) -> T | None:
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
            data = file.read(FILE_BYTES + 1)
        if len(data) > FILE_BYTES:
            raise ValueError(f"{path} is too large")
        return _plain(path, data)


def _plain(path: str, data: bytes) -> bytes:
    """As UTF-8, with a line feed for each line ending."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16").encode()
    elif path.endswith((".py", ".pyi")) and b"coding" in data[:200]:
        data = decode_source(data).encode()
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8)
