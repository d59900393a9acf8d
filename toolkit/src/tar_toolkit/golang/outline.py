"""A Go file's declarations, and the names that each gives and uses."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from tar_toolkit.syntax import syntax_of

if TYPE_CHECKING:
    from tree_sitter import Node

_DIRECTIVE = re.compile(rb"^(?:\xef\xbb\xbf)?[ \t]*//(?:go:|\s*\+build|line |export ).*\n.*", re.M)
_BY_THE_GO_COMMAND = re.compile(rb"func\s+(?:main|Test|Benchmark|Fuzz|Example)\w*")
_IMPORT = re.compile(rb'([\w.]*)[ \t]*["`]([^"`\n]+)["`]')
_WORD = re.compile(
    rb""""(?:[^"\\]+|\\.)*+"|`[^`]*`|'(?:[^'\\]+|\\.)*+'|//[^\n]*|/\*.*?\*/|([\w\x80-\xff]+|\.)""",
    re.S,
)
_LARGE_TABLE = 2_000


class Declaration(NamedTuple):
    text: bytes
    face: bytes
    """What other code can depend on: all but the body of a function that is not generic."""
    gives: frozenset[bytes]
    """Its names. A method counts as part of its receiver's type."""
    face_uses: frozenset[bytes]
    uses: frozenset[bytes]
    body: tuple[int, int] | None
    """Where a function's statements, or a large table's items, start and end."""
    kind: str
    method: bytes = b""
    """Its own name, if it is one."""


class Outline(NamedTuple):
    content: bytes
    imports: frozenset[tuple[bytes, bytes]]
    """Each one's alias, if any, and path."""
    fixed: frozenset[bytes]
    """What only the go command judges: directives, the package's name, functions with no body,
    and the signatures of `main` and of tests."""
    declarations: tuple[Declaration, ...]

    @property
    def imports_all(self) -> bool:
        return any(alias == b"." for alias, _ in self.imports)


def outline(content: bytes) -> Outline | None:
    """None if the file does not parse."""
    syntax = syntax_of(".go")
    assert syntax
    root = syntax.parse(content).root_node
    if root.has_error:
        return None
    imports, fixed, declarations = [], set(_DIRECTIVE.findall(content)), []
    for node in root.named_children:
        text, body = node.text or b"", node.child_by_field_name("body")
        if node.type == "import_declaration":
            imports += _IMPORT.findall(text.removeprefix(b"import"))
        elif node.type == "package_clause" or (text.startswith(b"func") and not body):
            fixed.add(text)
        if body:
            head = content[node.start_byte : body.start_byte]
            fixed |= {head} if _BY_THE_GO_COMMAND.match(head) else set()
            declarations.append(_function(node, text, head, body))
        elif node.type not in ("comment", "import_declaration", "package_clause"):
            declarations.append(_other(node, text))
    return Outline(content, frozenset(imports), frozenset(fixed), tuple(declarations))


def _words(text: bytes) -> frozenset[bytes]:
    return frozenset(_WORD.findall(text)) - {b""}


def _text(node: Node | None) -> bytes:
    return (node and node.text) or b""


def _function(node: Node, text: bytes, head: bytes, body: Node) -> Declaration:
    gives, generic, method = _text(node.child_by_field_name("name")), b"", b""
    if receiver := node.child_by_field_name("receiver"):
        method = gives
        types = (_text(one.child_by_field_name("type")) for one in receiver.named_children)
        gives, generic, _ = b" ".join(types).partition(b"[")
    uses, kind = _words(text), node.type.removesuffix("_declaration")
    if generic or node.child_by_field_name("type_parameters"):  # Its callers compile its body.
        return Declaration(text, text, _words(gives), uses, uses, None, kind, method)
    inside = body.start_byte + 1, body.end_byte - 1
    return Declaration(text, head, _words(gives), _words(head), uses, inside, kind, method)


def _other(node: Node, text: bytes) -> Declaration:
    specs = [
        spec
        for child in node.named_children
        for spec in (child.named_children if child.type.endswith("_list") else [child])
    ]
    names = [name for spec in (node, *specs) for name in spec.children_by_field_name("name")]
    uses, table = _words(text), None
    value = specs[0].child_by_field_name("value") if len(specs) == 1 else None
    literal = value.named_children[0] if value and value.named_children else None
    # With no dot it uses no import or method, and is no array whose items give its length.
    if literal and literal.type == "composite_literal" and b"." not in uses:
        items = literal.children[-1]
        if items.end_byte - items.start_byte > _LARGE_TABLE:
            table = items.start_byte + 1, items.end_byte - 1
    kind = node.type.removesuffix("_declaration")
    return Declaration(text, text, frozenset(map(_text, names)) - {b","}, uses, uses, table, kind)
