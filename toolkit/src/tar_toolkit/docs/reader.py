"""The base class of the `docs` capability."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from .sources import DocSource, SourceReader, Survey

if TYPE_CHECKING:  # Indexing processes import this module, and start sooner without the core.
    from tarloop import Context

    from ..toolchains import Project
    from .entries import DocEntry
    from .folders import FolderAccess


class DocsReader(ABC):
    """The `docs` capability: finds a language's packages, and reads their documentation.

    Subclass it, with `wanted` and `extract` to cover the project's own code, and `survey` to cover
    its dependencies. The rest refines the answers. It is made with no arguments, and keeps no
    state, since `extract` may run in another process.
    """

    language_words: ClassVar[tuple[str, ...]] = ()
    """Words by which a question names the language, as its first word or as in "in Rust"."""
    ambiguous_words: ClassVar[tuple[str, ...]] = ()
    """More such words, which have other meanings too. As the first word, they need a colon."""
    definition_keywords: ClassVar[tuple[str, ...]] = ()
    """Keywords that stand just before a name being defined. With them, a first answer to a name
    need not wait until every package is indexed."""
    customary_names: ClassVar[Mapping[str, str]] = {}
    """Short names that code gives to packages by custom, each with the full name."""
    separator: ClassVar[str] = "."
    """What answers put between the parts of a name. Entries always have dots."""
    global_module: ClassVar[str | None] = None
    """The module whose names need no import, if it has a name."""
    is_fallback: ClassVar[bool] = False
    """Whether to search its environment from a workspace that uses no language."""

    # What there is to search

    def survey(self, toolchain: Any, project: Project, access: FolderAccess) -> Survey:
        """List the standard library and the packages that a project can use. Runs in a thread.

        Args:
            toolchain: The project's, from the pack's `toolchain` capability.

        Raises:
            CannotCheck: They cannot be listed. The message becomes a gap in the answer.
        """
        gap = f"The {project.language} pack reads the project's own code, but not its dependencies."
        return Survey(environments=[toolchain.description], gaps=[gap])

    def environment_key(self, toolchain: Any, project: Project) -> Hashable:
        """Projects with equal keys share their packages, and are surveyed once."""
        return project

    def is_project(self, project: Project) -> bool:
        """Whether a project other than the first is a source of its own."""
        return True

    def import_names(
        self, project: Project, source: DocSource, paths: Callable[[], list[str]]
    ) -> tuple[str, ...]:
        """The names by which the workspace's own project is imported. `paths` lists its files."""
        return ()

    # Reading a source

    def enter(self, source: DocSource, folder: str) -> bool:
        """Whether to look for files in a folder, which is given from the source's root."""
        return True

    @abstractmethod
    def wanted(self, source: DocSource, path: str) -> bool:
        """Whether a file, given from the source's root, is one to read."""

    @abstractmethod
    def extract(
        self, source: DocSource, reader: SourceReader, described: Callable[[], Any]
    ) -> list[DocEntry]:
        """Read a source's files through `reader`, and return its public names. See `publish`.

        Args:
            described: Waits for the result of `describe`, and returns it.
        """

    async def describe(
        self, ctx: Context, source: DocSource, paths: Iterable[str]
    ) -> dict[str, Any]:
        """Find out what the files do not show, by running the source's `interpreter`.

        Returns:
            JSON data for `extract`. If it failed, the key `gap` says why.
        """
        return {}

    # Names

    def plain_name(self, query: str) -> str:
        """A query, with the language's other ways to write a name changed to the dotted one."""
        return query

    def mention_names(self, source: DocSource) -> Iterable[str]:
        """The words by which a question may name a package."""
        return source.name, *source.provides

    def standard_part(self, source: DocSource, name: str) -> DocSource | None:
        """The part of a standard library that a name points to, or None if it points to none.

        Narrow `within`, so that one name does not wait for the index of the whole library.
        """
        first = name.replace("/", ".").partition(".")[0].lower()
        return source if first in map(str.lower, source.provides) else None

    def standard_part_with(self, source: DocSource, path: str) -> DocSource | None:
        """The part of a standard library that holds a file. By default, the whole."""
        return source

    def part_label(self, part: DocSource) -> str:
        """What an answer calls such a part."""
        return " and ".join(part.within)

    def import_line(self, name: str) -> str | None:
        """The code that imports a full name, to show an entry under an alias that was asked for."""
        return None

    def reexported(self, entry: DocEntry, name: str) -> DocEntry | None:
        """An entry under `name`, by which another package exports it. None leaves it as it is."""
        return None
