"""Parts a change into the product and the rest, and puts versions together from the parts."""

from tar_toolkit.languages import language_of
from tar_toolkit.snapshots import Snapshot, mode_of

from . import names
from .change import Change, Version
from .known_tests import KnownTests
from .packs import Packs
from .product import ProductSource
from .product_data import ProductData


class Material:
    """The changed files, by their part. Making one blocks."""

    def __init__(self, change: Change, packs: Packs, tests: KnownTests) -> None:
        source = ProductSource(packs, tests)
        data = ProductData(packs, tests, source)
        self._change, self._packs, self.is_support = change, packs, source.is_support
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
            elif self._is_shared(path) or source.is_given(path) or holds(path):
                self.product.append(path)
                self._part(path)
            elif not names.is_prose(path) or data.is_read_by_tests(path):
                self.others.append(path)
        self.assumed = list(filter(source.is_assumed, self.product))
        """The source that is taken for product by default."""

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
        return self.without(self.product)

    def without(self, paths: list[str]) -> Version:
        """The final files, without the changes to the product in these."""
        change = self._change
        earlier = {p: self._with_new_tests.get(p, change.start.files.get(p)) for p in paths}
        return change.version(change.now.with_files(earlier))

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
