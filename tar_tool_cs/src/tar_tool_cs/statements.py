"""The few statements of a file in which a pattern can match, so that only they are parsed.

Each word of a pattern is a token of the match. A word that comes before the pattern's first block
is in no statement inside the match, so the innermost statement around it holds the whole match.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tar_toolkit.definitions import Language, nodes_of, parse, whole_word

from . import indentation

_HOLDERS = {"go": ("source_file", "statement_list")}
_SCRIPT_HOLDERS = ("program", "statement_block")
HOLDERS = {"module", "block", *_HOLDERS["go"], *_SCRIPT_HOLDERS}
"""The kinds of node whose children are statements."""


class Piece(NamedTuple):
    """A statement between two lines that make it parse alone as it did in its file."""

    code: str
    line: int
    """In the file, from 0."""
    shift: int
    """How many characters of its first line are left out."""


def comment_marks(language: Language) -> tuple[bytes, ...]:
    return (b"#",) if language == "python" else (b"//", b"/*")


def layout(content: bytes, language: Language) -> list[Any]:
    """Each statement's start, end and parent, or nothing if the file does not parse."""
    if language == "python":
        return indentation.layout(content)
    root = parse(content, language).root_node
    if root.has_error:
        return []
    spans = sorted(
        node.byte_range
        for holder in nodes_of(root, language, _HOLDERS.get(language, _SCRIPT_HOLDERS))
        for node in holder.named_children
    )
    parents: list[int] = []
    for start, _ in spans:
        parent = len(parents) - 1
        while parent >= 0 and spans[parent][1] <= start:
            parent = parents[parent]
        parents.append(parent)
    return [[start for start, _ in spans], [end for _, end in spans], parents]


def pieces(
    content: bytes,
    language: Language,
    statements: list[Any],
    anchors: Sequence[str],
    words: list[bytes],
) -> Iterator[Piece]:
    """The innermost statements around the anchors that have all the words, none inside another."""
    starts, ends, parents = statements

    def innermost(found: re.Match[bytes]) -> int:
        at = bisect_right(starts, offset := found.start()) - 1
        while at >= 0 and ends[at] <= offset:
            at = parents[at]
        return at

    around = set.intersection(
        *({*map(innermost, whole_word(anchor).finditer(content))} for anchor in anchors[:2])
    )
    line = column = counted = covered = 0
    for at in sorted(around - {-1}):
        start, end = starts[at], ends[at]
        if start < covered or content.startswith(comment_marks(language), start):
            continue
        code = content[start:end]
        if all(word in code for word in words):
            _, newline, tail = content[counted:start].rpartition(b"\n")
            lead = tail.decode()
            line += content.count(b"\n", counted, start)
            column = len(lead) if newline else column + len(lead)
            counted, covered = start, end
            indent = lead if lead.isspace() else ""
            before, after = _surroundings(language, bool(indent), parents[at] >= 0)
            whole = f"{before}\n{indent}{code.decode()}\n{after}\n"
            yield Piece(whole, line, column - len(indent))


def _surroundings(language: Language, indented: bool, nested: bool) -> tuple[str, str]:
    if language == "python":
        return "if 1:" if indented else "", ""
    if language == "go":
        return ("func _() {", "}") if nested else ("", "")
    return "{", "}"
