"""The workspace's files as cs searches them: UTF-8 with LF, read on first use, and kept."""

from collections.abc import Mapping
from typing import Any

from tar_toolkit import text
from tar_toolkit.syntax import syntax_of
from tar_toolkit.workspace import Stamp, Tree
from tar_toolkit.workspace.tree import read_regular

MAX_BYTES = 8 << 20
_UNDECODED = "\ufffd".encode()


def as_utf8(raw: bytes) -> bytes | None:
    """Return a file's text as UTF-8, with the lines that `read` shows. None if it is binary."""
    if raw.isascii() and 0 not in raw and 0x0D not in raw:
        return raw
    if "\0" in text.decode(raw[:256]):  # Most binary files need not be decoded whole.
        return None
    decoded = text.decode(raw)
    return None if "\0" in decoded else text.Document(b"", decoded).plain.encode()


class Document:
    """One version of one file. When the file changes, a new document takes its place."""

    __slots__ = ("content", "is_utf8", "parsed", "path", "problem", "stamp", "syntax")

    def __init__(self, path: str, stamp: Stamp | None) -> None:
        self.path = path
        self.stamp = stamp
        self.syntax = syntax_of(path)
        self.content: bytes | None = None
        self.is_utf8 = True
        """False once its content is known to have characters that could not be decoded."""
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
        self.sources = [document for document in self.all if document.syntax]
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
        document.is_utf8 = content.isascii() or _UNDECODED not in content
        if document.stamp and len(content) <= min(MAX_BYTES, self._room - self._used):
            document.content = content
            self._used += len(content)
        return content
