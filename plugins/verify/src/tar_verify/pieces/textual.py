"""Takes apart the change to data, and to source that no pack can parse, line by line."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Literal

from .model import Piece, Splice, Variant, difference

MAX_COMPARED_LINES = 20_000
_MOST_MUTANTS = 3
_INERT_LINE = re.compile(rb"\s*(//|/\*|\*[\s/]|#\s|#$|--\s|<!--|;;|$)")
_IMPORT_LINE = re.compile(rb"\s*(#\s*include|import|using|use|require\w*)\b")
_VERSION_LINE = re.compile(rb"""(?i)\W*(\w*version\W+)?v?\d+\.\d+[\w.+-]*\W*""")
_COMMENT_AFTER = re.compile(rb"""\s+(//|#\s)[^"'\n]*$""")
_NAME = re.compile(rb"[^\W\d]\w{2,}")
_VALUE = re.compile(rb"\d+|[^\W\d]\w*")


def text_pieces(
    path: str, old: bytes | None, new: bytes | None, form: Literal["unparsed", "data"]
) -> Iterator[Piece]:
    """Yield a piece for each run of changed lines, but for comments and a version's number.

    Args:
        old: The file's content at the start, or None if it was absent. Likewise `new`.
    """
    before, after = (old or b"").splitlines(True), (new or b"").splitlines(True)
    is_binary = b"\0" in (old or b"") + (new or b"")
    if new is None or is_binary or max(len(before), len(after)) > MAX_COMPARED_LINES:
        undo = Variant((Splice(path, 0, len(new or b""), old),), 1, "with this change undone")
        yield Piece(path, form, {1: (1,)}, undo, is_deletion=new is None)
        return
    with suppress(ValueError, RecursionError):
        if path.endswith(".json") and old and repr(json.loads(old)) == repr(json.loads(new)):
            return
    starts = [0, *accumulate(map(len, after))]
    is_version_file = "version" in path.rpartition("/")[2].lower()
    for first, last, replaced in _hunks(before, after):
        changed = [at for at in range(first, last) if not _INERT_LINE.match(after[at])]
        lines = [*(after[at] for at in changed), *_meaningful(replaced)]
        if _meaningful(after[first:last]) == _meaningful(replaced):
            continue
        if form == "unparsed" and all(map(_IMPORT_LINE.match, lines)):
            continue
        is_version = replaced and all(map(_VERSION_LINE.fullmatch, lines))
        if is_version and (is_version_file or re.match(rb"(?i)\W*_*version\b", lines[0])):
            continue
        numbers = [at + 1 for at in changed] or [min(first + 1, len(after)) or 1]
        then = b"".join(replaced)
        # New source is emptied and not removed, since a build would miss even a useless file.
        is_removed = old is None and form == "data"
        splice = Splice(path, starts[first], starts[last], None if is_removed else then)
        undo = Variant((splice,), numbers[0], difference(b"".join(after[first:last]), then))
        piece = Piece(path, form, {n: (n,) for n in numbers}, undo, is_deletion=not changed)
        if form == "data":
            found = (_mutant(path, after[at], at + 1, starts[at], then) for at in changed)
            piece.mutants = list(filter(None, found))[:_MOST_MUTANTS]
        yield piece


def join_related(pieces: Sequence[Piece], old: bytes, final: dict[str, bytes]) -> None:
    """Have pieces that share a new name undone together, as a prototype and its function are.

    Args:
        old: All the earlier content of the pieces' files.
    """
    known = set(_NAME.findall(old))
    undos = {piece: piece.undo for piece in pieces if piece.undo}
    names = {
        piece: {
            name
            for splice in undo.splices
            for name in _NAME.findall(final.get(splice.path, b"")[splice.start : splice.end])
            if name not in known and re.search(rb"\b%b\s*\(" % name, final[splice.path])
        }
        for piece, undo in undos.items()
    }
    for piece, undo in undos.items():
        related = (other for other in undos if other is piece or names[other] & names[piece])
        splices = tuple(splice for other in related for splice in undos[other].splices)
        piece.undo = Variant(splices, undo.line, undo.description)


def _hunks(before: list[bytes], after: list[bytes]) -> Iterator[tuple[int, int, list[bytes]]]:
    """Each as the range of its new lines, and the lines that stood there."""
    old, new = ([line.rstrip() for line in one] for one in (before, after))
    matcher = SequenceMatcher(None, old, new)
    for tag, old_first, old_last, first, last in matcher.get_opcodes():
        if tag != "equal":
            yield first, last, before[old_first:old_last]


def _meaningful(lines: Sequence[bytes]) -> list[bytes]:
    return [_COMMENT_AFTER.sub(b"", line.rstrip()) for line in lines if not _INERT_LINE.match(line)]


def _mutant(path: str, line: bytes, number: int, start: int, replaced: bytes) -> Variant | None:
    """The line with its last new number or word changed."""
    earlier = set(_VALUE.findall(replaced))
    values = list(_VALUE.finditer(_COMMENT_AFTER.sub(b"", line.rstrip())[:2000]))
    if not (value := next((v for v in reversed(values) if v[0] not in earlier), None)):
        return None
    is_number = value[0].isdigit() and len(value[0]) < 19
    other = b"%d" % (int(value[0]) + 1) if is_number else value[0] + b"x"
    other = {b"true": b"false", b"false": b"true"}.get(value[0], other)
    splice = Splice(path, start + value.start(), start + value.end(), other)
    changed = line[: value.start()] + other + line[value.end() :]
    return Variant((splice,), number, difference(line, changed))
