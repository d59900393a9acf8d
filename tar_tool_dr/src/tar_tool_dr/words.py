"""Text as search terms: names split into words and stemmed, and words that are alike."""

import re
import string
import threading
from collections import defaultdict
from functools import cache, lru_cache
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import Stemmer  # type: ignore[import-not-found]

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|\d+|[^\W\x00-\x7f]+")
_BLANKS = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_STOP_WORDS = """
    a an and are as at be been but by can could did do does for from had has have how i if in
    into is it its me my of on onto or our s should so some something such t than that the
    their them then there these they this those to us using via was way we were what when
    where which while who why will with would you your like want need please given
"""
STOP = frozenset(_STOP_WORDS.split())
_JOINERS = "is to as of by at from has with in on un re wise"
SAME, CLOSE, SUGGESTED = 0.95, 0.65, 0.6
_stemmer, _stemming = Stemmer.Stemmer("english", 0), threading.Lock()


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(word.lower()))


def split(text: str) -> list[str]:
    """The words of a text, and of the names in it, in lower case."""
    return " ".join(_WORD.findall(text)).lower().split()


def terms(words: list[str]) -> list[str]:
    return [stem(word) for word in words if word not in STOP]


class _Token(NamedTuple):
    words: list[str]
    stems: list[str]
    terms: list[str]


@lru_cache(maxsize=100_000)
def _token(token: bytes) -> _Token:
    words = split(token.decode(errors="replace"))
    return _Token(words, list(map(stem, words)), terms(words))


class Text:
    """A text's words and terms. Texts repeat their tokens, so each is worked on only once."""

    def __init__(self, text: str) -> None:
        tokens = map(_token, text.encode(errors="replace").translate(_BLANKS).split())
        self._words, stems, found = zip(_token(b""), *tokens, strict=True)
        phrases = map(vocabulary().phrases.get, pairwise(chain.from_iterable(stems)))
        self.terms: list[str] = [*chain.from_iterable(found), *filter(None, phrases)]

    def words(self) -> set[str]:
        return set(chain.from_iterable(self._words))


class Vocabulary:
    def __init__(self) -> None:
        self.phrases: dict[tuple[str, str], str] = {}
        self.words = set(_JOINERS.split())
        self.groups: dict[str, list[tuple[float, list[str]]]] = defaultdict(list)
        """For each term, the terms of each line that it leads to, with their closeness."""
        for line in Path(__file__).with_name("vocabulary.txt").read_text("utf-8").splitlines():
            if line and line[0] != "#":
                before, _, after = line.lstrip("=~").rpartition(">")
                group = list(map(self._term, after.split()))
                weight = {"=": SAME, "~": CLOSE}.get(line[0], SUGGESTED)
                for term in map(self._term, before.split()) if before else group:
                    self.groups[term].append((weight, group))

    def _term(self, word: str) -> str:
        first, _, second = word.partition("_")
        if not second:
            self.words.update((word, f"{word}s"))
            return stem(word)
        return self.phrases.setdefault((stem(first), stem(second)), word)

    def _same(self, term: str) -> list[str]:
        groups = self.groups.get(term, ())
        return [other for weight, group in groups if weight == SAME for other in group]

    def related(self, term: str) -> dict[str, float]:
        """What is close to a word is close to its abbreviation, and the other way round."""
        same = {term, *self._same(term)}
        found = [(SAME, other) for other in same] + [(1.0, term)]
        for weight, group in chain.from_iterable(self.groups.get(each, ()) for each in same):
            for other in group if weight < SAME else ():
                found += [(weight, other), *((weight * SAME, twin) for twin in self._same(other))]
        return {other: weight for weight, other in sorted(found)}


vocabulary = cache(Vocabulary)


def unglue(word: str, text: Text | None = None) -> list[str]:
    """The parts of a word like `rmtree`, if each is in the vocabulary or in the text."""
    known = vocabulary().words
    if not 4 <= len(word) <= 24 or word in known or stem(word) in vocabulary().groups:
        return [word]
    nearby = text.words() if text else ()
    best: dict[int, list[str]] = {0: []}
    for start in range(len(word) - 1):
        for end in range(start + 2, len(word) + bool(start)) if start in best else ():
            piece = word[start:end]
            fits = piece in known or (end - start > 2 and piece in nearby)
            if fits and (end not in best or len(best[start]) + 1 < len(best[end])):
                best[end] = [*best[start], piece]
    return best.get(len(word), [word])
