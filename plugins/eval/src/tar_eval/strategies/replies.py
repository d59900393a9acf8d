"""The changes that a reply without tools spells out."""

import re
from collections.abc import Iterator

from ..bundles import Bundle
from ..protection import is_protected
from ..task import is_plain
from ..trees import PLAIN, Changes, File

_LABEL = re.compile(r"\W*(?:file|edit)\W*?:[\s*`]*([^*`]+)[\s*`]*", re.I)
_FENCE = re.compile(r"\s*(`{3,})[\w+-]*\s*")
_EDIT = re.compile(r"^<{7}[^\n]*\n(.*?)^={7}\n(.*?)^>{7}", re.M | re.S)


def read_changes(reply: str, bundle: Bundle) -> Changes:
    """If no block names its file and only one file can be meant, the last block is for that."""
    blocks = list(_blocks(reply))
    shown = [p for p in bundle.task.relevant or bundle.codebase if not is_protected(p)]
    if blocks and len(shown) == 1 and not bundle.task.rubric and not any(p for p, _ in blocks):
        blocks = [(shown[0], blocks[-1][1])]
    changes: Changes = {}
    for path, block in blocks:
        if not is_plain(path):
            continue
        old = changes.get(path) or bundle.codebase.get(path)
        data = block.encode()
        if edits := _EDIT.findall(block):
            data = old.data if old else b""
            ending = "\r\n" if b"\r\n" in data else "\n"
            for pair in edits:
                before, after = (t.removesuffix("\n").replace("\n", ending).encode() for t in pair)
                data = data.replace(before, after, 1)
        changes[path] = File(data, old.mode if old else PLAIN)
    return {path: file for path, file in changes.items() if file != bundle.codebase.get(path)}


def _blocks(reply: str) -> Iterator[tuple[str, str]]:
    """Each closed code block, with the path that the line before it names, if any."""
    fence, path, body = "", "", list[str]()
    for line in reply.replace("\r\n", "\n").split("\n"):
        if fence and line.rstrip() == fence:
            yield path, "".join(body)
            fence, path = "", ""
        elif fence:
            body.append(f"{line.removeprefix(fence.rstrip('`'))}\n")  # A list indents its blocks.
        elif opened := _FENCE.fullmatch(line):
            fence, body = line[: opened.end(1)], []
        elif line.strip():
            label = _LABEL.fullmatch(line[:500])
            path = label[1].strip().removeprefix("./") if label else ""
