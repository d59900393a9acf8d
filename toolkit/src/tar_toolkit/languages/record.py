"""The record by which a language pack describes its language."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

from .needs import EnvironmentLayout, SandboxNeeds

Capability = Literal[
    "toolchain",
    "projects",
    "checkers",
    "runner",
    "syntax",
    "packages",
    "docs",
    "conventions",
    "tasks",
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
    "tasks": "support for evaluation tasks",
}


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
    known_as: Mapping[Capability, str] = field(default_factory=dict)
    """By capability, what its tool's arguments and results call the language, if not `name`."""
    manifests: tuple[str, ...] = ()
    """A folder with one of these files is a project."""
    tests: tuple[str, ...] = ()
    """Its test files, in the syntax of .gitignore. The usual test folders need no mention."""
    test_settings: tuple[str, ...] = ()
    """The files that its test runners read as settings or load unasked, in the same syntax."""
    commented_json: tuple[str, ...] = ()
    """Its tools' JSON files that may hold comments, in the same syntax."""
    cache_folders: tuple[str, ...] = ()
    """Names of folders that its tools fill by themselves. They are never part of the workspace."""
    package_folders: tuple[str, ...] = ()
    """Names of folders, beside a manifest, in which each entry is an installed package."""
    package_caches: tuple[str, ...] = ()
    """The entries of those that are caches, and no packages."""
    bytecode_folders: tuple[str, ...] = ()
    """Names of folders with compiled copies of the sources beside them. They are never copied."""
    environment: EnvironmentLayout | None = None
    """If its packages are installed into environments that can have any name."""
    sandbox: SandboxNeeds = SandboxNeeds()  # noqa: RUF009 (It is immutable.)
    toolchain_settings: tuple[str, ...] = ()
    """Its keys in the user's `[toolchains]` table, besides its name."""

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
    tasks: str | None = None
    """For `tarloop eval` and `tarloop mine`."""

    def name_for(self, capability: Capability) -> str:
        """What the tool that uses this capability calls the language."""
        return self.known_as.get(capability, self.name)

    def has(self, capability: Capability) -> bool:
        """Whether the pack provides this capability. Nothing is imported."""
        return getattr(self, capability) is not None

    def load(self, capability: Capability) -> Any:
        """Import a capability, and return it.

        Raises:
            CannotCheck: The pack lacks it, or it cannot be imported. The message names both.
        """
        from tarloop import CannotCheck, explain  # Importing a pack must not import the core.

        if (reference := getattr(self, capability)) is None:
            raise CannotCheck(f"The {self.title} pack has no {_WORDS[capability]}.")
        try:
            return resolve_name(reference)
        except (ImportError, AttributeError, ValueError) as error:
            problem = f"The {self.title} pack cannot load its {_WORDS[capability]}"
            raise CannotCheck(f"{problem}: {explain(error)}") from error
