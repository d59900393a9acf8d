"""Takes the changed files apart into the pieces that need evidence from the tests."""

import re
import stat
from collections.abc import Iterator, Sequence, Set
from difflib import SequenceMatcher
from functools import cached_property

from tar_toolkit.languages import language_of
from tar_toolkit.snapshots import Snapshot, mode_of
from tar_toolkit.syntax import syntax_of
from tar_toolkit.text import decode

from ..judging import names
from ..judging.change import Change
from ..judging.packs import Packs
from ..judging.usage import Usage, stem_of
from .model import Piece, Splice, Variant
from .parsed import ParsedChange
from .revisions import Revision
from .textual import join_related, text_pieces
from .trees import parse

_COMMENT = re.compile(r"(#|//).*|/\*.*?\*/")


class Splitter:
    """Its methods block."""

    def __init__(self, change: Change, packs: Packs) -> None:
        self._change, self._packs = change, packs
        self.final: dict[str, bytes] = {}
        """The final content of the files that it has split, for `Variant.applied`."""
        self.excluded: set[str] = set()
        """The files with changed lines that the project's coverage settings leave out."""

    def pieces_of(self, paths: Sequence[str]) -> list[Piece]:
        """Return the pieces of the change to these files, in their order."""
        change, revisions, pieces = self._change, list[Revision](), list[Piece]()
        for path in paths:
            old, new = self._content(change.start, path), self._content(change.now, path)
            syntax = syntax_of(path)
            if syntax and syntax.semantics and path.endswith(syntax.semantics.declaration_files):
                continue
            self.final[path] = new or b""
            if (before := parse(path, old or b"")) and (after := parse(path, new or b"")):
                reexports = stem_of(path) in self._packs.of(path).package_files
                revisions.append(Revision(before, after, reexports))
            elif old is None and new is None:
                pieces.append(Piece(path, "data", {1: (1,)}))  # It is too large to have been kept.
            elif new is not None or self._is_mentioned(path.rpartition("/")[2]):
                is_code = names.is_code(path, change.new(path) or change.old(path))
                pieces += text_pieces(path, old, new, "unparsed" if is_code else "data")
        unparsed = [piece for piece in pieces if piece.form == "unparsed"]
        earlier = (self._content(change.start, path) or b"" for path in {p.path for p in unparsed})
        join_related(unparsed, b"\n".join(earlier), self.final)
        parsed = ParsedChange(self._with_moved_files(revisions), self._is_mentioned)
        pieces += self._of_present_files(list(parsed.pieces()))
        order = {path: at for at, path in enumerate(paths)}
        return sorted(self._not_excluded(pieces), key=lambda one: (order[one.path], one.line))

    def _content(self, snapshot: Snapshot, path: str) -> bytes | None:
        content = snapshot.files.get(path)
        return self._change.snapshots.find(content) if content else None

    def _with_moved_files(self, revisions: list[Revision]) -> list[Revision]:
        """A new file that has most of a deleted one's statements is compared with that."""
        change = self._change
        deleted = [one for one in revisions if one.new.path not in change.now.files]
        found = [one for one in revisions if one not in deleted]
        for gone in deleted:
            keys = {node.key for node in gone.old.root.children}
            shares = [
                (len(keys.intersection(node.key for node in one.new.root.children)), at)
                for at, one in enumerate(found)
                if one.old.path not in change.start.files and one.new.syntax is gone.old.syntax
            ]
            share, at = max(shares, default=(0, 0))
            if share * 2 > len(keys):
                found[at] = Revision(gone.old, found[at].new, found[at].reexports)
            else:
                found.append(gone)
        return found

    def _of_present_files(self, pieces: list[Piece]) -> Iterator[Piece]:
        """A deleted file is one piece, unless nothing refers to it."""
        change = self._change
        yield from (piece for piece in pieces if piece.path in change.now.files)
        for path in dict.fromkeys(p.path for p in pieces if p.path not in change.now.files):
            is_imported_by_folder = "*" in self._packs.of(path).package_files
            if is_imported_by_folder or next(self._usage.importers(path), None):
                splice = Splice(path, 0, 0, self._content(change.start, path))
                undo = Variant((splice,), 1, "with the file put back")
                yield Piece(path, "unparsed", {1: (1,)}, undo, is_deletion=True)

    @cached_property
    def _usage(self) -> Usage:
        return Usage(self._packs, self._packs.after)

    def _is_mentioned(self, word: str) -> bool:
        whole, texts = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)"), self._packs.after
        return any(word in texts[p] and whole.search(texts[p]) for p in self._usage.sources)

    def _not_excluded(self, pieces: list[Piece]) -> Iterator[Piece]:
        excluded = {path: self._excluded_lines(path) for path in {piece.path for piece in pieces}}
        for piece in pieces:
            if not (out := excluded[piece.path]).isdisjoint(piece.lines):
                self.excluded.add(piece.path)
                piece.lines = {line: a for line, a in piece.lines.items() if line not in out}
                piece.parts = [part for part in piece.parts if part.line not in out]
                piece.mutants = [mutant for mutant in piece.mutants if mutant.line not in out]
            if piece.lines:
                yield piece

    def _excluded_lines(self, path: str) -> Set[int]:
        """By the settings and the comments of the start. A new comment excludes nothing."""
        content, conventions = self._change.now.files.get(path), self._packs.of(path)
        if not (content and language_of(path)) or stat.S_ISLNK(mode_of(content)):
            return frozenset()
        if not conventions.excluded_from_coverage(path, text := decode(self.final[path])):
            return frozenset()
        before, after = self._change.old(path).split("\n"), text.replace("\r\n", "\n").split("\n")
        for tag, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
            replaced = "\n".join(before[start:end])
            for at in range(first, last) if tag != "equal" else ():
                after[at] = _without_new_comments(after[at], replaced)
        return conventions.excluded_from_coverage(path, "\n".join(after))


def _without_new_comments(line: str, replaced: str) -> str:
    """Only their words go, since what looks like a comment may be code."""
    return _COMMENT.sub(
        lambda found: found[0] if found[0] in replaced else re.sub("[a-zA-Z]", "x", found[0]), line
    )
