"""The project's Markdown and reST, one entry for each section."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from tar_toolkit.docs import MAX_DOC_CHARS, DocEntry, DocSource, DocsReader, SourceReader
from tar_toolkit.languages import installed

from .summaries import plain

_MARKDOWN = (".md", ".mdx", ".markdown")
_HEADING = re.compile(r" {0,3}#{1,6}[ \t]+(.*)")
_UNDERLINE = re.compile(r"([-=~^*+#\"'`])\1{2,}")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})")
_PART = re.compile(rf"(?s)\S.{{0,{MAX_DOC_CHARS - 1}}}(?!\S)|\S{{1,{MAX_DOC_CHARS}}}")
_HISTORY = re.compile(r"(^|/)(change(s|log)|history|news|releases?|licen[cs]e)\b", re.IGNORECASE)


class ProseReader(DocsReader):
    def enter(self, source: DocSource, folder: str) -> bool:
        name = folder.rpartition("/")[2]
        return not any(name in pack.package_folders for pack in installed())

    def wanted(self, source: DocSource, path: str) -> bool:
        # Some projects keep reST in .txt files.
        in_docs = path.endswith(".txt") and path.startswith(("docs/", "doc/"))
        return path.lower().endswith((*_MARKDOWN, ".rst")) or (
            in_docs and "requirements" not in path
        )

    def extract(
        self, source: DocSource, reader: SourceReader, described: Callable[[], Any]
    ) -> list[DocEntry]:
        return [entry for path in reader.files for entry in reader.parse(path, _parse) or ()]


def _parse(path: str, data: bytes) -> list[DocEntry]:
    text = data.decode()
    return list(sections(path, text, path.lower().endswith(_MARKDOWN)))


def sections(path: str, text: str, markdown: bool) -> Iterator[DocEntry]:
    """A long section comes in parts, so that all of its text can be found."""
    rank = int(bool(_HISTORY.search(path)))
    lines = re.split("\r\n?|\n", text)
    title, start, size, fence = path.rpartition("/")[2], 1, 0, ""
    body: list[str] = []
    for number, (line, after) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        heading = None
        if markdown and (mark := _FENCE.match(line)):
            fence = "" if fence and mark[1].startswith(fence) else fence or mark[1]
        elif not fence:
            if _UNDERLINE.fullmatch(line.rstrip()):
                continue
            if markdown and (found := _HEADING.match(line)):
                heading = found[1].rstrip(" #")
            elif (
                line.strip()
                and _UNDERLINE.fullmatch(after.rstrip())
                and not _FENCE.match(after * markdown)
            ):
                heading = line.strip()
        if heading or size + len(line) > MAX_DOC_CHARS:
            yield from _parts(DocEntry(title, "section", path=path, line=start, rank=rank), body)
            title = plain(heading[:200]).replace("`", "") if heading else title
            start, size, body = number, 0, []
        if not heading:
            body.append(line)
            size += len(line) + 1
    yield from _parts(DocEntry(title, "section", path=path, line=start, rank=rank), body)


def _parts(section: DocEntry, lines: list[str]) -> Iterator[DocEntry]:
    """More than one if a single line is too long."""
    return (section._replace(doc=doc) for doc in _PART.findall("\n".join(lines).strip()))
