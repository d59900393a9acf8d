"""TypeScript and JavaScript: declarations with their comments."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from tar_toolkit.docs import (
    DocEntry,
    DocSource,
    DocsReader,
    SourceReader,
    Survey,
    leaf,
)

from . import files

# Every question imports this module, so the parser and the survey wait until they are needed.
if TYPE_CHECKING:
    from tar_toolkit.docs import FolderAccess
    from tar_toolkit.toolchains import Project

    from ..toolchain import Node


class TypeScriptDocs(DocsReader):
    """Reads declarations and their JSDoc, in TypeScript and in JavaScript."""

    language_words = ("typescript", "javascript")
    ambiguous_words = ("ts", "js", "node", "nodejs", "node.js")
    definition_keywords = ("class", "interface", "type", "function", "const", "var")
    customary_names: ClassVar[Mapping[str, str]] = {"z": "zod", "_": "lodash", "React": "react"}

    def survey(self, toolchain: Node, project: Project, access: FolderAccess) -> Survey:
        from .survey import survey

        return survey(toolchain, project.root, access)

    def is_project(self, project: Project) -> bool:
        """A package.json that only sets a folder's module type makes no project of it."""
        from tar_toolkit.docs import manifest_text

        manifest = manifest_text(project.root / "package.json")
        return '"name"' in manifest or 'ependencies"' in manifest

    def import_names(
        self, project: Project, source: DocSource, paths: Callable[[], list[str]]
    ) -> tuple[str, ...]:
        from .survey import own_name

        return own_name(project)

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
        return query.removeprefix("node:").replace(".prototype.", ".")

    def standard_part(self, source: DocSource, name: str) -> DocSource | None:
        if source.provides:
            return super().standard_part(source, name)
        # TypeScript's own library holds the globals, such as Array.from.
        return source if name[0].isupper() and "." in name else None

    def reexported(self, entry: DocEntry, name: str) -> DocEntry | None:
        if not entry.imports.startswith(f"import {{ {leaf(entry.name)} }}"):
            return None
        imports = f'import {{ {leaf(name)} }} from "{name.rpartition(".")[0]}"'
        return entry._replace(name=name, imports=imports, aliases=(entry.name, *entry.aliases))
