"""Mode `text`: the lines that hold a string exactly."""

import re
from collections.abc import Iterator
from itertools import chain

from tar_toolkit.syntax import installed_syntaxes
from tar_toolkit.text import count

from .answers import Answer, Hit, hits_at, quote, spread
from .ranking import tier
from .scope import Scope

_REGEX_LIKE = re.compile(r"\.[*+]|\\[bdsw.(]|\w\|\w|^\^|\$$|^\(\?i\)")


def defining(needle: bytes) -> re.Pattern[bytes]:
    """Finds the needle where it looks like a name being defined. It only orders the files."""
    word = re.escape(needle)
    keywords = {re.escape(each).encode() for one in installed_syntaxes() for each in one.keywords}
    after_keyword = [b"(?<=%b %b)" % (keyword, word) for keyword in sorted(keywords)]
    others = rb"(?<=\) %b)(?=\()|(?<![^\n]%b)(?= = |: \S+ = )" % (word, word)
    return re.compile(rb"%b(?!\w)(?:%b)" % (word, b"|".join([*after_keyword, others])))


def rank(path: str, defines: object) -> tuple[int, bool, str]:
    return tier(path), not defines, path


def search(scope: Scope, query: str) -> Answer:
    needle = query.replace("\r\n", "\n").encode()
    rest_of_line = b"" if needle.endswith(b"\n") else b".*"
    lines = re.compile(re.escape(needle) + b"()" + rest_of_line)  # `()` spares findall the copies.
    definition = defining(needle) if query.isidentifier() else None
    total, found = 0, []
    for document, content in scope.containing(needle):
        total += len(lines.findall(content))
        defines = definition and document.syntax and definition.search(content)
        found.append((rank(document.path, defines), content, defines.start() if defines else None))
    if not found:
        return Answer(f"No line holds {quote(query)}.", advice=_advice(scope, query))
    found.sort(key=lambda each: each[0])

    def hits(path: str, content: bytes, defined_at: int | None) -> Iterator[Hit]:
        starts = (match.start() for match in lines.finditer(content))
        if defined_at is None:
            return hits_at(path, content, starts)
        first = content.index(needle, content.rfind(b"\n", 0, defined_at) + 1)
        return hits_at(path, content, chain([first], (at for at in starts if at != first)))

    verdict = f"{quote(query)}: {count(total, 'line')} in {count(len(found), 'file')}."
    best_first = spread(hits(order[-1], content, at) for order, content, at in found)
    return Answer(verdict, total, len(found), best_first)


def _advice(scope: Scope, query: str) -> str:
    if _REGEX_LIKE.search(query):
        return "The query was taken literally. For a regular expression, use mode regex."
    lower = query.encode().lower()
    if files := sum(lower in content.lower() for _, content in scope.containing(b"")):
        pattern = quote("(?i)" + re.escape(query).replace("\\ ", " "))
        return f"It is in {count(files, 'file')} in another case: use mode regex with {pattern}."
    if any(query in document.path for document in scope.documents):
        return "It is part of a file's path: use mode files."
    return f"Try a shorter part of it{', or leave out `path`' if scope.where else ''}."
