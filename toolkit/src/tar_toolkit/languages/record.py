"""The record by which a language pack describes its language."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from tarloop import CannotCheck, explain

Capability = Literal[
    "toolchain", "projects", "checkers", "runner", "syntax", "packages", "docs", "conventions"
]
_WORDS: dict[Capability, str] = {
    "toolchain": "toolchain",
    "projects": "rule for projects",
    "checkers": "checkers",
    "runner": "test runner",
    "syntax": "syntax support",
    "packages": "package manager support",
    "docs": "documentation reader",
    "conventions": "conventions",
}


@dataclass(frozen=True, kw_only=True)
class SandboxNeeds:
    """What the language's programs need in the sandbox. A pack is trusted, like any plugin."""

    variables: tuple[str, ...] = ()
    """The user's environment variables to pass on: names, or patterns with `*`."""
    fixed_variables: Mapping[str, str] = field(default_factory=dict)
    """Variables to set for every command. `{cache}` stands for the workspace's cache folder."""
    homes: Mapping[str, str] = field(default_factory=dict)
    """Folders of toolchains to show read-only. Each key is the variable that names one, and each
    value its usual place in the home folder."""
    readable: tuple[str, ...] = ()
    """More to show read-only, such as a package cache: glob patterns from the home folder."""
    hidden: tuple[str, ...] = ()
    """Files with credentials. An absolute one is the system's, and a relative one a glob pattern
    from each of `homes` and from each installation."""
    programs: tuple[str, ...] = ()
    """Programs on PATH that are often links into an installation elsewhere, which is then shown."""
    installation_markers: tuple[str, ...] = ()
    """Glob patterns. A folder with a `bin` folder and one of these is an installation."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    """A language pack: facts about a language, and what tarloop can do with it.

    Name one under the entry-point group `tarloop.languages`. Its module is imported by every
    command, so it should import nothing else. Each capability is optional, and is given as
    `"module:attribute"`, to be imported when it is first used.
    """

    name: str
    """The entry point's name, which settings and results use too."""
    title: str
    """For people, such as "Rust"."""
    suffixes: tuple[str, ...]
    """Those of its source files, each with its dot."""
    dialects: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """If the pack covers several languages, the suffixes of each."""
    manifests: tuple[str, ...] = ()
    """A folder with one of these files is a project."""
    tests: tuple[str, ...] = ()
    """Its test files, in the syntax of .gitignore. The usual test folders need no mention."""
    test_settings: tuple[str, ...] = ()
    """The files that its test runners read as settings or load unasked, in the same syntax."""
    cache_folders: tuple[str, ...] = ()
    """Names of folders that its tools fill by themselves. They are never part of the workspace."""
    package_folders: tuple[str, ...] = ()
    """Names of folders, beside a manifest, in which each entry is an installed package."""
    environment_markers: tuple[str, ...] = ()
    """A folder with one of these entries is an installed environment, whatever its name."""
    sandbox: SandboxNeeds = SandboxNeeds()

    toolchain: str | None = None
    """An async function from a context and a project to its `Toolchain`."""
    projects: str | None = None
    """A function that picks the projects from among the folders that have a manifest."""
    checkers: str | None = None
    """For `cc` and `sa`."""
    runner: str | None = None
    """For `tr`."""
    syntax: str | None = None
    """For `cs`, `read` and `edit`."""
    packages: str | None = None
    """For `dep`."""
    docs: str | None = None
    """For `dr`."""
    conventions: str | None = None
    """For `verify`: what a project ships, and what else in it belongs to its tests."""

    def has(self, capability: Capability) -> bool:
        """Whether the pack provides this capability. Nothing is imported."""
        return getattr(self, capability) is not None

    def load(self, capability: Capability) -> Any:
        """Import a capability, and return it.

        Raises:
            CannotCheck: The pack lacks it, or it cannot be imported. The message names both.
        """
        if (reference := getattr(self, capability)) is None:
            raise CannotCheck(f"The {self.title} pack has no {_WORDS[capability]}.")
        try:
            return resolve_name(reference)
        except (ImportError, AttributeError, ValueError) as error:
            problem = f"The {self.title} pack cannot load its {_WORDS[capability]}"
            raise CannotCheck(f"{problem}: {explain(error)}") from error
