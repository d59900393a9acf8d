"""A Jupyter notebook as the text of its cells, and that text back in the notebook.

In the text, each cell follows a heading on a line of its own, such as `[cell 2: code, 1 output]`.
"""

import json
import re
from bisect import bisect_right
from hashlib import sha256
from typing import Any, NamedTuple

from tarloop import ToolError

from ..text import Document, count
from .json_spans import Span, array_like, children, line_break_before, member
from .record import Syntax, SyntaxProblem
from .registry import installed_syntaxes

_KINDS = ("code", "markdown", "raw")
_HEADING = r"(?:new cell|cell \d+): [\w ,]+"
_EMPTY = b'{\n "cells": [],\n "metadata": {},\n "nbformat": 4,\n "nbformat_minor": 5\n}\n'
_FIRST_WITH_IDS = 5
"""The minor version of nbformat 4 from which each cell must have an id."""


class BrokenNotebook(ToolError):
    """The bytes are not a notebook. `problem` says where and why."""

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.problem = SyntaxProblem(line, column, message)


class Cell(NamedTuple):
    """One cell of a notebook."""

    number: int
    """From 1, counting cells of every kind."""
    kind: str
    source: str
    outputs: list[Any]
    """As the file has them."""
    heading: str
    first_line: int
    """That of its heading, in the notebook's `text`."""
    last_line: int


