"""What a pack tells of its language, so that fewer tests need to run after a change."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass(frozen=True, kw_only=True)
class NameRules:
    """Lets a change to a module's declarations be followed by name.

    It suits a language whose tests share one process, in which each module is loaded once. Its
    patterns are searched for in source text.
    """

    bindings: Callable[[Node], dict[str, str] | None]
    """For a top-level statement that only imports or exports names: where each comes from, which
    is empty for an export. None for any other."""
    docstring: Callable[[Node], Node | None]
    """The statement that documents a file, or the definition whose name is the node's child."""
    plain_decorators: re.Pattern[bytes]
    """Matches a whole decorator that hands its definition to nobody."""
    implicit: re.Pattern[str]
    """Matches a whole top-level name that is used without being mentioned."""
    reflection: re.Pattern[bytes]
    """Code that looks at signatures, documentation or lists of members."""
    subclass_hooks: re.Pattern[bytes]
    """Code that learns of each new subclass."""
    writes: re.Pattern[bytes]
    """Code that changes an object. The group that matched is the name that leads to it."""
    shared_names: tuple[str, ...] = ()
    """Names that lead to what outlives a test, besides those that the module binds."""
    package_stem: str = ""
    """The stem of a file that stands for its folder."""


@dataclass(frozen=True, kw_only=True)
class ChangeRules:
    """How a language's sources are compared. The defaults are the cautious ones."""

    directives: re.Pattern[bytes] = re.compile(b"")
    """Found in each comment that has an effect."""
    is_compiled: bool = True
    """Whether a source can break the tests although none of it runs."""
    inline_test: re.Pattern[str] | None = None
    """Finds a test in a source that is not named like a test."""
    for_tests: Callable[[str, bytes], object] | None = None
    """Given the path and content of a file that is no source: all of it that can matter to a test
    that does not read it. None if that is not known."""
    names: NameRules | None = None
    """Without them, a change outside a function's body reaches all that loaded the file."""
