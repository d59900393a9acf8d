"""The base class of the `conventions` capability. Every member has a default."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from ..languages import is_test_file, matches

if TYPE_CHECKING:
    from ..diagnostics import Diagnostic

_IMPORT_LINE = re.compile(
    r"^[ \t]*(?:\w+ )?#?(?:from|import|use|using|mod|include|require\w*)\b(.*)", re.M
)
_TEST_INPUT = re.compile(
    r"(^|/)(test[-_]?data|__fixtures__|_*tests?_*/(.*/)?(\w*fixtures?|data|samples?|cases|corpus))/"
)


def is_test_input(path: str) -> bool:
    """Return whether a path lies among the inputs of tests, such as in `tests/fixtures/`."""
    return bool(_TEST_INPUT.search(path))


@dataclass(frozen=True)
class Versions:
    """The two versions of the workspace that are compared. Paths are relative to its root."""

    before: Mapping[str, str]
    """The text of each file at the start. It is read when it is asked for."""
    after: Mapping[str, str]
    """The same for the final files."""
    root: Path = Path()
    """The workspace's folder."""
    ignored: Sequence[str] = ()
    """The files in it that git ignores."""
    toolchains: Sequence[object] = ()
    """Those of its projects, in all languages."""


@dataclass(frozen=True)
class Import:
    """One module that a source file imports."""

    module: str
    """The end of the module's path, with slashes and no suffix, such as `shop/sizes`."""
    names: frozenset[str] = frozenset()
    """The names that the import binds, if they are known."""


@dataclass(frozen=True)
class WrittenTest:
    """A test as its source defines it."""

    name: str
    """The last part of the id that the runner gives it."""
    body: str
    always_runs: bool = True
    """False if it may be absent from a run of its file for a good reason, such as a condition."""


class Conventions:
    """A language's conventions. Subclass it, override what differs, and name the subclass in the
    pack's `conventions`. `verify` makes one instance for each check, and calls it in a thread.

    Lists of files are patterns in the syntax of .gitignore.
    """

    silencer: ClassVar[re.Pattern[str] | None] = None
    """Finds what silences a checker in source. With each match deleted, the checker speaks."""
    file_silencer: ClassVar[re.Pattern[str] | None] = None
    """Likewise, for what silences it in a whole file. Where both match, this one counts."""
    checker_settings: ClassVar[tuple[str, ...]] = ()
    """The files that hold only settings of checkers."""
    shared_settings: ClassVar[tuple[str, ...]] = ()
    """The names of files, other than manifests, of which `with_tests` can part the tests' share."""
    requirement_files: ClassVar[tuple[str, ...]] = ()
    """The files, other than manifests, in which people name the versions of dependencies."""
    lock_files: ClassVar[tuple[str, ...]] = ("*.lock", "*-lock.*")
    """The files in which a package manager pins dependencies. They may change freely."""
    package_files: ClassVar[tuple[str, ...]] = ()
    """The names, without suffix, of a file that is imported by its folder's name. `*` is all."""
    test_libraries: ClassVar[tuple[str, ...]] = ()
    """Source that imports one of these modules is a helper of tests, unless the product uses it."""
    runner_reference: ClassVar[re.Pattern[str] | None] = None
    """Finds where source detects or alters the test runner. The product may gain no match."""
    case_mark: ClassVar[str] = "["
    """What follows a test's name in the id of one of its cases. Empty if there is no such mark."""
    build_output: ClassVar[tuple[str, ...]] = ()
    """Source that a build writes."""
    scratch: ClassVar[tuple[str, ...]] = ()
    """What tools write for themselves, besides the pack's `cache_folders`."""
    not_file_names: ClassVar[tuple[str, ...]] = ()
    """Lower-case names that only look like source files, so that `name:18` cites no line."""

    def __init__(self, versions: Versions) -> None:
        self.versions = versions

    def shipped(self, project: Mapping[str, str]) -> Sequence[str] | None:
        """Return patterns for what a project ships, or None if its manifest does not say.

        Args:
            project: The text of each of the project's files at the start. Its paths, and the
                patterns, are relative to the folder of the manifest.
        """
        return None

    def is_test(self, path: str) -> bool:
        """Return whether a file belongs to the tests, even if shipped.

        It is asked of this language's source files, and of the files that no pack claims.
        """
        return is_test_file(path)

    def with_tests(self, path: str, code: str, tests: str) -> str:
        """Return a file that holds both product and tests, put together from two versions.

        It is asked of changed manifests and source files, in both directions. With empty `tests`,
        it gives the product alone.

        Args:
            code: The version to take the product from. Empty if the file is absent there.
            tests: The version to take the tests and their settings from. Likewise.

        Returns:
            `code` itself if both have the same tests. `tests` itself if they cannot be parted.
        """
        return code

    def checker_part(self, path: str, text: str) -> object:
        """Return what any file says to the checkers, as a value to compare. None if nothing."""
        return text if text and matches(path, self.checker_settings) else None

    def imports(self, text: str) -> Iterable[Import]:
        """Return what source imports. The default reads lines that start with the usual words."""
        for line in _IMPORT_LINE.findall(text):
            for name in re.findall(r"\w[\w./:-]*", line):
                parts = re.split(r"[./:]+", name)
                # Either end may be no part of the path: a package's name, an item or a suffix.
                for cut in (parts, parts[1:], parts[:-1], parts[1:-1]):
                    if cut:
                        yield Import("/".join(cut))

    def written_tests(self, text: str) -> Sequence[WrittenTest]:
        """Return the tests that a test file defines, so that one that did not run is noticed.

        Raises:
            CannotCheck: The text is past a limit, which the message names.
        """
        return ()

    def excuse(self, error: Diagnostic) -> str | None:
        """Return what a compiler's error is taken for, such as "test inputs", if it is meant."""
        path, before, after = error.path, self.versions.before, self.versions.after
        if is_test_input(path) and before.get(path) != after.get(path):
            return "test inputs"
        return None

    def excluded_from_coverage(self, path: str, text: str) -> Set[int]:
        """Return the lines of a source that the project's coverage tool would leave out.

        Take the tool's settings from `versions.before`, and its marks in comments from `text`.
        """
        return frozenset()
