"""The workspace's files as cs searches them: UTF-8 with LF, read on first use, and kept."""

import codecs
from collections.abc import Mapping
from typing import Any

from tar_toolkit import text
from tar_toolkit.definitions import language_of
from tar_toolkit.workspace import Stamp, Tree
from tar_toolkit.workspace.tree import read_regular
from tarloop import ToolError

MAX_BYTES = 8 << 20
_AS_WINDOWS = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(0x80, 0x100)}


def as_utf8(raw: bytes) -> bytes | None:
    """With the lines that `read` shows, and stray bytes as Windows-1252. None if binary."""
    if 0 in raw:
        if not raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return None
    elif raw.isascii() and 0x0D not in raw:
        return raw
    try:
        plain = text.Document.of(raw, "").plain
        return plain.encode()
    except UnicodeEncodeError:
        return plain.translate(_AS_WINDOWS).encode()
    except ToolError:
        return None


class Document:
    """One version of one file. When the file changes, a new document takes its place."""

    __slots__ = ("content", "language", "parsed", "path", "problem", "stamp")

    def __init__(self, path: str, stamp: Stamp | None) -> None:
        self.path = path
        self.stamp = stamp
        self.language = language_of(path)
        self.content: bytes | None = None
        self.problem = ""
        """Why it is never searched."""
        self.parsed: dict[str, list[Any]] | None = None


class Documents:
    """Keeps up to `room` bytes of content. Files beyond that are read again for each search."""

    def __init__(self, root: str, room: int) -> None:
        self._root, self._room, self._used = root, room, 0
        self._files: Mapping[str, Stamp] = {}
        self.by_path: dict[str, Document] = {}
        self.all: list[Document] = []
        self.sources: list[Document] = []

    def update(self, tree: Tree, trust_stamps: bool) -> None:
        """Take on a tree's files. Without `trust_stamps`, nothing is kept from earlier searches."""
        if not trust_stamps:
            self._room = 0
            self.by_path = {}
        elif tree.files is self._files:
            return
        known = self.by_path.get
        self.all = [
            old if (old := known(path)) and old.stamp == stamp else Document(path, stamp)
            for path, stamp in tree.files.items()
        ]
        self.by_path = dict(zip(tree.files, self.all, strict=True))
        self.sources = [document for document in self.all if document.language]
        self._used = sum([len(document.content) for document in self.all if document.content])
        self._files = tree.files

    def load(self, document: Document, limit: int) -> bytes | str:
        """The content, or why there is none. Only what the bytes decide is remembered."""
        if document.problem:
            return document.problem
        if document.stamp and document.stamp.size > limit:
            return f"over {limit >> 20} MB"
        try:
            content = as_utf8(read_regular(f"{self._root}/{document.path}", limit))
        except OSError:
            return "unreadable"
        if content is None:
            document.problem = "binary"
            return document.problem
        if document.stamp and len(content) <= min(MAX_BYTES, self._room - self._used):
            document.content = content
            self._used += len(content)
        return content
