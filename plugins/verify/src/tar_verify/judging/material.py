"""Parts a change into the product and the rest, and puts versions together from the parts."""

from collections.abc import Callable

from tar_toolkit.languages import language_of
from tar_toolkit.snapshots import Snapshot, mode_of

from . import names
from .change import Change, Version
from .expectations import ChangedTests
from .known_tests import KnownTests
from .packs import Packs
from .product import ProductSource
from .product_data import ProductData


class Material:
    """The changed files, by their part. Making one blocks, as its methods do.

    Args:
        readers: Gives the tests that were seen to read a file, or None if that is not known.
    """

    def __init__(
        self,
        change: Change,
        packs: Packs,
        tests: KnownTests,
        readers: Callable[[str], set[str] | None],
    ) -> None:
        source = ProductSource(packs, tests)
        data = ProductData(packs, tests, source)
        self._change, self._packs, self._known = change, packs, tests
        self.tests: list[str] = []
        """Those that belong to the tests as a whole."""
        self.product: list[str] = []
        self.mixed: list[str] = []
        """Those of the product whose tests, or settings for tests, have changed too."""
        self.others: list[str] = []
        """Neither. They are judged as they were, like the tests, but need no review."""
        self._with_old_tests: dict[str, str | None] = {}
        self._with_new_tests: dict[str, str | None] = {}
        for path in change.paths:
            holds = source.holds if tests.usage.is_code(path) else data.holds
            if tests.is_test(path):
                self.tests.append(path)
            elif names.is_prose(path) and readers(path) == set():
                continue
            elif self._is_shared(path) or source.is_given(path) or holds(path):
                self.product.append(path)
                self._part(path)
            elif not names.is_prose(path) or readers(path) or data.is_read_by_tests(path):
                self.others.append(path)
        self.changed_tests = ChangedTests(change, packs, self.product)

    @property
    def changes_dependencies(self) -> bool:
        """Whether the product's part of a manifest, or a lock file, has changed."""
        final, earlier = self._change.now.files, self.old_product().snapshot.files
        manifests = filter(self._names_dependencies, self.product)
        return any(final.get(path) != earlier.get(path) for path in manifests)

    def holds_tests(self, path: str) -> bool:
        """Return whether a file has tests in it, or had at the start."""
        is_collected = path in self._known.collected and not self._packs.is_manifest(path)
        return is_collected or self._known.lost_tests(path)

    def to_review(self) -> list[str]:
        """Return the tests and settings of tests that did more than grow."""
        gained = self.changed_tests.lost_nothing
        paths = (*self.tests, *self.mixed)
        return sorted(p for p in paths if not gained(p) or names.steers_runner(p))

    def to_exercise(self) -> list[str]:
        """Return the files that a test or a check must run or read.

        A toolchain reads manifests, and a checker its settings.
        """
        packs = self._packs
        return [
            path
            for path in (*self.product, *self.others)
            if not (names.is_prose(path) or self._names_dependencies(path) or self._is_shared(path))
            if not packs.sets_checkers(path)
        ]

    @property
    def restored(self) -> list[str]:
        """Those that differ, in whole or in part, when only the product is changed."""
        return [*self.tests, *self.mixed, *self.others]

    def old_tests(self) -> Version:
        """The start, with only the product's changes."""
        change = self._change
        earlier = {path: change.start.files.get(path) for path in (*self.tests, *self.others)}
        return change.version(change.now.with_files(earlier | self._with_old_tests), change.strays)

    def old_product(self) -> Version:
        """The final files, without the product's changes."""
        change, known = self._change, self._with_new_tests
        earlier = {path: known.get(path, change.start.files.get(path)) for path in self.product}
        return change.version(change.now.with_files(earlier), change.final.without)

    def _names_dependencies(self, path: str) -> bool:
        return self._packs.is_manifest(path) or self._packs.is_lock_file(path)

    def _is_shared(self, path: str) -> bool:
        return path.rpartition("/")[2] in self._packs.of(path).shared_settings

    def _part(self, path: str) -> None:
        change, conventions = self._change, self._packs.of(path)
        if language_of(path) and path not in change.now.files:
            return  # If it had tests, they are missed.
        old, new = change.old(path), change.new(path)
        if (with_old := conventions.with_tests(path, new, old)) != new:
            self.mixed.append(path)
            self._with_old_tests[path] = self._content(path, with_old)
            if path in change.start.files:
                with_new = conventions.with_tests(path, old, new)
                self._with_new_tests[path] = self._content(path, with_new)

    def _content(self, path: str, text: str) -> str | None:
        """The id of this text for a file. A version that has it keeps its very bytes."""
        change = self._change
        versions: tuple[tuple[Snapshot, str], ...] = (
            (change.start, change.old(path)),
            (change.now, change.new(path)),
        )
        for snapshot, own in versions:
            if text == own:
                return snapshot.files.get(path)
        mode = mode_of(change.now.files.get(path) or change.start.files[path])
        return change.snapshots.keep(mode, text.encode())
