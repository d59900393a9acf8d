"""Which sources a query points to, so that a first answer need not wait for all the indexes."""

import re
from collections.abc import Iterable
from contextlib import suppress

from tar_toolkit.workspace import Tree
from tar_toolkit.workspace.tree import read_regular
from tarloop import Context

from .entries import leaf, unversioned
from .listing import Lister
from .names import likely
from .sources import FILE_BYTES, Source

_REMEMBERED = 10_000
_KEYWORDS = (b"def", b"class", b"func", b"type", b"interface", b"function", b"const", b"var")


def spelling(name: str) -> str:
    """Installers treat these spellings of a package's name alike."""
    return name.lower().replace("_", "-")


def mentioned(question: str, sources: list[Source]) -> list[Source]:
    """The packages whose names stand in a question."""
    words = {spelling(word) for word in re.findall(r"[@\w][\w/-]*", question)}
    found = []
    for source in sources:
        if source.role in ("direct", "indirect"):
            short = leaf(unversioned(source.name)) if source.language == "go" else source.name
            tops = source.provides[: 1 if source.language == "go" else None]
            if not words.isdisjoint(map(spelling, (short, *tops))):
                found.append(source)
    return found


class Definers:
    """A service. Skimming files for a definition is far quicker than indexing them."""

    def __init__(self, ctx: Context) -> None:
        self._lister = ctx.service(Lister)
        self._known: dict[tuple[str, Source, int], list[Source]] = {}

    def of(self, word: str, sources: list[Source], tree: Tree) -> list[Source]:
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

    def _skim(self, word: str, source: Source, files: Iterable[str]) -> list[Source]:
        pattern = re.compile(b" " + re.escape(word.encode()) + rb"\b")
        parts = []
        for path in files:
            with suppress(OSError):
                data = read_regular(f"{source.root}/{path}", FILE_BYTES)
                if any(data.endswith(_KEYWORDS, 0, at.start()) for at in pattern.finditer(data)):
                    if source.role != "standard" or source.language == "typescript":
                        return [source]
                    folder, top = path.rpartition("/")[0], path.partition("/")[0]
                    parts += likely(folder if source.language == "go" else top, [source])
        return list(dict.fromkeys(parts))
