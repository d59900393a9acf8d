"""The `docs` capability: what `dr` and the language packs share."""

from typing import TYPE_CHECKING

from ..exports import lazy_exports

if TYPE_CHECKING:
    from .entries import (
        MAX_DOC_CHARS,
        Declaration,
        DocEntry,
        Export,
        declare,
        leaf,
        publish,
        unversioned,
    )
    from .folders import FolderAccess, files_below, manifest_text, outside_workspace
    from .nodes import field_text, line_of, named_children, node_text, one_line, signature_of
    from .reader import DocsReader
    from .sources import MAX_FILE_BYTES, DocSource, SourceReader, SourceRole, Survey

__all__ = [
    "MAX_DOC_CHARS",
    "MAX_FILE_BYTES",
    "Declaration",
    "DocEntry",
    "DocSource",
    "DocsReader",
    "Export",
    "FolderAccess",
    "SourceReader",
    "SourceRole",
    "Survey",
    "declare",
    "field_text",
    "files_below",
    "leaf",
    "line_of",
    "manifest_text",
    "named_children",
    "node_text",
    "one_line",
    "outside_workspace",
    "publish",
    "signature_of",
    "unversioned",
]
__getattr__ = lazy_exports(
    __name__,
    {
        ".entries": "MAX_DOC_CHARS Declaration DocEntry Export declare leaf publish unversioned",
        ".folders": "FolderAccess files_below manifest_text outside_workspace",
        ".nodes": "field_text line_of named_children node_text one_line signature_of",
        ".reader": "DocsReader",
        ".sources": "MAX_FILE_BYTES DocSource SourceReader SourceRole Survey",
    },
)
