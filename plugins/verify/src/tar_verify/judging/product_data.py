"""Tells whether a file that is no source is part of the product, by who names it."""

import posixpath
from functools import cached_property
from itertools import islice

from tar_toolkit.languages import language_of

from . import names
from .known_tests import KnownTests
from .packs import Packs
from .product import ProductSource
from .usage import Usage

_MOST_NEIGHBOURS = 10


class ProductData:
    """Answers for files that are not known to belong to the tests. Its methods block."""

    def __init__(self, packs: Packs, tests: KnownTests, source: ProductSource) -> None:
        self._packs, self._tests, self._source = packs, tests, source
        self._shipping, self._before = tests.shipping, tests.usage
        self._after = Usage(packs, packs.after)

    def holds(self, path: str) -> bool:
        """It is of the side that names it or, failing that, the nearest folder of data above it."""
        is_shipped, is_newly_named = self._shipping.holds(path), False
        for word in self._words_for(path):
            readers = self._before.naming(word)
            product = [one for one in readers if self._is_named_by_product(word, one)]
            if len(product) < len(readers):  # A script that renews the tests' data names it too.
                is_specific = is_shipped or word == posixpath.basename(path)
                return is_specific and any(map(self._source.is_surely_product, product))
            if not all(map(self._source.is_tooling, product)):
                return True
            if path not in self._packs.before:
                is_newly_named |= any(map(self._source.holds, self._after.naming(word)))
        if names.is_named_like_helper(path):
            return is_newly_named
        return is_shipped or is_newly_named or self._lies_beside_product_data(path)

    def is_read_by_tests(self, path: str) -> bool:
        """Whether tests may read a data file: they name it, its folder or its suffix."""
        if names.is_named_like_helper(path) or not all(map(language_of, self._tests.collected)):
            return True  # What a command of the project's own reads is not known.
        suffix = posixpath.splitext(path)[1]
        words = (*path.split("/"), suffix, f"*{suffix}")
        pairs = ((word, one) for word in words if word for one in self._before.naming(word))
        return not all(self._is_named_by_product(word, one) for word, one in pairs)

    def _is_named_by_product(self, word: str, reader: str) -> bool:
        """Whether a file that names a word is product, and does so outside its own tests."""
        text = self._packs.before[reader]
        return self._source.holds(reader) and word in self._packs.of(reader).with_tests(
            reader, text, ""
        )

    def _lies_beside_product_data(self, path: str) -> bool:
        """Such as a template that only other templates name."""
        folder = posixpath.dirname(path)
        if not folder or folder in self._source_folders:
            return False
        suffix = posixpath.splitext(path)[1]
        beside = (
            p for p in self._packs.before if p.endswith(suffix) and posixpath.dirname(p) == folder
        )
        words = [posixpath.basename(one) for one in islice(beside, _MOST_NEIGHBOURS)]
        readers = {reader for word in words for reader in self._before.naming(word)}
        return bool(readers) and all(
            self._source.holds(one) and not self._source.is_tooling(one) for one in readers
        )

    def _words_for(self, path: str) -> list[str]:
        words = [posixpath.basename(path)]
        while (path := posixpath.dirname(path)) and path not in self._source_folders:
            words.append(posixpath.basename(path))
        return words

    @cached_property
    def _source_folders(self) -> set[str]:
        return set(map(posixpath.dirname, self._before.sources))
