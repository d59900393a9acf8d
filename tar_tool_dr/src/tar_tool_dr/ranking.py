"""Finds the entries that a question is about, and puts the likeliest first.

The postings give a few candidates. Each is then described by the features below, whose weights in
weights.json are fitted by benchmarks/dr_fit.py.
"""

import heapq
import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import chain, pairwise, repeat
from operator import mul
from pathlib import Path
from typing import NamedTuple

from .entries import Entry
from .index import BODY, Index, Terms, positions
from .sources import Source
from .words import STOP, split, stem, vocabulary

CANDIDATES = 50
_PLACES = (1.0, 0.75, 0.6, 0.4)
_COMMON = 0.015  # A term in more of the entries than this finds none by its body text alone.
# Words that say little of what is wanted, however rare they are in documentation.
_LIGHT_WORDS = """
    get make use check thing everything another other many much two three five few back out up
    not no if new own just way let take put go comes data value object
"""
_LIGHT = frozenset(map(stem, _LIGHT_WORDS.split()))


class Concept(NamedTuple):
    """A word of the question, with the terms that may stand for it, the closest first."""

    word: str
    term: str
    terms: dict[str, float]
    weight: float
    """Its share of the question."""
    known: bool


@dataclass
class Candidate:
    source: Source
    index: Index
    at: int
    features: dict[str, float]
    score: float = 0


@cache
def weights() -> dict[str, dict[str, float]]:
    return dict(json.loads(Path(__file__).with_name("weights.json").read_text("utf-8")))


def weigh(features: Mapping[str, float], model: str) -> float:
    table = weights()[model]
    return float(sum(map(mul, map(table.get, features, repeat(0)), features.values())))


