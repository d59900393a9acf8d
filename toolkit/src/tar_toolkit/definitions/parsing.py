"""Which language a file is in, and its syntax tree."""

from __future__ import annotations

import os
import re
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import tree_sitter

Language = Literal["python", "typescript", "tsx", "javascript", "go"]

_SUFFIXES: dict[str, Language] = {
    ".py": "python",
    ".pyi": "python",
    ".pyw": "python",
    ".ts": "typescript",
    ".mts": "typescript",
    ".cts": "typescript",
    ".tsx": "tsx",
    ".js": "javascript",
    ".mjs": "javascript",
    ".cjs": "javascript",
    ".jsx": "javascript",
    ".go": "go",
}

# TypeScript's `<in out T>` and `export type *`. Blanking the keywords moves nothing else.
_BEYOND_THE_GRAMMAR = re.compile(
    rb"((?:[<,] ?|\n[ \t]*+)(?=in |out )|export (?=type \*))"
    rb"(type|(?:in out|in|out)(?= \w+(?: extends | =|[,>])))"
)


def language_of(path: str | os.PathLike[str]) -> Language | None:
    name = os.fspath(path)
    return _SUFFIXES.get(name[name.rfind(".") :])


@cache
def grammar(language: Language) -> tree_sitter.Language:
    import tree_sitter

    if language in ("typescript", "tsx"):
        load = getattr(import_module("tree_sitter_typescript"), f"language_{language}")
    else:
        load = import_module(f"tree_sitter_{language}").language
    return tree_sitter.Language(load())


@cache
def version(language: Language) -> str:
    """Changes whenever the definitions of the same bytes might: for the keys of a cache."""
    package = "typescript" if language == "tsx" else language
    specs = map(find_spec, (__name__, "tree_sitter", f"tree_sitter_{package}"))
    folders = [Path(spec.origin).parent for spec in specs if spec and spec.origin]
    files = sorted(path for folder in folders for path in folder.glob("*.*"))
    return (
        f"{language} {folders} {[(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, files)]}"
    )


def parse(source: bytes, language: Language) -> tree_sitter.Tree:
    import tree_sitter

    parser = tree_sitter.Parser(grammar(language))  # It is cheap, and threads must not share one.
    tree = parser.parse(source)
    if tree.root_node.has_error and language in ("typescript", "tsx"):
        plainer = _BEYOND_THE_GRAMMAR.sub(lambda found: found[1] + b" " * len(found[2]), source)
        return tree if plainer == source else parser.parse(plainer)
    return tree


def nodes_of(
    root: tree_sitter.Node, language: Language, kinds: tuple[str, ...], depth: int | None = None
) -> list[tree_sitter.Node]:
    """The nodes of these kinds, down to this depth, in no order."""
    import tree_sitter

    cursor = tree_sitter.QueryCursor(_query(language, kinds))
    if depth:
        cursor.set_max_start_depth(depth)
    return cursor.captures(root).get("it", [])


@cache
def _query(language: Language, kinds: tuple[str, ...]) -> tree_sitter.Query:
    import tree_sitter

    known = grammar(language)
    choices = " ".join(f"({kind})" for kind in kinds if known.id_for_node_kind(kind, True))
    return tree_sitter.Query(known, f"[{choices}] @it")


def parses(source: bytes, language: Language) -> bool:
    """Whether the grammar takes the source. It is more lenient than a compiler, and may lag one."""
    return not parse(source, language).root_node.has_error


def first_error(source: bytes, language: Language) -> tuple[int, int] | None:
    """The line and column where the source stops parsing, or None if it parses."""
    node = parse(source, language).root_node
    if not node.has_error:
        return None
    while inner := next((child for child in node.children if child.has_error), None):
        node = inner
    return Positions(source).of(node)


class Positions:
    """Lines and columns of nodes. It counts on from the last one, since a line may be very long."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._byte = self._column = 0

    def of(self, node: tree_sitter.Node) -> tuple[int, int]:
        (row, offset), byte = node.start_point, node.start_byte
        if not byte - offset <= self._byte <= byte:
            self._byte, self._column = byte - offset, 0
        self._column += len(self._source[self._byte : byte].decode("utf-8-sig", "replace"))
        self._byte = byte
        return row + 1, self._column + 1
