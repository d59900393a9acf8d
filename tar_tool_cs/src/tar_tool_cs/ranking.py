"""Which files a reader wants first."""

import re
from functools import cache, lru_cache

from tar_toolkit.languages import installed, is_test_file, matches
from tar_toolkit.syntax import installed_syntaxes, syntax_of

SOURCE, TESTS, OTHER, GENERATED = range(4)

_GENERATED = (
    *("vendor/", "_vendor/", "third_party/", "dist/", "locale/"),
    *("*.min.*", "*.map", "*[.-]lock", "*[.-]lock.*"),
)
_BESIDE_TESTS = ("e2e/", "/spec/")
_ASIDE = re.compile(r"(?:docs?|examples?|benchmarks?)/")


@lru_cache(maxsize=1 << 17)
def tier(path: str) -> int:
    """Return `SOURCE`, `TESTS`, `OTHER` or `GENERATED`, the order in which to show files."""
    if matches(path, _generated()):
        return GENERATED
    is_source = syntax_of(path) is not None
    if is_test_file(path) or (is_source and matches(path, _test_support())):
        return TESTS
    return SOURCE if is_source and not _ASIDE.match(path) else OTHER


@cache
def _generated() -> tuple[str, ...]:
    return (*_GENERATED, *(one for syntax in installed_syntaxes() for one in syntax.generated))


@cache
def _test_support() -> tuple[str, ...]:
    return (*_BESIDE_TESTS, *(one for pack in installed() for one in pack.test_settings))
