"""The installed packs' documentation readers, by the name that `dr` calls each language."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from tar_toolkit.docs import DocSource, DocsReader
from tar_toolkit.languages import Language, installed
from tarloop import CannotCheck

from .prose import ProseReader

PROSE = "docs"
"""Stands in place of a language for the project's Markdown and reST, and for sites."""


@cache
def packs() -> Mapping[str, Language]:
    """Every installed pack, whether or not it has a reader."""
    return {pack.name_for("docs"): pack for pack in installed()}


@cache
def reader_for(language: str) -> DocsReader:
    """Raises CannotCheck if the language's pack has no reader."""
    reader: DocsReader = ProseReader() if language == PROSE else packs()[language].load("docs")()
    return reader


@cache
def readers() -> Mapping[str, DocsReader]:
    """The readers that can be loaded. A survey reports the others where they matter."""
    found = {}
    for language in packs():
        with suppress(CannotCheck):
            found[language] = reader_for(language)
    return found


def written(source: DocSource, name: str) -> str:
    """A dotted name as its source's language writes it."""
    return (
        name if source.role == "site" else name.replace(".", reader_for(source.language).separator)
    )


def plain_name(query: str) -> str:
    """A query, with every language's other ways to write a name changed to the dotted one."""
    for reader in readers().values():
        query = reader.plain_name(query)
    return query


def language_in(question: str) -> tuple[str | None, str]:
    """The language that a question names, if any, and the question without those words."""
    mentions = []
    for language, reader in readers().items():
        starts = [rf"{re.escape(word)}\b:?" for word in reader.language_words]
        starts += [f"{re.escape(word)}:" for word in reader.ambiguous_words]
        words = "|".join(map(re.escape, reader.language_words + reader.ambiguous_words))
        # Not where the word begins a package's name, as in "with go-cmp" or "using node.types".
        inside = rf"\b(?:in|with|using) (?:{words})\b(?![-/]|\.\w)"
        if words and (said := re.search(f"^(?:{'|'.join(starts)})|{inside}", question, re.I)):
            mentions.append((said.start(), said.end(), language))
    if not mentions:
        return None, question
    start, end, language = min(mentions)
    return language, f"{question[:start]} {question[end:]}".strip()
