"""Finds the entries that a question is about, and puts the likeliest first.

The postings give a few candidates. Each is then described by the features below, whose weights in
weights.json are fitted by benchmarks/dr_fit.py. An embedding model, if the user has set one, adds a
feature to the same candidates, so it needs no index.
"""

import json
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import islice, repeat
from operator import mul
from pathlib import Path

from tar_toolkit.docs import DocEntry, DocSource, leaf

from .catalogue import Catalogue
from .embedding import Model
from .index import BODY, Index, Terms
from .question import Concept, Question
from .summaries import summary
from .words import SAME, STOP, split

CANDIDATES = 150
_PLACES = (1.0, 0.75, 0.6, 0.4)
_COMMON = 0.015  # A term in more of the entries than this finds none by its body text alone.
_WEAK = 0.3  # Where many entries match, those below this share of the best are passed over.


@dataclass
class Candidate:
    source: DocSource
    index: Index
    at: int
    features: dict[str, float]
    score: float = 0


@cache
def weights() -> dict[str, dict[str, float]]:
    return dict(json.loads(Path(__file__).with_name("weights.json").read_text("utf-8")))


def weigh(features: Mapping[str, float], model: str) -> float:
    table = weights()[model]
    return float(
        sum(map(mul, map(table.get, features, repeat(0)), features.values(), strict=False))
    )


class Search:
    """One question, asked of some indexes.

    Args:
        named: The sources that the question names.
        keep: Which entries may answer, if not all.
    """

    def __init__(
        self,
        text: str,
        catalogue: Catalogue,
        named: Collection[DocSource] = (),
        keep: Callable[[DocEntry], bool] | None = None,
    ) -> None:
        self.catalogue, self.named, self.keep = catalogue, named, keep
        self.question = Question(text, catalogue)

    def ranked(self) -> list[Candidate]:
        found = []
        for source, index, at in self._candidates():
            entry = index.terms_of(at)
            features = self._matching(entry) | standing(self.catalogue, index, entry)
            features["used_and_asked"] = features.get("used", 0) * features["in_head"]
            features["named"] = source in self.named
            found.append(Candidate(source, index, at, features, weigh(features, "ranking")))
        return sorted(found, key=lambda candidate: -candidate.score)

    def _gains(self, concept: Concept) -> dict[int, float]:
        """What each entry gains by its best match with one word of the question."""
        catalogue = self.catalogue
        common = 200 + _COMMON * catalogue.size
        steps = [
            (concept.weight * weight * worth, term, place)
            for term, weight in concept.terms.items()
            for place, worth in enumerate(_PLACES)
            if place != BODY or (weight >= SAME and catalogue.count(term) < common)
        ]
        gains: dict[int, float] = {}
        for gain, term, place in sorted(steps):
            gains.update(zip(catalogue.postings(term, place), repeat(gain)))
        return gains

    def _candidates(self) -> list[tuple[DocSource, Index, int]]:
        catalogue, prior = self.catalogue, self.catalogue.standing
        scores: dict[int, float] = {}
        for more in map(self._gains, self.question.concepts):
            scores, more = (more, scores) if len(more) > len(scores) else (scores, more)
            for number in more.keys() & scores.keys():
                more[number] += scores[number]
            scores.update(more)
        for word in self.question.words:
            for number in scores.keys() & catalogue.called(word):
                scores[number] += 0.1
        for start, (source, index) in zip(catalogue.starts, catalogue.shelf, strict=True):
            if source in self.named:
                for number in scores.keys() & range(start, start + len(index.entries)):
                    scores[number] += 0.2
        many = len(scores) > 10 * CANDIDATES and not self.keep
        weak = _WEAK * max(scores.values()) if many else 0
        totals = {n: score + prior[n] * 0.003 for n, score in scores.items() if score > weak}
        found = map(catalogue.locate, sorted(totals, key=totals.__getitem__, reverse=True))
        kept = (each for each in found if not self.keep or self.keep(each[1].entry(each[2])))
        return list(islice(kept, CANDIDATES))

    def _matching(self, entry: Terms) -> dict[str, float]:
        question = self.question
        asked, cover, closeness = question.terms.intersection, question.cover, question.closeness
        name, owner, first = entry.name.split(), entry.owner.split(), entry.summary.split()
        in_owner = asked(owner)
        in_title = in_owner | asked(name + entry.glued.split())
        anywhere = in_title | asked(entry.body.split())
        text, small = f" {entry.body} ", _small_words(entry.key)
        return {
            "anywhere": cover(anywhere),
            "with_context": cover(anywhere | asked(entry.context.split())),
            "in_head": cover(in_title | asked(first)),
            "in_title": cover(in_title),
            "name_unasked": min(3, len(name) - sum(map(closeness.__contains__, name))) / 3,
            "small_asked": not small.isdisjoint(question.small),
            "small_unasked": not small <= question.small,
            "summary_asked": sum(map(closeness.get, first, repeat(0.0))) / (len(first) + 2),
            "owner_unasked": min(4, len(owner) - len(in_owner)) / 4,
            "pairs_in_body": sum(map(text.__contains__, question.pairs))
            / (len(question.pairs) or 1),
        }


def by_meaning(question: str, ranked: list[Candidate], model: Model) -> list[Candidate]:
    """The same candidates in a new order, which also counts how near each is in meaning."""
    entries = (each.index.entry(each.at) for each in ranked)
    texts = [f"{entry.name}: {summary(entry.doc)}" for entry in entries]
    found = []
    for each, similarity in zip(ranked, model.similarities(question, texts), strict=True):
        features = each.features | {"meaning": 4 * similarity}  # As wide a range as the others'.
        found.append(replace(each, features=features, score=weigh(features, "ranking_by_meaning")))
    return sorted(found, key=lambda candidate: -candidate.score)


@lru_cache(maxsize=10_000)
def _small_words(key: str) -> frozenset[str]:
    """Those like the `by` of sortBy, which tell names apart though they are no search terms."""
    return STOP.intersection(split(leaf(key)))


def standing(catalogue: Catalogue, index: Index, entry: Terms) -> dict[str, float]:
    """The features that do not depend on the question."""
    if entry.kind == "section":
        return {"section": 1, "rank": entry.rank}
    return {
        "used": catalogue.uses(entry.key) / 5,
        "global": entry.key[0] == ".",
        "length": math.log1p(entry.length) / 7,
        "depth": min(entry.depth, 4) / 2,
        "rank": entry.rank,
        "deprecated": entry.deprecated,
        entry.kind: 1,
        catalogue.roles[index]: 1,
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
        "unknown": sum(each.weight for each in search.question.concepts if not each.known),
    }


def confidence(found: Mapping[str, float]) -> float:
    return 1 / (1 + math.exp(-weigh(found, "confidence")))
