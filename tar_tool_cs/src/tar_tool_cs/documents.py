"""The workspace's files as cs searches them: UTF-8 with LF, read on first use, and kept."""

from collections.abc import Mapping
from typing import Any

from tar_toolkit import text
from tar_toolkit.syntax import is_notebook, syntax_of
from tar_toolkit.workspace import Stamp, Tree, read_regular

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

    __slots__ = (
        "cells", "code", "content", "is_utf8", "parsed", "path", "problem", "stamp", "syntax"
    )  # fmt: skip

    def __init__(self, path: str, stamp: Stamp | None, only_code: bool = False) -> None:
        self.path = path
        self.stamp = stamp
        self.syntax = syntax_of(path)
        self.code = Document(path, stamp, True) if is_notebook(path) and not only_code else None
        """A notebook's code cells alone. Their syntax is known once they are loaded."""
        self.cells: list[int] | None = None
        """The line at which each cell starts, once it is loaded as a notebook."""
        self.content: bytes | None = None
        self.is_utf8 = True
        """False once its content is known to have characters that could not be decoded."""
        self.problem = ""
        """Why it is never searched."""
        self.parsed: dict[str, list[Any]] | None = None


def sources_among(documents: list[Document]) -> list[Document]:
    """Return what the modes that parse can read of these documents."""
    return [each.code or each for each in documents if each.syntax or each.code]


def _cells_of(document: Document, raw: bytes) -> bytes | None:
    """A notebook's cells, with the lines that `read` shows. A broken one is searched as text."""
    from tar_toolkit.syntax import BrokenNotebook, Notebook

    only_code = document.code is None
    try:
        notebook = Notebook(raw)
    except BrokenNotebook:
        document.problem = "not valid as a notebook" if only_code else ""
        return as_utf8(raw)
    document.cells = [cell.first_line for cell in notebook.cells]
    if only_code:
        document.syntax = notebook.syntax
        document.problem = "" if document.syntax else "with a kernel whose language is unknown"
    return notebook.sources(only_code).encode()


class Documents:
    """Keeps up to `room` bytes of content. Files beyond that are read again for each search."""

    def __init__(self, root: str, room: int) -> None:
        self._root, self._room, self._used = root, room, 0
        self._files: Mapping[str, Stamp] = {}
        self.by_path: dict[str, Document] = {}
        self.all: list[Document] = []
        self.sources: list[Document] = []
        self.notebooks: list[Document] = []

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
        self.sources = sources_among(self.all)
        self.notebooks = [document for document in self.all if document.code]
        kept = [*self.all, *sources_among(self.notebooks)]
        self._used = sum([len(document.content) for document in kept if document.content])
        self._files = tree.files

    def load(self, document: Document, limit: int) -> bytes | str:
        """The content, or why there is none. Only what the bytes decide is remembered."""
        if document.problem:
            return document.problem
        if document.stamp and document.stamp.size > limit:
            return f"over {limit >> 20} MB"
        try:
            raw = read_regular(f"{self._root}/{document.path}", limit)
        except OSError:
            return "unreadable"
        content = _cells_of(document, raw) if is_notebook(document.path) else as_utf8(raw)
        if content is None or document.problem:
            document.problem = document.problem or "binary"
            return document.problem
        document.is_utf8 = content.isascii() or _UNDECODED not in content
        if document.stamp and len(content) <= min(MAX_BYTES, self._room - self._used):
            document.content = content
            self._used += len(content)
        return content
