"""Several indexes as one: what they hold between them, added up when it is first asked for."""

import math
from itertools import chain, repeat

from .index import Index
from .sources import Source

Shelf = list[tuple[Source, Index]]
Postings = list[tuple[int, tuple[bytes, ...]]]


class Catalogue:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.size = sum(len(index.entries) for _, index in shelf)
        self._tables = [index.postings for _, index in shelf]
        self._usage = [index.uses for _, index in shelf]
        self._postings: dict[str, tuple[int, Postings]] = {}
        self._uses: dict[str, float] = {}
        own = [index.uses for source, index in shelf if source.role == "project"]
        self.roles = {
            index: "direct"
            if source.role == "indirect" and any(t in u for t in source.provides[:3] for u in own)
            else source.role
            for source, index in shelf
        }
        """A package that the project's code names counts as a direct dependency."""

    def _look_up(self, term: str) -> tuple[int, Postings]:
        found = enumerate(map(dict.get, self._tables, repeat(term)))
        if not (having := [(at, places) for at, places in found if places]):
            return 0, []  # Not remembered, since there is no end of such terms.
        count = sum(map(len, chain.from_iterable(dict(having).values()))) // 4
        return self._postings.setdefault(term, (count, having))

    def postings(self, term: str) -> Postings:
        """Those of each index that has the term, with its place on the shelf."""
        return (self._postings.get(term) or self._look_up(term))[1]

    def count(self, term: str) -> int:
        return (self._postings.get(term) or self._look_up(term))[0]

    def uses(self, name: str) -> float:
        if name not in self._uses:
            counts = map(dict.get, self._usage, repeat(name))
            self._uses[name] = math.log1p(sum(filter(None, counts)))
        return self._uses[name]
