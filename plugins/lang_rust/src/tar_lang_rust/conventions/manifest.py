"""Reads Cargo.toml: what a crate ships, and which of its keys decide how the tests run."""

import posixpath
import re
import tomllib
from typing import Any

_TABLE_START = re.compile(r"^(?=\[+[\w\"])", re.M)
_TEST_TABLE = re.compile(r"\[+(test\]|profile\.(dev|test)\b|patch\b|replace\b)")


def shipped(text: str) -> list[str]:
    """Return patterns for a crate's sources: the usual places, and those that its targets name."""
    document = _parsed(text)
    targets = [*_tables(document.get("lib")), *_tables(document.get("bin"))]
    paths = (posixpath.normpath(str(one["path"])) for one in targets if "path" in one)
    folders = (f"/{posixpath.dirname(path)}/" if "/" in path else "*.rs" for path in paths)
    return ["/src/", "/examples/", "/build.rs", *folders]


def with_tests(code: str, tests: str) -> str:
    """Return the manifest `code` with the tests' settings of `tests`, or failing that `tests`."""
    wanted = _for_tests(tests)
    if _for_tests(code) == wanted:
        return code
    own = [table for table in _TABLE_START.split(code) if not _TEST_TABLE.match(table)]
    merged = "\n".join((*own, *filter(_TEST_TABLE.match, _TABLE_START.split(tests))))
    return merged if code and _for_tests(merged) == wanted else tests


def lints(text: str) -> object:
    """Return the levels of lints that a manifest sets, or None."""
    document = _parsed(text)
    tables = (document, *_tables(document.get("workspace")))
    return [table["lints"] for table in tables if "lints" in table] or None


def _for_tests(text: str) -> list[object]:
    """A profile can turn off checks, and a patch can replace what the tests assert with."""
    document = _parsed(text)
    tables = [document.get(key) for key in ("test", "patch", "replace")]
    profiles = [
        (n, one[n]) for one in _tables(document.get("profile")) for n in ("dev", "test") if n in one
    ]
    switches = [
        (kind, key, table[key])
        for kind in ("package", "lib", "bin")
        for table in _tables(document.get(kind))
        for key in ("autotests", "test", "doctest", "harness")
        if key in table
    ]
    return [tables, profiles, switches]


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError, RecursionError:
        return {}


def _tables(value: object) -> list[dict[str, Any]]:
    return [one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)]
