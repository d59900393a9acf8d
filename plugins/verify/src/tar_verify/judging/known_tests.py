"""Tells which files are known to belong to the tests: tests, their data and their settings."""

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


class KnownTests:
    """Answers for single files, changed or not. Its methods block.

    Args:
        tests: The ids of the tests that ran, and of the files that could not be loaded.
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
        self.collected = {file_of(test) for test in tests if "::" in test}
        self._unloaded = {test for test in tests if "::" not in test}
        self.shipping, self.usage = Shipping(packs), Usage(packs, packs.before)
        self._is_test: dict[str, bool] = {}

    def is_test(self, path: str) -> bool:
        """Whether a file is known to belong to the tests, as a whole."""
        if path not in self._is_test:
            self._is_test[path] = not self.is_chosen(path) and self._find_if_test(path)
        return self._is_test[path]

    def is_chosen(self, path: str) -> bool:
        """Whether the settings make it product, whatever else is known of it."""
        return fits_any(path, self._settings.source_files)

    def has_own_tests(self, path: str) -> bool:
        """Whether a test file of the start is named after it."""
        return names.plain_stem(path) in self._subjects

    def lost_tests(self, path: str) -> bool:
        """Whether a source defined tests at the start, and defines none now."""
        change, written = self._change, self._packs.of(path).written_tests
        if not language_of(path) or change.start.files.get(path) == change.now.files.get(path):
            return False
        try:
            return bool(written(change.old(path))) and not written(change.new(path))
        except CannotCheck:
            return True

    @cached_property
    def are_named(self) -> bool:
        """Whether any source file of the start is named like a test."""
        return any(map(self._is_named_like_test, self.usage.sources))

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
        return self._is_named_like_test(path) or any(one.is_test(path) for one in self._packs)

    def _is_named_like_test(self, path: str) -> bool:
        """For code with no pack, by the customs of many languages."""
        if is_test_file(path) or language_of(path) or not self.usage.is_code(path):
            return is_test_file(path)
        if names.subject_of(path) is None:
            return path.startswith(("spec/", "t/"))
        # A product has checks and specs too.
        is_plain = re.search(r"(?i:test)|[-_.]spec$", stem_of(path))
        return bool(is_plain) or not self.shipping.holds(path)

    def _is_more_than_a_script(self, path: str) -> bool:
        """A command may also name a file in order to check it."""
        if not self.usage.is_code(path):
            return False
        users = (*self.usage.importers(path), *self.usage.naming(posixpath.basename(path)))
        return bool(set(users) - {path}) or self.shipping.holds(path) or self.has_own_tests(path)

    def _has_inseparable_tests(self, path: str) -> bool:
        """Whether a runner found tests in it that its pack cannot part from the rest."""
        is_collected = path in self.collected and not self._packs.is_manifest(path)
        if not (is_collected or path in self._unloaded or self.lost_tests(path)):
            return False
        conventions, text = self._packs.of(path), self._packs.text(path)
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

    @cached_property
    def _subjects(self) -> set[str]:
        tests = filter(self._is_named_like_test, self.usage.sources)
        return set(filter(None, map(names.subject_of, tests)))
