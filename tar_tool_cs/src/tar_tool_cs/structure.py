"""Mode `ast`: code that has the shape of a pattern, as ast-grep matches it."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from ast_grep_py import SgNode, SgRoot

from tar_toolkit.syntax import Syntax, whole_word
from tar_toolkit.text import count
from tarloop import CannotCheck, ToolError

from .answers import MAX_LIMIT, Answer, Hit, excerpt, quote, spread
from .patterns import Pattern, pattern_for, words_of
from .ranking import tier
from .scope import Scope
from .statements import Piece, layout, pieces

_HELP = "Write whole code, with $A for one node and $$$ for any number: `$X.get($$$)`."
_BATCH_CHARS = 100_000
_MAX_PIECE = 30_000

Span = tuple[int, int, int]  # The line, the column and the last line, from 0.
Source = tuple[str, bytes]  # The path and the content.


@dataclass
class Matches:
    total: int
    spans: list[Span]
    """At least all that can be shown. Each costs as much to locate as its line is long."""


class _Matcher:
    """Parses the pieces of many files at once, since each parse has a fixed cost."""

    def __init__(self, language: str, pattern: Pattern, found: dict[Source, Matches]):
        self._language, self._pattern, self._found = language, pattern, found
        self._waiting: dict[Source, list[Piece]] = {}
        self._size = 0

    def whole(self, source: Source) -> None:
        root = SgRoot(source[1].decode(), self._language).root()
        if nodes := root.find_all(**self._pattern.rule):
            self._found[source] = Matches(len(nodes), list(map(_span, nodes[:MAX_LIMIT])))

    def add(self, source: Source, parts: list[Piece]) -> None:
        if any(len(piece.code) > _MAX_PIECE for piece in parts):
            self.whole(source)
        elif parts:
            self._waiting[source] = parts
            self._size += sum(len(piece.code) for piece in parts)
        if self._size > _BATCH_CHARS:
            self.flush()

    def flush(self) -> None:
        batch, self._waiting, self._size = self._waiting, {}, 0
        if batch and not self._match(batch):
            for source, parts in batch.items():
                if not self._match({source: parts}):
                    self.whole(source)

    def _match(self, batch: dict[Source, list[Piece]]) -> bool:
        """False, with nothing recorded, if the pieces do not parse by themselves."""
        parts = [(source, piece) for source, each in batch.items() for piece in each]
        root = SgRoot("".join(piece.code for _, piece in parts), self._language).root()
        if root.find(kind="ERROR"):
            return False
        firsts = [0, *accumulate(piece.code.count("\n") for _, piece in parts)]
        for line, column, last in map(_span, root.find_all(**self._pattern.rule)):
            at = bisect_right(firsts, line) - 1
            if firsts[at] < line < firsts[at + 1] - 1:  # Not in the surroundings.
                (source, piece), first = parts[at], firsts[at] + 1
                moved, shift = piece.line - first, piece.shift if line == first else 0
                matches = self._found.setdefault(source, Matches(0, []))
                matches.total += 1
                matches.spans.append((line + moved, column + shift, last + moved))
        return True


def _span(node: SgNode) -> Span:
    span = node.range()
    start = span.start
    return start.line, start.column, span.end.line


def search(scope: Scope, query: str) -> Answer:
    query = query.strip()
    found = _run(scope, query)
    if found:
        total, ranked = sum(each.total for each in found.values()), sorted(found, key=_order)
        verdict = f"{quote(query)}: {count(total, 'match')} in {count(len(found), 'file')}."
        hits = spread(_hits(*source, found[source].spans) for source in ranked)
        return Answer(verdict, total, len(found), hits)
    syntaxes = {each.syntax for each in scope.documents if each.syntax}
    if syntaxes and not any(syntax.patterns for syntax in syntaxes):
        names = " or ".join(sorted(syntax.name for syntax in syntaxes))
        raise CannotCheck(f"There are no patterns for {names}. Use mode regex.")
    patterns = (pattern_for(query, syntax) for syntax in syntaxes)
    if syntaxes and not any(pattern and pattern.parses for pattern in patterns):
        tried = " or ".join(sorted(syntax.name for syntax in syntaxes if syntax.patterns))
        raise ToolError(f"{quote(query)} is not one expression or statement of {tried}. {_HELP}")
    advice = "Try the other kind of quotes" if {'"', "'"} & set(query) else "Try a smaller pattern"
    return Answer(f"No code matches {quote(query)}.", advice=f"{advice}. {_HELP}")


def _run(scope: Scope, query: str) -> dict[Source, Matches]:
    found: dict[Source, Matches] = {}
    matchers: dict[Syntax, _Matcher] = {}
    words = words_of(query)
    needles = [word.encode() for word in words]
    for document, content in scope.containing(needles[0] if needles else b""):
        syntax, source = document.syntax, (document.path, content)
        if not syntax or not all(whole_word(word).search(content) for word in words):
            continue
        if not syntax.patterns:
            scope.leave_out(document, f"in {syntax.name}, which has no patterns")
            continue
        if not (pattern := pattern_for(query, syntax)):
            scope.leave_out(document, f"where the pattern is not {syntax.name}")
            continue
        if not scope.can_parse(document, content):
            continue
        matcher = matchers.setdefault(syntax, _Matcher(syntax.name, pattern, found))
        rules, statements = syntax.patterns.statements, []
        if rules and pattern.anchors:
            stored = not rules.layout  # A pack's own layout is as quick to find as to store.
            statements = scope.parsed(document, content, "layout", layout, stored)
        if rules and statements:
            matcher.add(source, list(pieces(content, rules, statements, pattern.anchors, needles)))
        else:
            matcher.whole(source)
    for matcher in matchers.values():
        matcher.flush()
    return found


def _order(source: Source) -> tuple[int, str]:
    return tier(source[0]), source[0]


def _hits(path: str, content: bytes, spans: list[Span]) -> Iterator[Hit]:
    lines = content.decode().split("\n")
    for line, column, last in spans:
        text, note = excerpt(lines[line], column + 1), f"to line {last + 1}" if last > line else ""
        yield Hit(path, line + 1, column + 1, text, {"end_line": last + 1}, note)
