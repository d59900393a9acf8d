"""Which sources a query points to, so that a first answer need not wait for all the indexes."""

import re
from collections.abc import Iterable
from contextlib import suppress

from tar_toolkit.docs import MAX_FILE_BYTES, DocSource
from tar_toolkit.workspace import Tree, read_regular
from tarloop import Context

from .listing import Lister
from .readers import reader_for

_REMEMBERED = 10_000


def spelling(name: str) -> str:
    """Installers treat these spellings of a package's name alike."""
    return name.lower().replace("_", "-")


def mentioned(question: str, sources: list[DocSource]) -> list[DocSource]:
    """The packages whose names stand in a question."""
    words = {spelling(word) for word in re.findall(r"[@\w][\w/-]*", question)}
    found = []
    for source in sources:
        if source.role in ("direct", "indirect"):
            names = reader_for(source.language).mention_names(source)
            if not words.isdisjoint(map(spelling, names)):
                found.append(source)
    return found


class Definers:
    """A service. Skimming files for a definition is far quicker than indexing them."""

    def __init__(self, ctx: Context) -> None:
        self._lister = ctx.service(Lister)
        self._known: dict[tuple[str, DocSource, int], list[DocSource]] = {}

    def of(self, word: str, sources: list[DocSource], tree: Tree) -> list[DocSource]:
        """The sources that seem to define a word; of a standard library, only those parts."""
        if len(self._known) > _REMEMBERED:
            self._known.clear()
        found = []
        for source in sources:
            files = self._lister.files(source, tree)
            key = word, source, hash(tuple(files.items()))
            if key not in self._known:
                self._known[key] = self._skim(word, source, files)
            found += self._known[key]
        return found

    def _skim(self, word: str, source: DocSource, files: Iterable[str]) -> list[DocSource]:
        pattern = re.compile(b" " + re.escape(word.encode()) + rb"\b")
        reader = reader_for(source.language)
        keywords = tuple(keyword.encode() for keyword in reader.definition_keywords)
        parts = []
        for path in files:
            with suppress(OSError):
                data = read_regular(f"{source.root}/{path}", MAX_FILE_BYTES)
                if any(data.endswith(keywords, 0, at.start()) for at in pattern.finditer(data)):
                    if source.role != "standard":
                        return [source]
                    if (part := reader.standard_part_with(source, path)) == source:
                        return [source]
                    parts += [part] if part else []
        return list(dict.fromkeys(parts))
