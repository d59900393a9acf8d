"""A question as weighted concepts, each with the terms that may stand for it."""

import math
import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise, repeat
from typing import NamedTuple

from .catalogue import Catalogue
from .words import SAME, STOP, SUGGESTED, split, stem, vocabulary

_WORDS = 40
_RARE = 20
# Words that say little of what is wanted, however rare they are in documentation.
_LIGHT_WORDS = """
    get make use check thing everything another other many much two three five few back out up
    not no if new own just way let take put go comes data value object
"""
_LIGHT = frozenset(map(stem, _LIGHT_WORDS.split()))


class Concept(NamedTuple):
    word: str
    term: str
    terms: dict[str, float]
    """Each with its closeness to the word, from 0 to 1."""
    weight: float
    """Its share of the question."""
    known: bool


class Question:
    def __init__(self, text: str, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        words = split(text)[:_WORDS]
        self.small = STOP.intersection(words)
        self.concepts = self._concepts(words)
        self.words = [concept.word for concept in self.concepts]
        self.pairs = [f" {a.term} {b.term} " for a, b in pairwise(self.concepts)]
        self.closeness: dict[str, float] = {}
        for concept in self.concepts:
            for term, weight in concept.terms.items():
                self.closeness[term] = max(weight, self.closeness.get(term, 0))
        self.terms = frozenset(self.closeness)
        self.cover = cache(self._cover)

    def _cover(self, terms: frozenset[str]) -> float:
        """How much of the question these terms stand for."""
        total = 0.0
        for concept in self.concepts:
            if not terms.isdisjoint(concept.terms):
                total += concept.weight * max(map(concept.terms.get, terms, repeat(0.0)))
        return total

    def _rarity(self, count: float) -> float:
        # The constant keeps a tiny collection's words from all seeming common.
        return math.log((self._catalogue.size + 5000) / (count + _RARE))

    def _concepts(self, words: list[str]) -> list[Concept]:
        related, phrases, count = vocabulary().related, vocabulary().phrases, self._catalogue.count
        options = [dict.fromkeys(self._kin(w), SUGGESTED) | related(stem(w)) for w in words]
        for at, (first, second) in enumerate(pairwise(words)):
            joined = {stem(first + second): 1.0}
            if phrase := phrases.get((stem(first), stem(second))):
                # Two words leave less doubt of what is meant than one.
                meant = related(phrase).items()
                joined = {t: max(w, min(w * 1.4, 0.9)) for t, w in meant} | joined
            elif first in STOP or second in STOP:
                continue
            for each in options[at : at + 2]:
                each.update({t: w for t, w in joined.items() if w > each.get(t, 0)})
        found: dict[str, Concept] = {}
        for word, terms in zip(words, options, strict=True):
            if word not in STOP:
                term = stem(word)
                same = sum(count(t) for t, weight in terms.items() if weight >= SAME)
                weight = self._rarity(same) * (0.4 if term in _LIGHT or word.isdigit() else 1)
                own = self._rarity(count(term))
                # A stand-in that is far commoner than the word says less than the word would.
                terms = {
                    t: w if w >= SAME else w * min(1, self._rarity(times) / own) ** 0.5
                    for t, w in terms.items()
                    if (times := count(t))
                }
                found[term] = Concept(word, term, terms, max(weight, 0.1), same > 0)
        total = sum(concept.weight for concept in found.values())
        return [concept._replace(weight=concept.weight / total) for concept in found.values()]

    def _kin(self, word: str) -> Iterator[str]:
        """Forms that stemming keeps apart, as read and reader, and a rare word's abbreviations."""
        if len(word) > 3 and word not in STOP:
            yield stem(f"{stem(word)}er")
            yield stem(re.sub(r"(?<=...)(er|or|able)s?$", "ed", word))
            if self._catalogue.count(stem(word)) < _RARE:
                yield from (word[:end] for end in range(5, min(len(word) - 2, 12)))
