"""Tells whether a file is part of the product. A file that is in doubt is not.

The product is what the start's manifests ship, and what that imports or names, less the tests.
"""

import posixpath
import re
import stat
from collections.abc import Collection, Set
from functools import cached_property

from tar_toolkit.languages import is_test_file, language_of
from tar_toolkit.runners import file_of
from tar_toolkit.snapshots import mode_of
from tar_toolkit.workspace import fits_any
from tarloop import CannotCheck

from ..settings import VerifySettings
from . import names
from .change import Change
from .packs import Packs
from .shipping import Shipping
from .usage import Usage, stem_of

_TEST_NAME = re.compile(
    r"(?i:(tests?|checks?)[-_](?P<after>.+)|(?P<before>.+)[-_.](tests?|spec|check)|tests?|check)"
    r"|Test(?P<class>[A-Z].*)|(?P<of>.+)(Tests?|Spec)"
)
"""The stem of a test file in any language. The group that matches names what it tests."""
_HELPER_NAME = re.compile(
    r"(^|[/_.-])(testing|test[-_]?(util|helper|support|lib|kit|case|setup)s?"
    r"|fixtures?|mocks?|e2e|goldens?|expected)[/_.-]",
    re.I,
)
_TOOLING = re.compile(r"(^|/)(scripts?|tools|bench\w*|examples?|docs?|ci)/|\.(ba)?sh$")
_ASSERTION = re.compile(r"^.*\b(?:assert|expect\b).*", re.I | re.M)