class Search:
    """One question, asked of some indexes.

    Args:
        named: The sources that the question names.
        keep: Which entries may answer, if not all.
        usage: What earlier searches of this shelf found `uses` to be.
    """

    def __init__(
        self,
        question: str,
        shelf: list[tuple[Source, Index]],
        named: Collection[Source] = (),
        keep: Callable[[Entry], bool] | None = None,
        usage: dict[str, float] | None = None,
    ) -> None:
        self.shelf, self.named, self.keep = shelf, named, keep
        self.size = sum(len(index.entries) for _, index in shelf)
        self._tables = [index.postings for _, index in shelf]
        self._usage = [index.uses for _, index in shelf]
        self._postings: dict[str, list[tuple[int, tuple[bytes, ...]]]] = {}
        self._counts: dict[str, int] = {}
        self._uses = {} if usage is None else usage
        self.concepts = self._concepts(split(question)[:40])
        self.words = [concept.word for concept in self.concepts]
        self.pairs = [f" {a.term} {b.term} " for a, b in pairwise(self.concepts)]
        self.terms = {term for concept in self.concepts for term in concept.terms}
        self.own = [index for source, index in shelf if source.role == "project"]

    def postings(self, term: str) -> list[tuple[int, tuple[bytes, ...]]]:
        """Those of each index that has the term, with its place on the shelf."""
        if term not in self._postings:
            found = enumerate(map(dict.get, self._tables, repeat(term)))
            self._postings[term] = having = [(at, places) for at, places in found if places]
            self._counts[term] = sum(map(len, chain.from_iterable(dict(having).values()))) // 4
        return self._postings[term]

    def count(self, term: str) -> int:
        if term not in self._counts:
            self.postings(term)
        return self._counts[term]

    def uses(self, name: str) -> float:
        if name not in self._uses:
            counts = map(dict.get, self._usage, repeat(name))
            self._uses[name] = math.log1p(sum(filter(None, counts)))
        return self._uses[name]

    def _rarity(self, count: float) -> float:
        # The constant keeps a tiny collection's words from all seeming common.
        return math.log((self.size + 5000) / (count + 20))

    def _concepts(self, words: list[str]) -> list[Concept]:
        related, phrases = vocabulary().related, vocabulary().phrases
        options = [related(stem(word)) for word in words]
        for at, (first, second) in enumerate(pairwise(words)):
            joined = {stem(first + second): 1.0}
            if phrase := phrases.get((stem(first), stem(second))):
                joined |= related(phrase)
            elif first in STOP or second in STOP:
                continue
            for each in options[at : at + 2]:
                each.update({t: w for t, w in joined.items() if w > each.get(t, 0)})
        found: dict[str, Concept] = {}
        for word, terms in zip(words, options, strict=True):
            if word not in STOP:
                term = stem(word)
                same = sum(self.count(t) for t, weight in terms.items() if weight > 0.9)
                weight = self._rarity(same) * (0.4 if term in _LIGHT or word.isdigit() else 1)
                own = self._rarity(self.count(term))
                # A stand-in that is far commoner than the word says less than the word would.
                terms = {
                    t: w if w > 0.9 else w * min(1, self._rarity(self.count(t)) / own) ** 0.5
                    for t, w in terms.items()
                    if self.count(t)
                }
                ordered = dict(sorted(terms.items(), key=lambda item: -item[1]))
                found[term] = Concept(word, term, ordered, max(weight, 0.1), same > 0)
        total = sum(concept.weight for concept in found.values())
        return [concept._replace(weight=concept.weight / total) for concept in found.values()]

    def ranked(self) -> list[Candidate]:
        found = [
            Candidate(source, index, at, self.features(source, index, index.terms_of(at)))
            for source, index, at in self._candidates()
        ]
        for candidate in found:
            candidate.score = weigh(candidate.features, "ranking")
        return sorted(found, key=lambda candidate: -candidate.score)

    def _gains(self, concept: Concept) -> dict[int, dict[int, float]]:
        """For each index, what each entry gains by its best match with one word of the question."""
        steps = [
            (concept.weight * weight * worth, term, place)
            for term, weight in concept.terms.items()
            for place, worth in enumerate(_PLACES)
            if place != BODY or (weight > 0.9 and self.count(term) < 200 + _COMMON * self.size)
        ]
        gains: dict[int, dict[int, float]] = defaultdict(dict)
        for gain, term, place in sorted(steps):
            for number, places in self.postings(term):
                if places[place]:
                    gains[number].update(zip(positions(places[place]), repeat(gain)))
        return gains

    def _candidates(self) -> list[tuple[Source, Index, int]]:
        gains = list(map(self._gains, self.concepts))
        best: list[tuple[float, int, int]] = []
        for number, (source, index) in enumerate(self.shelf):
            scores: dict[int, float] = {}
            for more in filter(None, (each.get(number) for each in gains)):
                for at in more.keys() & scores.keys():
                    more[at] += scores[at]
                scores.update(more)
            for word in filter(index.names.__contains__, self.words):
                for at in scores.keys() & positions(index.names[word]):
                    scores[at] += 0.1
            if self.keep:
                scores = {at: score for at, score in scores.items() if self.keep(index.entry(at))}
            bonus, standing = 0.2 * (source in self.named), index.standing
            floor = best[-1][0] - bonus if len(best) == CANDIDATES else 0
            if totals := [
                (total + bonus, number, at)
                for at, score in scores.items()
                if (total := score + standing[at] * 0.003) > floor
            ]:
                best = heapq.nlargest(CANDIDATES, best + totals)
        return [(*self.shelf[number], at) for _, number, at in best]

    def features(self, source: Source, index: Index, entry: Terms) -> dict[str, float]:
        found = self._matching(entry)
        found |= self.standing(source, index, entry)
        found["used_and_asked"] = found.get("used", 0) * found["in_head"]
        found["named"] = source in self.named
        return found

    def _matching(self, entry: Terms) -> dict[str, float]:
        name, owner, first = entry.name.split(), entry.owner.split(), entry.summary.split()
        body = entry.body.split()
        in_name = self.terms.intersection(name + entry.glued.split())
        in_owner, in_first = self.terms.intersection(owner), self.terms.intersection(first)
        in_any = self.terms.intersection(body) | in_name | in_owner
        in_context = self.terms.intersection(entry.context.split())
        around = missed = 0.0
        anywhere = literal = title = head = named = owned = summed = often = lead = 0.0
        closeness: dict[str, float] = {}
        for at, concept in enumerate(self.concepts):
            a = n = o = s = 0.0
            for term in in_any.intersection(concept.terms):
                weight = concept.terms[term]
                if weight > closeness.get(term, 0):
                    closeness[term] = weight
                a = weight if weight > a else a
                n = weight if weight > n and term in in_name else n
                o = weight if weight > o and term in in_owner else o
                s = weight if weight > s and term in in_first else s
            share = concept.weight
            anywhere += share * a
            around += share * max([a, *map(concept.terms.get, in_context, repeat(0.0))])
            missed = max(missed, share * (1 - a))
            literal += share * (a > 0.9)
            title += share * max(n, o)
            head += share * max(n, o, s)
            named += share * n
            owned += share * o
            summed += share * s
            if a > 0.9:
                times = body.count(concept.term)
                often += share * times / (times + 0.6 + len(body) / 60)
            if not at:
                lead = max(n, concept.terms.get(first[0], 0) if first else 0)
        precise = sum([closeness.get(term, 0) for term in name]) / (len(name) or 1)
        if stem("".join(name)) in in_name:
            precise = 1
        pairs, text = len(self.pairs) or 1, f" {entry.body} "
        opening = f" {entry.name} . {entry.summary} "
        return {
            "anywhere": anywhere,
            "literal": literal,
            "with_context": around,
            "worst_miss": missed,
            "in_head": head,
            "in_title": title,
            "in_name": named,
            "in_owner": owned,
            "in_summary": summed,
            "often": often,
            "verb": lead,
            "name_asked": precise,
            "name_unasked": min(3, sum([term not in closeness for term in name])) / 3,
            "summary_asked": sum([closeness.get(term, 0) for term in first]) / (len(first) + 2),
            "owner_unasked": min(4, len(owner) - len(in_owner)) / 4,
            "pairs_in_head": sum([pair in opening for pair in self.pairs]) / pairs,
            "pairs_in_body": sum([pair in text for pair in self.pairs]) / pairs,
        }

    def standing(self, source: Source, index: Index, entry: Terms) -> dict[str, float]:
        """The features that do not depend on the question."""
        if entry.kind == "section":
            return {"section": 1, "rank": entry.rank}
        owner, _, last = entry.key.rpartition(".")
        imported = source.role == "indirect" and any(
            top in own.uses for top in source.provides[:3] for own in self.own
        )
        return {
            "used": self.uses(entry.key) / 5,
            "used_as_attribute": self.uses(f".{last}") / 5,
            "used_at_home": math.log1p(index.uses.get(last, 0)) / math.log(len(index.files) + 20),
            "owner_used": self.uses(owner) / 5 if owner else 1,
            "documented": bool(entry.summary),
            "length": math.log1p(entry.length) / 7,
            "depth": min(entry.depth, 4) / 2,
            "rank": entry.rank,
            "deprecated": entry.deprecated,
            entry.kind: 1,
            "direct" if imported else source.role: 1,
        }


def evidence(search: Search, ranked: list[Candidate]) -> dict[str, float]:
    """What the confidence in the first answer is worked out from."""
    first = ranked[0]
    share = 1 / sum(math.exp(each.score - first.score) for each in ranked)
    return {
        "constant": 1,
        "share": share,
        "in_head": first.features["in_head"],
        "anywhere": first.features["anywhere"],
        "unknown": sum(concept.weight for concept in search.concepts if not concept.known),
    }


def confidence(found: Mapping[str, float]) -> float:
    return 1 / (1 + math.exp(-weigh(found, "confidence")))
