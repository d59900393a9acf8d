"""What a file's name says about it: above all, whether it is a test."""

from functools import cache, lru_cache

from ..workspace.patterns import NO_PATTERNS, Patterns
from .registry import installed

TEST_FOLDERS = (
    *("test/", "tests/", "_test/", "_tests/", "*[-_]tests/", "__tests__/"),
    *("testdata/", "test[-_]data/", "__mocks__/", "__snapshots__/", "__fixtures__/"),
)
"""The folders that hold tests and their data in any language."""
_EXPECTED_OUTPUT = ("snap", "snapshot", "ambr", "golden", "approved", "expected")
_COMMENTED_JSON = (
    *("*.jsonc", ".*", "cspell.*", "renovate.*", "devcontainer*", "language-configuration.*"),
)


def allows_comments(path: str) -> bool:
    """Whether a JSON file is one of the settings files whose readers allow comments."""
    of_packs = (name for pack in installed() for name in pack.commented_json)
    return matches(path, (*_COMMENTED_JSON, *of_packs))


def is_test_file(path: str) -> bool:
    """Whether a relative path is named like a test or its data, or lies in a folder of tests."""
    return matches(path, _test_patterns())


def matches(path: str, patterns: tuple[str, ...]) -> bool:
    """Whether a relative path, or a folder above it, fits patterns in the syntax of .gitignore."""
    folder, _, name = path.rpartition("/")
    inside = _patterns_in(folder, patterns)
    return inside is None or inside.fits(name, False)


@cache
def _test_patterns() -> tuple[str, ...]:
    expected = (f"*.{suffix}{rest}" for suffix in _EXPECTED_OUTPUT for rest in ("", ".*"))
    return (*TEST_FOLDERS, *expected, *(one for pack in installed() for one in pack.tests))


@lru_cache(maxsize=20_000)
def _patterns_in(folder: str, patterns: tuple[str, ...]) -> Patterns | None:
    """The patterns that hold for a folder's entries, or None if the whole folder fits."""
    if not folder:
        return NO_PATTERNS.plus("\n".join(patterns))
    above, _, name = folder.rpartition("/")
    outer = _patterns_in(above, patterns)
    return None if outer is None or outer.fits(name, True) else outer.inside(name)
