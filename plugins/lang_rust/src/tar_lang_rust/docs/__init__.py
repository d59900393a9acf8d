"""Rust: the standard library, the crates in the lock and the project itself."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tar_toolkit.docs import DocEntry, DocSource, DocsReader, SourceReader, Survey

# Every question imports this module, so the parser and the survey wait until they are needed.
if TYPE_CHECKING:
    from tar_toolkit.docs import FolderAccess
    from tar_toolkit.toolchains import Project

    from ..toolchain import Rust

_NOT_LIBRARY = ("tests", "benches", "examples", "target", "vendor")


class RustDocs(DocsReader):
    """Reads public items and their doc comments from the sources. Nothing is built."""

    language_words = ("rust",)
    definition_keywords = ("fn", "struct", "enum", "trait", "type", "const", "macro_rules!")
    separator = "::"

    def survey(self, toolchain: Rust, project: Project, access: FolderAccess) -> Survey:
        from .survey import survey

        return survey(toolchain, access)

    def import_names(
        self, project: Project, source: DocSource, paths: Callable[[], list[str]]
    ) -> tuple[str, ...]:
        from .survey import crate_name

        manifests = (path for path in paths() if path.endswith("Cargo.toml"))
        return tuple(filter(None, (crate_name((project.root / p).parent) for p in manifests)))

    def enter(self, source: DocSource, folder: str) -> bool:
        *above, name = folder.split("/")
        return name not in _NOT_LIBRARY or ("src" in above and name != "tests")

    def wanted(self, source: DocSource, path: str) -> bool:
        return path.endswith(".rs") or path.rpartition("/")[2] == "Cargo.toml"

    def extract(
        self, source: DocSource, reader: SourceReader, described: Callable[[], Any]
    ) -> list[DocEntry]:
        from .extract import extract

        return extract(source, reader)

    def plain_name(self, query: str) -> str:
        """`Vec::<T>::new` is `Vec::new`, and `vec!` is `vec`."""
        if not re.fullmatch(r"\w+(?:(?:::)?<[^<>]*>|::\w+)*(?:!(?:\(.*\)|\[.*\])?)?", query):
            return query
        return re.sub(r"(?:::)?<[^<>]*>|!.*", "", query)

    def import_line(self, name: str) -> str | None:
        return f"use {name.replace('.', '::')};"
