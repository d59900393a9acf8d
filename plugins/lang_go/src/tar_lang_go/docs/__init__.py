"""Go: the standard library, required modules and the project itself."""

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from tar_toolkit.docs import (
    DocEntry,
    DocSource,
    DocsReader,
    SourceReader,
    Survey,
    leaf,
    unversioned,
)

from . import files

# Every question imports this module, so the parser and the survey wait until they are needed.
if TYPE_CHECKING:
    from tar_toolkit.docs import FolderAccess
    from tar_toolkit.toolchains import Project

    from ..toolchain import Go


class GoDocs(DocsReader):
    """Reads doc comments from the source files. `go` is never run."""

    language_words = ("golang",)
    ambiguous_words = ("go",)
    definition_keywords = ("func", "type", "const", "var")

    def survey(self, toolchain: Go, project: Project, access: FolderAccess) -> Survey:
        from .survey import survey

        found = survey(toolchain, project.name, access)
        found.reusable = not found.gaps  # The fingerprint misses a module that go.sum leaves out.
        return found

    def import_names(
        self, project: Project, source: DocSource, paths: Callable[[], list[str]]
    ) -> tuple[str, ...]:
        from .survey import import_names, module_path

        return import_names(module_path(project.root), source.root, paths())

    def enter(self, source: DocSource, folder: str) -> bool:
        return files.enter(source, folder)

    def wanted(self, source: DocSource, path: str) -> bool:
        return files.wanted(source, path)

    def extract(
        self, source: DocSource, reader: SourceReader, described: Callable[[], Any]
    ) -> list[DocEntry]:
        from .extract import extract

        return extract(source, reader)

    def plain_name(self, query: str) -> str:
        """`(*http.Client).Do` and `http.(*Client).Do` are `http.Client.Do`."""
        return re.sub(r"^([\w./-]+\.)?\(\*?([\w./-]+)\)(?=\.\w+$)", r"\1\2", query)

    def mention_names(self, source: DocSource) -> Iterable[str]:
        return leaf(unversioned(source.name)), *source.provides[:1]

    def standard_part(self, source: DocSource, name: str) -> DocSource | None:
        package = name.partition(".")[0]
        within = tuple(
            path
            for path in source.provides
            if path == package or f"/{unversioned(path)}".endswith(f"/{package}")
        )
        return source._replace(within=within) if within else None

    def standard_part_with(self, source: DocSource, path: str) -> DocSource | None:
        return self.standard_part(source, path.rpartition("/")[0])