class Notebook:
    """A notebook in nbformat 4, made from a file's bytes. With none, it has no cells.

    Raises:
        BrokenNotebook: The bytes are anything else.
    """

    def __init__(self, data: bytes = _EMPTY) -> None:
        self._file, self._json = _parsed(data)
        found = [_fields(number, cell) for number, cell in enumerate(self._json["cells"], 1)]
        # So that no cell's own text reads as a heading, headings get more brackets than it has.
        alike = (re.findall(rf"(?<!\[)(\[+){_HEADING}\]", source) for _, source, _ in found)
        self._brackets = 1 + max((len(each) for one in alike for each in one), default=0)
        self.headings = re.compile(rf"\[{{{self._brackets}}}{_HEADING}\]{{{self._brackets}}}")
        """Finds the headings in `text`."""
        self.cells: list[Cell] = []
        line = 1
        for number, (kind, source, outputs) in enumerate(found, 1):
            note = f", {count(len(outputs), 'output')}" if outputs else ""
            heading, last = self._bracketed(f"cell {number}: {kind}{note}"), line + 1
            last += source.count("\n")
            self.cells.append(Cell(number, kind, source, outputs, heading, line, last))
            line = last + 1
        self.text = "".join(f"{cell.heading}\n{cell.source}\n" for cell in self.cells)
        """Every cell's heading and source."""

    @property
    def new_heading(self) -> str:
        """The heading that adds a code cell."""
        return self._bracketed("new cell: code")

    @property
    def syntax(self) -> Syntax | None:
        """That of the kernel's language, if the notebook names one that a pack reads."""
        metadata = self._json.get("metadata")
        for table, key in (("language_info", "name"), ("kernelspec", "language")):
            if isinstance(metadata, dict) and isinstance(metadata.get(table), dict):
                name = str(metadata[table].get(key)).lower()
                if found := [each for each in installed_syntaxes() if each.name == name]:
                    return found[0]
        return None

    def sources(self, only_code: bool = False) -> str:
        """Return `text` with LF endings, and empty lines for headings and for what is left out."""
        return "".join(
            f"\n{cell.source}\n".replace("\r\n", "\n")
            if cell.kind == "code" or not only_code
            else "\n" * (cell.last_line - cell.first_line + 1)
            for cell in self.cells
        )

    def cell_at(self, line: int) -> Cell:
        """Return the cell that holds a line of `text`."""
        return self.cells[bisect_right(self.cells, line, key=lambda cell: cell.first_line) - 1]

    def with_text(self, text: str) -> bytes:
        """Return the file's bytes with the cells of `text`. What did not change keeps its bytes.

        A cell goes where its heading goes, with its outputs and metadata.

        Raises:
            ToolError: A heading is unknown or repeated, or text stands before the first.
        """
        lead, *bodies = self.headings.split(text)
        if lead.strip():
            raise ToolError(f"A notebook starts with a cell's heading, such as {self.new_heading}.")
        raw = self._file.text
        array = member(raw, raw.index("{"), "cells")
        step = line_break_before(raw, array.start).lstrip("\r\n")
        spans = zip(self.cells, children(raw, array.start), strict=True)
        unused = {cell.heading: (cell, span) for cell, span in spans}
        new_kinds = {self._bracketed(f"new cell: {kind}"): kind for kind in _KINDS}
        items: list[str] = []
        for heading, body in zip(self.headings.findall(text), bodies, strict=True):
            source = re.sub(r"\A\r?\n|\r?\n\Z", "", body)
            if heading in unused:
                cell, span = unused.pop(heading)
                is_same = cell.source == source or body == f"\n{cell.source}\n"
                items.append(
                    raw[span.start : span.end] if is_same else self._changed(span, source, step)
                )
            elif heading in new_kinds:
                items.append(self._added(new_kinds[heading], source, len(items), array, step))
            else:
                raise ToolError(
                    f"{heading[:80]} is repeated, or is no cell's heading. Keep headings as read "
                    f"shows them, and start a new cell with {self.new_heading} (or markdown)."
                )
        cells = array_like(raw, array, items, step)
        return self._file.encode(raw[: array.start] + cells + raw[array.end :])

    def _bracketed(self, words: str) -> str:
        return "[" * self._brackets + words + "]" * self._brackets

    def _changed(self, cell: Span, source: str, step: str) -> str:
        """A cell's JSON with another source. Lines that stay keep their escapes."""
        raw = self._file.text
        old = member(raw, cell.start, "source")
        if isinstance(old.value, str):
            new = json.dumps(source, ensure_ascii=False)
        else:
            spelt = {line.value: raw[line.start : line.end] for line in children(raw, old.start)}
            lines = [
                spelt.get(line) or json.dumps(line, ensure_ascii=False)
                for line in source.splitlines(keepends=True)
            ]
            new = array_like(raw, old, lines, step)
        return raw[cell.start : old.start] + new + raw[old.end : cell.end]

    def _added(self, kind: str, source: str, position: int, array: Span, step: str) -> str:
        """A new cell's JSON. Its id is not random, so that a preview shows what is written."""
        raw, minor = self._file.text, self._json.get("nbformat_minor")
        cell = {"cell_type": kind, "metadata": {}, "source": source.splitlines(keepends=True)}
        more: dict[str, Any] = {"execution_count": None, "outputs": []} if kind == "code" else {}
        if isinstance(minor, int) and minor >= _FIRST_WITH_IDS:
            more["id"] = sha256(self._file.encode(f"{position} {raw}")).hexdigest()[:8]
        written = json.dumps(cell | more, ensure_ascii=False, indent=step or None, sort_keys=True)
        return written.replace("\n", line_break_before(raw, array.start) + step)


def _parsed(data: bytes) -> tuple[Document, dict[str, Any]]:
    try:
        file = Document.of(data, "It")
        found = json.loads(file.text)
    except json.JSONDecodeError as error:
        raise BrokenNotebook(f"not JSON: {error.msg}", error.lineno, error.colno) from None
    except ToolError, ValueError, RecursionError:
        raise BrokenNotebook("not JSON that can be read") from None
    if file.stray_bytes:
        raise BrokenNotebook("not saved as UTF-8")
    if not isinstance(found, dict) or not isinstance(found.get("cells"), list):
        raise BrokenNotebook("no list of `cells`, as nbformat 4 has")
    return file, found


def _fields(number: int, cell: Any) -> tuple[str, str, list[Any]]:
    """A cell's kind, source and outputs."""
    try:
        kind, source, outputs = cell["cell_type"], "".join(cell["source"]), cell.get("outputs")
        is_text = isinstance(cell["source"], str | list) and b"\0" not in source.encode()
        if is_text and re.fullmatch(r"\w+", kind):
            return kind, source, outputs if isinstance(outputs, list) else []
    except LookupError, TypeError, ValueError:
        pass
    raise BrokenNotebook(f"cell {number} lacks a `cell_type`, or a `source` that is text")
