"""Tells whether a source file is part of the product. One that is in doubt is not.

The product is what the start's manifests ship, and what that imports, less the tests.
"""

import posixpath
import re
from collections.abc import Callable

from tar_toolkit.languages import language_of
from tarloop import CannotCheck

from . import names
from .known_tests import KnownTests
from .packs import Packs
from .usage import Usage, stem_of

_TOOLING = re.compile(r"(^|/)(scripts?|tools|bench\w*|examples?|docs?|ci)/|\.(ba)?sh$")
_ASSERTION = re.compile(r"^.*(?:(?i:assert|\bexpect\b)|\b(?:CHECK|REQUIRE|EXPECT)\w*\().*", re.M)


class ProductSource:
    """Answers for single files, changed or not. Its methods block."""

    def __init__(self, packs: Packs, tests: KnownTests) -> None:
        self._packs, self._tests, self._shipping = packs, tests, tests.shipping
        self._before, self._after = tests.usage, Usage(packs, packs.after)

    def holds(self, path: str) -> bool:
        """Whether a source file is part of the product. It may have tests inside it too."""
        return not self._tests.is_test(path) and (self.is_given(path) or self._holds_code(path))

    def is_given(self, path: str) -> bool:
        """Whether any file is product by the settings, or as a list of its dependencies."""
        names_dependencies = self._packs.is_manifest(path) or self._packs.is_lock_file(path)
        return self._tests.is_chosen(path) or (
            names_dependencies and not names.is_named_like_helper(path)
        )

    def _holds_code(self, path: str) -> bool:
        """Whether it is product in its own right, or product imports it, however indirectly.

        What anything else used at the start cannot become product by a new import.
        """
        waiting, seen = [path], {path}
        for one in waiting:
            if self._stands_alone(one) and (one == path or not self.is_tooling(one)):
                return True
            importers = list(self._before.importers(one))
            if not importers and not self._before.naming(posixpath.basename(one)):
                importers += self._after.importers(one)
            waiting += (
                p for p in dict.fromkeys(importers) if p not in seen and not self._tests.is_test(p)
            )
            seen.update(importers)
        return False

    def _stands_alone(self, path: str) -> bool:
        if self._looks_like_helper(path):
            return False
        if self._shipping.holds(path):
            return True
        if self._tests.has_own_tests(path):  # Unless those compare what is shipped with it.
            return not self._is_yardstick(path, self._is_shipped_product)
        if not language_of(path):
            if self._is_run_by_tests(path):
                return False
        elif self._shipping.declared(path) is False:
            return False
        return not self._serves_tests(path)

    def _is_run_by_tests(self, path: str) -> bool:
        """Whether tests in another language name it without importing it, and nothing else does."""
        name, packs = posixpath.basename(path), self._packs
        readers = self._before.naming(name)
        if not (any(map(language_of, readers)) and all(map(self._tests.is_test, readers))):
            return False
        imports = (
            one for reader in readers for one in packs.of(reader).imports(packs.before[reader])
        )
        return not any(one.module.endswith(name) for one in imports)

    def is_tooling(self, path: str) -> bool:
        """What such a file uses is not thereby product: it may renew or time the tests' data."""
        return bool(_TOOLING.search(path)) and not self._shipping.holds(path)

    def _looks_like_helper(self, path: str) -> bool:
        conventions, text = self._packs.of(path), self._packs.text(path)
        libraries = [name for name in conventions.test_libraries if name in text]
        uses_library = libraries and any(i.module in libraries for i in conventions.imports(text))
        return bool(uses_library or names.is_named_like_helper(path))

    def _serves_tests(self, path: str) -> bool:
        """Where no manifest says: whether tests judge other code by it, and do not test it."""
        old, new = self._packs.before.get(path, ""), self._packs.after.get(path, "")
        if not language_of(path) and _assertions(old) and not self._tests.are_named:
            return True  # The tests must be somewhere.
        if _assertions(old) - _assertions(new) and (
            not language_of(path) or any(map(self._tests.is_test, self._before.importers(path)))
        ):
            return True
        return self._is_yardstick(path, self.is_surely_product)

    def _is_yardstick(self, path: str, is_product: Callable[[str], bool]) -> bool:
        """Whether it stands apart from the product, and tests use the two side by side."""
        if path in self._packs.before and any(map(is_product, self._before.imported_by(path))):
            return False
        tests = filter(self._tests.is_test, self._before.importers(path))
        return any(self._is_used_beside(path, test, is_product) for test in tests)

    def _is_shipped_product(self, path: str) -> bool:
        return self._shipping.holds(path) and not self._tests.is_test(path)

    def is_surely_product(self, path: str) -> bool:
        """Whether it is shipped or has tests of its own, and so is product by more than default."""
        return (
            self._shipping.holds(path) or self._tests.has_own_tests(path)
        ) and not self._tests.is_test(path)

    def _is_used_beside(self, path: str, test_file: str, is_product: Callable[[str], bool]) -> bool:
        imports = self._before.imported_by(test_file)
        others = [one for one in imports if stem_of(one) != stem_of(path) and is_product(one)]
        if not others:
            return False
        product_names = {name for other in others for name in imports[other]}
        try:
            tests = self._packs.of(test_file).written_tests(self._packs.before[test_file])
        except CannotCheck:
            return True
        words = (set(re.findall(r"[\w$]+", test.body)) for test in tests)
        using = [used for used in words if used & imports[path]]
        return not using or "*" in product_names or any(used & product_names for used in using)


def _assertions(text: str) -> set[str]:
    return {line.strip() for line in _ASSERTION.findall(text)}
