"""Several indexes as one: what they hold between them, added up when it is first asked for."""

import math
from array import array
from bisect import bisect
from itertools import accumulate, chain, repeat

from tar_toolkit.docs import DocSource

from .index import Index, positions

Shelf = list[tuple[DocSource, Index]]


class Catalogue:
    """Its entries are numbered through all the indexes, in the order of the shelf."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        *self.starts, self.size = accumulate((len(index.entries) for _, index in shelf), initial=0)
        self.standing = b"".join(index.standing for _, index in shelf)
        self._tables = [index.postings for _, index in shelf]
        self._usage = [index.uses for _, index in shelf]
        self._terms: dict[str, tuple[int, dict[int, tuple[bytes, ...]]]] = {}
        self._postings: dict[tuple[str, int], array[int]] = {}
        self._uses: dict[str, float] = {}
        own = [index.uses for source, index in shelf if source.role == "project"]
        self.roles = {
            index: "direct"
            if source.role == "indirect" and any(t in u for t in source.provides[:3] for u in own)
            else source.role
            for source, index in shelf
        }
        """A package that the project's code names counts as a direct dependency."""

    def locate(self, number: int) -> tuple[DocSource, Index, int]:
        at = bisect(self.starts, number) - 1
        return *self.shelf[at], number - self.starts[at]

    def count(self, term: str) -> int:
        """How many entries have it."""
        if term not in self._terms:
            found = zip(self.starts, map(dict.get, self._tables, repeat(term)), strict=True)
            if not (having := {start: places for start, places in found if places}):
                return 0  # Not remembered, since there is no end of such terms.
            self._terms[term] = sum(map(len, chain.from_iterable(having.values()))) // 4, having
        return self._terms[term][0]

    def postings(self, term: str, place: int) -> array[int]:
        """The entries in which a term that has been counted stands in this place at best."""
        if (term, place) not in self._postings:
            having = self._terms[term][1].items()
            self._postings[term, place] = array(
                "I",
                [start + at for start, by in having if by[place] for at in positions(by[place])],
            )
        return self._postings[term, place]

    def called(self, name: str) -> list[int]:
        """The entries whose name ends with this part."""
        return [
            start + at
            for start, (_, index) in zip(self.starts, self.shelf, strict=True)
            if name in index.names
            for at in positions(index.names[name])
        ]

    def uses(self, name: str) -> float:
        if name not in self._uses:
            counts = map(dict.get, self._usage, repeat(name))
            self._uses[name] = math.log1p(sum(filter(None, counts)))
        return self._uses[name]
