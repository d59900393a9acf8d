"""The few statements of a file in which a pattern can match, so that only they are parsed.

Each word of a pattern is a token of the match. A word that comes before the pattern's first block
is in no statement inside the match, so the innermost statement around it holds the whole match.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tar_toolkit.syntax import StatementSyntax, Syntax, whole_word


class Piece(NamedTuple):
    """A statement between two lines that make it parse alone as it did in its file."""

    code: str
    line: int
    """In the file, from 0."""
    shift: int
    """How many characters of its first line are left out."""


def layout(content: bytes, syntax: Syntax) -> list[Any]:
    """Each statement's start, end and parent, or nothing if the file does not parse."""
    assert syntax.patterns and syntax.patterns.statements
    rules = syntax.patterns.statements
    if rules.layout:
        return rules.layout(content)
    root = syntax.parse(content).root_node
    if root.has_error:
        return []
    spans = sorted(
        node.byte_range
        for holder in syntax.nodes(root, rules.blocks)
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
    rules: StatementSyntax,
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
        if start < covered or content.startswith(rules.comments, start):
            continue
        code = content[start:end]
        if all(word in code for word in words):
            _, newline, tail = content[counted:start].rpartition(b"\n")
            lead = tail.decode()
            line += content.count(b"\n", counted, start)
            column = len(lead) if newline else column + len(lead)
            counted, covered = start, end
            is_nested = parents[at] >= 0
            indent = lead if is_nested and lead.isspace() else ""
            before, after = rules.nested if is_nested else rules.top_level
            whole = f"{before}\n{indent}{code.decode()}\n{after}\n"
            yield Piece(whole, line, column - len(indent))
