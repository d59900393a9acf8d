"""Reads from a test's source whether it asserts anything."""

import re
from collections.abc import Set

from tar_toolkit.conventions import Conventions, WrittenTest

_ASSERTS = re.compile(
    r"assert|expect|should|\bmust|\braise|\bthrow|\bpanic\b|fail|check|verif|compar|snapshot"
    r"|benchmark|\breject|\btest\w*\(",
    re.I,
)
_LITERAL = r"""(?:true|false|null|\d+|"[^"\n]*"|'[^'\n]*')"""
_SAYS_NOTHING = re.compile(
    rf"""^[\ \t]*(?://|\#(?!\[)).* | \bassert\ {_LITERAL}(?:\ ==\ {_LITERAL})?(?=,|$)
    | \b(?:self\.)?assert[.\w]*!?\({_LITERAL}(?:,\s*{_LITERAL})?\)
    | \bexpect\({_LITERAL}\)\.to\w+\({_LITERAL}?\)""",
    re.I | re.M | re.X,
)
_DEFINED = re.compile(r"\b(?:def|class|fn|func|function|const|let|var)\s+(\w+)")
_CALLED = re.compile(r"\b(\w++)\(")


def may_assert(
    test: WrittenTest, conventions: Conventions, helpers: Set[str] = frozenset()
) -> bool:
    """False only if it surely does not: no word of checking, and no call of a helper."""
    body = _SAYS_NOTHING.sub("", test.body)
    patterns = filter(None, (_ASSERTS, conventions.assertion))
    return any(one.search(body) for one in patterns) or not helpers.isdisjoint(
        _CALLED.findall(body)
    )


def defined_names(text: str) -> set[str]:
    """The functions, classes and variables that source defines."""
    return set(_DEFINED.findall(text))
