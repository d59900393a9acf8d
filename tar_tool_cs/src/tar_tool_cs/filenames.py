"""Mode `files`: the paths that hold a string, in any case, or that fit a glob."""

from difflib import get_close_matches
from unicodedata import normalize

from tar_toolkit.text import count

from .answers import Answer, Hit, quote
from .globs import is_glob, matcher
from .ranking import tier
from .scope import Scope


def _plain(path: str) -> str:
    """macOS saves an accent apart from its letter."""
    return normalize("NFC", path).casefold()


def search(scope: Scope, query: str) -> Answer:
    paths = [document.path for document in scope.documents]
    part = "" if query == "." else _plain(query.removeprefix("./"))
    found = [path for path in paths if part in _plain(path)]
    if not found and is_glob(query):  # Brackets are also plain parts of names: pages/[id].tsx.
        found = list(filter(matcher(query), paths))
        found = found or list(filter(matcher(f"**/{query}"), paths))
    if not found:
        names = {path.rpartition("/")[2] for path in paths}
        close = ", ".join(get_close_matches(query.rpartition("/")[2], names))
        advice = f"Similar names: {close}." if close else "Try a shorter part, or a glob: *.md."
        return Answer(f"No file's path matches {quote(query)}.", advice=advice)

    def order(path: str) -> tuple[bool, bool, int, int, str]:
        name = _plain(path.rpartition("/")[2])
        exact = part in (name, name.partition(".")[0])
        return not exact, part not in name, tier(path), path.count("/"), path

    verdict = f"{quote(query or '*')}: {count(len(found), 'file')}."
    return Answer(verdict, len(found), len(found), map(Hit, sorted(found, key=order)))