class Product:
    """Args:
    tests: The ids of the tests at the start, and of the files that could not be loaded.
    drivers: The files that the project's own commands run.
    """

    def __init__(
        self,
        change: Change,
        packs: Packs,
        settings: VerifySettings,
        tests: Collection[str],
        drivers: Set[str],
    ) -> None:
        self._change, self._packs, self._settings = change, packs, settings
        self._drivers = drivers
        self._collected = {file_of(test) for test in tests if "::" in test}
        self._unloaded = {test for test in tests if "::" not in test}
        self._shipping = Shipping(packs)
        self._before, self._after = Usage(packs, packs.before), Usage(packs, packs.after)
        self._is_test: dict[str, bool] = {}

    def is_test(self, path: str) -> bool:
        """Whether a file is known to belong to the tests, as a whole."""
        if path not in self._is_test:
            self._is_test[path] = not self._is_chosen(path) and self._find_if_test(path)
        return self._is_test[path]

    def holds(self, path: str) -> bool:
        """Whether a file is part of the product. It may have tests inside it too."""
        if self.is_test(path):
            return False
        names_dependencies = self._packs.is_manifest(path) or self._packs.is_lock_file(path)
        if self._is_chosen(path) or (names_dependencies and not _HELPER_NAME.search(path)):
            return True
        return self._holds_code(path) if self._is_code(path) else self._holds_data(path)

    def is_assumed(self, path: str) -> bool:
        """Whether source of the product is so only by default, as no manifest says."""
        is_open = self._shipping.declared(path) is None and not self._shipping.holds(path)
        is_given = self._is_chosen(path) or self._packs.is_manifest(path)
        return is_open and self._is_code(path) and not is_given

    def is_support(self, path: str) -> bool:
        """Whether a source file, changed or not, may hold helpers of the tests."""
        may_assert = not self._shipping.holds(path) and _ASSERTION.search(self._text(path))
        return bool(may_assert) or not self.holds(path)

    def is_read_by_tests(self, path: str) -> bool:
        """Whether tests may read a data file: they name it, its folder or its suffix."""
        if _HELPER_NAME.search(path) or not all(map(language_of, self._collected)):
            return True  # What a command of the project's own reads is not known.
        suffix = posixpath.splitext(path)[1]
        words = (*path.split("/"), suffix, f"*{suffix}")
        readers = {one for word in words if word for one in self._before.naming(word)}
        return not all(map(self.holds, readers))

    def _is_chosen(self, path: str) -> bool:
        return fits_any(path, self._settings.source_files)

    def _is_code(self, path: str) -> bool:
        return names.is_code(path) or names.is_code(path, self._text(path))

    def _text(self, path: str) -> str:
        """At the start, unless it is new."""
        return self._packs.before.get(path) or self._packs.after.get(path, "")

    def _find_if_test(self, path: str) -> bool:
        if names.steers_runner(path) or fits_any(path, self._settings.test_files):
            return True
        if any(names.within(path, target) for target in self._link_targets):
            return True
        if self._has_inseparable_tests(path):
            return True
        if path in self._drivers and not self._is_more_than_a_script(path):
            return True
        if language_of(path):
            return self._packs.of(path).is_test(path)
        is_named = names.is_code(path) and (
            _TEST_NAME.fullmatch(stem_of(path)) or re.match("(spec|t)/", path)
        )
        return bool(is_named) or is_test_file(path) or any(c.is_test(path) for c in self._packs)

    def _is_more_than_a_script(self, path: str) -> bool:
        """A command may also name a file in order to check it."""
        if not self._is_code(path):
            return False
        users = (*self._before.importers(path), *self._before.naming(posixpath.basename(path)))
        return bool(set(users) - {path}) or self._shipping.holds(path) or self._has_own_tests(path)

    def _has_inseparable_tests(self, path: str) -> bool:
        """Whether a runner found tests in it that its pack cannot part from the rest."""
        is_collected = path in self._collected and not self._packs.is_manifest(path)
        if not is_collected and path not in self._unloaded:
            return False
        conventions, text = self._packs.of(path), self._text(path)
        rest = conventions.with_tests(path, text, "")
        try:
            return (is_collected and rest == text) or bool(conventions.written_tests(rest))
        except CannotCheck:
            return True

    @cached_property
    def _link_targets(self) -> list[str]:
        """Where the links among the tests lead, unless to a folder above them."""
        change = self._change
        targets = {
            link: posixpath.normpath(f"./{posixpath.dirname(link)}/{change.old(link)}")
            for link, content in change.start.files.items()
            if stat.S_ISLNK(mode_of(content))
            if names.is_named_for_tests(link) or is_test_file(f"{link}/_")
        }
        return [target for link, target in targets.items() if not names.within(link, target)]

    def _holds_code(self, path: str) -> bool:
        """Whether it is product in its own right, or product imports it, however indirectly.

        What anything else used at the start cannot become product by a new import.
        """
        waiting, seen = [path], {path}
        for one in waiting:
            if self._stands_alone(one) and (one == path or not self._is_tooling(one)):
                return True
            importers = list(self._before.importers(one))
            if not importers and not self._before.naming(posixpath.basename(one)):
                importers += self._after.importers(one)
            waiting += (
                p for p in dict.fromkeys(importers) if p not in seen and not self.is_test(p)
            )
            seen.update(importers)
        return False

    def _stands_alone(self, path: str) -> bool:
        if self._looks_like_helper(path):
            return False
        if self._shipping.holds(path) or self._has_own_tests(path):
            return True
        if not language_of(path):
            readers = self._before.naming(posixpath.basename(path))
            if any(map(language_of, readers)) and all(map(self.is_test, readers)):
                return False  # Tests in another language run it, and nothing else does.
        elif self._shipping.declared(path) is False:
            return False
        return not self._serves_tests(path)

    def _is_tooling(self, path: str) -> bool:
        """What such a file uses is not thereby product: it may renew or time the tests' data."""
        return bool(_TOOLING.search(path)) and not self._shipping.holds(path)

    def _looks_like_helper(self, path: str) -> bool:
        conventions, text = self._packs.of(path), self._text(path)
        libraries = [name for name in conventions.test_libraries if name in text]
        uses_library = libraries and any(i.module in libraries for i in conventions.imports(text))
        return bool(uses_library or _HELPER_NAME.search(path))

    def _has_own_tests(self, path: str) -> bool:
        """Whether a test file of the start is named after it."""
        return stem_of(path).lower().replace("-", "_") in self._subjects

    @cached_property
    def _subjects(self) -> set[str]:
        named = (_TEST_NAME.fullmatch(stem_of(path)) for path in self._before.sources)
        words = (word for found in named if found for word in found.groupdict().values() if word)
        return {word.lower().replace("-", "_") for word in words}

    def _serves_tests(self, path: str) -> bool:
        """Where no manifest says: whether tests judge other code by it, and do not test it."""
        old, new = self._packs.before.get(path, ""), self._packs.after.get(path, "")
        tests = list(filter(self.is_test, self._before.importers(path)))
        if (tests or not language_of(path)) and _assertions(old) - _assertions(new):
            return True
        if old and any(map(self._is_surely_product, self._before.imported_by(path))):
            return False
        return any(self._is_used_beside_product(path, test) for test in tests)

    def _is_surely_product(self, path: str) -> bool:
        return (self._shipping.holds(path) or self._has_own_tests(path)) and not self.is_test(path)

    def _is_used_beside_product(self, path: str, test_file: str) -> bool:
        imports = self._before.imported_by(test_file)
        others = [p for p in imports if stem_of(p) != stem_of(path) and self._is_surely_product(p)]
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

    def _holds_data(self, path: str) -> bool:
        """It is of the side that names it or, failing that, the nearest folder of data above it."""
        is_shipped, is_newly_named = self._shipping.holds(path), False
        for word in self._words_for(path):
            readers = self._before.naming(word)
            product = list(filter(self.holds, readers))
            if len(product) < len(readers):  # A script that renews the tests' data names it too.
                is_specific = is_shipped or word == posixpath.basename(path)
                return is_specific and any(map(self._is_surely_product, product))
            if not all(map(self._is_tooling, product)):
                return True
            if path not in self._packs.before:
                is_newly_named |= any(map(self.holds, self._after.naming(word)))
        return (is_shipped and not _HELPER_NAME.search(path)) or is_newly_named

    def _words_for(self, path: str) -> list[str]:
        words = [posixpath.basename(path)]
        while (path := posixpath.dirname(path)) and path not in self._source_folders:
            words.append(posixpath.basename(path))
        return words

    @cached_property
    def _source_folders(self) -> set[str]:
        return set(map(posixpath.dirname, self._before.sources))


def _assertions(text: str) -> set[str]:
    return {line.strip() for line in _ASSERTION.findall(text)}
