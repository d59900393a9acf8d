"""How a language's tests skip themselves, so that a skip can be laid to the sandbox."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True, eq=False)
class SkipRules:
    """The words of a language's skips and conditions. Its pack must have `syntax` too."""

    tests: Literal["functions", "decorated", "titled"]
    """How a test is written: as a plain function, as a function or method with decorators, or as
    a call with a title and a body."""
    skips: tuple[str, ...]
    """The functions and methods that skip."""
    skips_if: Mapping[str, bool] = field(default_factory=dict)
    """Those that take a condition, each with the value of it that skips."""
    skipped_tests: tuple[str, ...] = ()
    """The functions that define a test that is skipped."""
    bare_tests: tuple[str, ...] = ()
    """The functions that define a skipped test when they are given only a title."""
    set_up: tuple[str, ...] = ()
    """The functions or hooks that run before each test."""
    marks: str | None = None
    """The variable that holds decorators for a whole file or class."""
    evaluates_strings: bool = False
    """Whether a condition that is a string is code."""

    constants: Mapping[str, object] = field(default_factory=dict)
    """Expressions whose value is known, such as the one for the platform."""
    environments: tuple[str, ...] = ()
    """Expressions for the mapping of environment variables."""
    variables_are_members: bool = False
    """Whether a variable can be read as a member of that mapping."""
    gets_variable: tuple[str, ...] = ()
    """The functions that return a variable's value."""
    unset: str | None = None
    """What they return for one that is not set."""
    looks_up_variable: str | None = None
    """The function that returns a variable's value, and whether it is set."""
    finds_program: tuple[str, ...] = ()
    """The functions that return a program's path, or nothing."""

    imports: Callable[[str, str], Iterable[str]]
    """From a file's path and text, the modules whose names it can use. One that starts with `/`
    is counted from the workspace's root, and any other may be the end of a module's path."""
    module_of: Callable[[str], str]
    """A file's module, as a path."""
    reuses_names: bool = False
    """Whether a local name is so often assigned again that only its last value counts."""
    assigns_outer_names: bool = True
    """Whether an assignment in a function can set a name of its file."""
    settings: tuple[str, ...] = ()
    """The files that may have a runner load `.env`."""
