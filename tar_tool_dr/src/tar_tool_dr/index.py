"""One source's index: its entries, found by name or by term."""

import marshal
import math
import re
import zlib
from array import array
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

from tar_toolkit.docs import DocEntry, leaf, unversioned

from .summaries import summary
from .words import Text, split, stem, terms, unglue, vocabulary

BODY = 3  # The last of the places in which a term can stand: name, summary, owner and body.
_DEPRECATED = re.compile(
    r"^\W{0,3}(deprecated|legacy)\b(?! in| since)", re.IGNORECASE | re.MULTILINE
)
_PARAMETERS = re.compile(r"\n\s*(Parameters\n|Args:|:param |@param )")


class Terms(NamedTuple):
    """An entry as the ranking sees it. The strings are terms between spaces."""

    name: str
    glued: str
    """Other spellings of the name: its words joined, and its aliases."""
    owner: str
    summary: str
    body: str
    context: str
    """From the summary of what it belongs to, or of what it makes."""
    key: str
    """The last two parts of the name, as code would write them."""
    kind: str
    depth: int
    rank: int
    length: int
    deprecated: bool


Analysed = tuple[Terms, list[set[str]]]


def analyse(entry: DocEntry, context: str) -> Analysed:
    """An entry's terms, and the distinct ones by the best place in which each stands."""
    section = entry.kind == "section"
    full = unversioned(entry.name)
    last = entry.name if section else leaf(full)
    above = entry.path.rpartition(".")[0] if section else full[: -len(last) - 1]
    text = Text(entry.doc if section else f"{entry.doc[:1200]} {entry.signature}")
    whole = split(last)
    parts = [piece for word in whole for piece in unglue(word, text)]
    others = [word for alias in entry.aliases[:8] for word in split(leaf(alias))]
    glued = {
        *terms(whole + others),
        *(stem(a + b) for a, b in pairwise(parts)),
        stem("".join(whole)),
    }
    glued.update(filter(None, map(vocabulary().phrases.get, pairwise(map(stem, parts)))))
    heirs = [leaf(alias.rpartition(".")[0]) for alias in entry.aliases[:2]]
    owner = _owner(" ".join([above, *heirs * (entry.kind in ("method", "property"))]))
    name, body = terms(parts), text.terms
    first = Text(summary(entry.doc)).terms if entry.doc else []
    found = Terms(
        " ".join(name),
        " ".join(glued.difference(name)),
        " ".join(owner),
        " ".join(first),
        " ".join(body),
        _opening(context),
        "" if section else f"{leaf(above)}.{last}",
        entry.kind,
        0 if section else full.count(".", full.rfind("/") + 1),
        int(entry.rank),
        len(entry.doc),
        bool(_DEPRECATED.search(_PARAMETERS.split(entry.doc, 1)[0])) or "@deprecated" in entry.doc,
    )
    places = []
    seen: set[str] = set()
    for place in (glued.union(name), set(first), owner, set(body)):
        places.append(place - seen)
        seen |= place
    return found, places


@dataclass(eq=False)
class Index:
    files: dict[str, str]
    """The stamps of the files that it was made from."""
    unread: dict[str, bool]
    gap: str
    """Why compiled modules are not described, if they are not."""
    entries: list[bytes]
    terms: list[bytes]
    standing: bytes
    """For each entry, how likely it is to be wanted, whatever the question."""
    names: dict[str, bytes]
    """By the last part of a name or an alias, in lower case."""
    postings: dict[str, tuple[bytes, ...]]
    """By term and then by place."""
    uses: dict[str, int]
    worded: bool
    """Whether it answers questions. Names need no terms, which take a third of the time."""

    @classmethod
    def build(
        cls,
        entries: list[DocEntry],
        files: Mapping[str, str],
        uses: Mapping[str, int],
        unread: dict[str, bool],
        gap: str = "",
        memory: dict[tuple[DocEntry, str], Analysed] | None = None,
        worded: bool = True,
    ) -> Self:
        """`memory` holds the work of the last build, and is left holding this one's."""
        names: dict[str, array[int]] = defaultdict(lambda: array("I"))
        places: list[dict[str, array[int]]] = [defaultdict(lambda: array("I")) for _ in range(4)]
        analysed, standing = [], bytearray()
        known, docs = dict(memory or {}), {entry.name: entry.doc for entry in entries}
        if memory:
            memory.clear()
        for at, entry in enumerate(entries):
            if entry.kind != "section":
                for name in {leaf(unversioned(n)).lower() for n in (entry.name, *entry.aliases)}:
                    names[name].append(at)
            if not worded:
                continue
            above, _, last = entry.name.rpartition(".")
            made = last.startswith("New") and docs.get(f"{above}.{last[3:]}")
            same = entry._replace(line=0, members=()), made or docs.get(above, "")
            found, by_place = known.get(same) or analyse(*same)
            if memory is not None:
                memory[same] = found, by_place
            analysed.append(marshal.dumps(tuple(found)))
            for place, distinct in zip(places, by_place, strict=True):
                for term in distinct:
                    place[term].append(at)
            standing.append(_standing(found, uses))
        postings = {
            term: tuple(bytes(place.get(term, b"")) for place in places)
            for term in set().union(*places)
        }
        few = len(files) < 50
        return cls(
            dict(files),
            unread,
            gap,
            [marshal.dumps(tuple(entry)) for entry in entries],
            analysed,
            bytes(standing),
            {name: bytes(found) for name, found in names.items()},
            postings,
            {name: count for name, count in uses.items() if count > 1 or few},
            worded,
        )

    def entry(self, at: int) -> DocEntry:
        return DocEntry(*marshal.loads(self.entries[at]))

    def terms_of(self, at: int) -> Terms:
        if not self.worded:
            return analyse(self.entry(at), "")[0]
        return Terms(*marshal.loads(self.terms[at]))

    def dumps(self) -> bytes:
        data = marshal.dumps(vars(self))
        return zlib.crc32(data).to_bytes(4) + data

    @classmethod
    def loads(cls, data: bytes) -> Self:
        content = memoryview(data)[4:]
        if zlib.crc32(content).to_bytes(4) != data[:4] or not content:
            raise ValueError("the index is damaged")
        return cls(**marshal.loads(content))


@lru_cache(maxsize=256)
def _owner(name: str) -> set[str]:
    words = split(name)
    pieces = [piece for word in words for piece in unglue(word)]
    return {*terms(words + pieces), *(stem(a + b) for a, b in pairwise(words))}


@lru_cache(maxsize=256)
def _opening(doc: str) -> str:
    return " ".join(set(terms(split(doc[:300]))))


def positions(packed: bytes) -> memoryview[int]:
    return memoryview(packed).cast("I")


def _standing(found: Terms, uses: Mapping[str, int]) -> int:
    value = 100 + 9 * math.log1p(found.length) + 14 * math.log1p(uses.get(found.key, 0))
    value -= 12 * found.depth + 25 * found.rank + 30 * found.deprecated
    value -= 25 * (found.kind in ("variable", "property", "interface", "type"))
    return max(0, min(255, round(value)))
