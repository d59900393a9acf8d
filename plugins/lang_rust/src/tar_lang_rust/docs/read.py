"""One Rust file's items, imports and doc comments."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tree_sitter import Node

from tar_toolkit.docs import (
    Declaration,
    field_text,
    line_of,
    named_children,
    node_text,
    one_line,
    signature_of,
)

from ..syntax import SYNTAX

_KINDS = {
    **dict.fromkeys(("function_item", "function_signature_item", "macro_definition"), "function"),
    **dict.fromkeys(("struct_item", "enum_item", "union_item"), "class"),
    **dict.fromkeys(("const_item", "static_item"), "variable"),
    **dict.fromkeys(("type_item", "associated_type"), "type"),
    **dict.fromkeys(("field_declaration", "enum_variant"), "property"),
    "trait_item": "interface",
}
_NOT_BUILT = re.compile(r"#\[cfg\((?:all\()?(?:test|docsrs)\b")
_CONDITION = re.compile(r"#\[cfg\(.*?\)\]")
_DERIVE = re.compile(r"#\[proc_macro_derive\((\w+)")
_TYPE_NAME = re.compile(r"(?:&|'\w+ |mut |dyn )*(\[|[\w:]*)")
_DOC_ATTRIBUTE = re.compile(r'#!?\[doc = r?#*"(.*)"#*\]', re.DOTALL)
# The standard library uses syntax that is not stable yet, and that the grammar does not know.
_UNSTABLE = re.compile(
    rb"\[const\] |~const |const (?=(?:unsafe )?(?:trait|impl)\b)"
    rb"|(?:(?<=impl )|(?<=> ))const (?=[\w:]+[^;{=]*?\sfor\s)"
    rb"|(?:auto|final) (?=trait |fn )|super (?=let )"
)
_HIDDEN_LINE = re.compile(r"^ *#(?: .*)?\n", re.MULTILINE)


class Item(NamedTuple):
    """Something that a module declares or imports."""

    name: str
    """`*` for a glob import."""
    target: Declaration | Submodule | str
    """For an import, the path as it is written."""
    public: bool


@dataclass(eq=False)
class Submodule:
    """A `mod` item."""

    doc: str
    path: str
    """From its `path` attribute, if it has one."""
    body: Body | None
    """None if it is in a file of its own."""


@dataclass(eq=False)
class Body:
    """The content of a module."""

    doc: str = ""
    items: list[Item] = field(default_factory=list)
    impls: list[tuple[str, Declaration]] = field(default_factory=list)
    """Each type as it is written, with the members and the traits that it gains."""
    macros: list[Item] = field(default_factory=list)
    """Exported ones, which belong to the crate's root wherever they stand."""
    templates: dict[str, Body] = field(default_factory=dict)
    """What each macro that takes no arguments expands to."""
    invoked: list[str] = field(default_factory=list)
    """The macros that it calls, and that may declare more. `?` is code that was not understood."""


def parse(path: str, data: bytes) -> Body:
    """Read a file. Items inside a macro's braces count, as in `cfg_unix! { pub mod net; }`."""
    data = _UNSTABLE.sub(b"", data)
    return _File(path, data).body(SYNTAX.parse(data).root_node)


class _File:
    def __init__(self, path: str, data: bytes, offset: int = 0) -> None:
        self.path, self.data, self.offset = path, data, offset

    def body(self, block: Node | None, body: Body | None = None) -> Body:
        body = body or Body()
        inner = [_doc_line(node) for node in named_children(block) if _is_inner(node)]
        body.doc = body.doc or _joined(inner)
        body.invoked += ["?"] * any(
            node.is_error for node in (block, *named_children(block)) if node
        )
        for node, doc, attributes in _annotated(block):
            node = node.named_children[0] if node.type == "expression_statement" else node
            name, inside = field_text(node, "name"), node.child_by_field_name("body")
            public = _is_public(node) and "#[doc(hidden)]" not in attributes
            if node.type == "mod_item":
                path = re.search(r'#\[path = "(.*?)"', attributes)
                module = Submodule(doc, path[1] if path else "", inside and self.body(inside))
                body.items.append(Item(name, module, public))
            elif node.type == "use_declaration":
                paths = _imports(node.child_by_field_name("argument"), "")
                body.items += [Item(alias, path, public) for alias, path in paths]
            elif node.type == "extern_crate_declaration":
                body.items.append(Item(field_text(node, "alias") or name, f"::{name}", public))
            elif node.type == "impl_item":
                body.impls.append((_type_name(field_text(node, "type")), self.impl(node)))
            elif node.type == "foreign_mod_item":
                self.body(inside, body)
            elif node.type == "macro_invocation":
                self.invocation(node, body)
            elif node.type == "macro_definition":
                self.macro(node, doc, attributes, body)
            elif node.type in _KINDS:
                found = self.declaration(node, doc, attributes)
                if derive := _DERIVE.search(attributes):
                    name, found = derive[1], replace(found, signature=f"#[derive({derive[1]})]")
                elif "#[proc_macro" in attributes:
                    called = f"#[{name}]" if "#[proc_macro_attribute" in attributes else f"{name}!"
                    found = replace(found, signature=called)
                body.items.append(Item(name, found, public))
        return body

    def declaration(self, node: Node, doc: str, attributes: str) -> Declaration:
        kind, inside = _KINDS[node.type], node.child_by_field_name("body")
        # A constant's value may be a password, and a tuple's fields belong to its signature.
        end = node.child_by_field_name("value") or inside
        whole = kind == "property" or (inside and inside.type.startswith("ordered"))
        signature = signature_of(self.data, node, None if whole else end).rstrip(" =;,")
        signature = " ".join([*_CONDITION.findall(attributes), signature])
        doc += "\n\nDeprecated." * ("#[deprecated" in attributes)
        members, bases = {}, []
        if kind in ("class", "interface"):
            members = self.members(inside, node.type in ("enum_item", "trait_item"))
            bases = [node_text(n) for n in named_children(node.child_by_field_name("bounds"))]
        elif kind == "type":
            bases = [field_text(node, "type")]
        line, names = line_of(node) + self.offset, tuple(filter(None, map(_type_name, bases)))
        # A type gains methods from derives, macros and other crates' traits.
        return Declaration(kind, signature, doc, self.path, line, members, names, kind == "class")

    def members(self, block: Node | None, all_public: bool) -> dict[str, Declaration]:
        found: dict[str, Declaration] = {}
        for node, doc, attributes in _annotated(block):
            if node.type == "macro_invocation" and (wrapped := self.inside(node.children[-1])):
                found = wrapped[0].members(wrapped[1], all_public) | found
            elif node.type in _KINDS and (all_public or _is_public(node)):
                member = self.declaration(node, doc, attributes)
                kind = "method" if member.kind == "function" else "property"
                if "#[doc(hidden)]" not in attributes:
                    found.setdefault(field_text(node, "name"), replace(member, kind=kind, bases=()))
        return found

    def impl(self, node: Node) -> Declaration:
        inside, trait = node.child_by_field_name("body"), _type_name(field_text(node, "trait"))
        members = self.members(inside, bool(trait))
        if not trait:
            return Declaration("class", members=members)
        target = members.get("Target") if trait.endswith("Deref") else None
        bases = trait, _type_name(target.signature.partition("= ")[2]) if target else ""
        return Declaration("class", bases=tuple(filter(None, bases)))

    def macro(self, node: Node, doc: str, attributes: str, body: Body) -> None:
        name, rules = field_text(node, "name"), [n for n in node.children if n.type == "macro_rule"]
        patterns = [one_line(field_text(rule, "left")) for rule in rules]
        if patterns == ["()"] and (wrapped := self.inside(rules[0].children[-1])):
            body.templates[name] = wrapped[0].body(wrapped[1])
        if "#[macro_export" in attributes:
            signature = " | ".join(f"{name}!{pattern}" for pattern in patterns[:3])
            found = Declaration("function", signature, doc, self.path, line_of(node) + self.offset)
            body.macros.append(Item(name, found, "#[doc(hidden)]" not in attributes))

    def invocation(self, node: Node, body: Body) -> None:
        known, tokens = len(body.items), node.children[-1]
        # Such as `if #[cfg(unix)] { ... } else { ... }`: each branch holds items.
        branches = [n for n in tokens.named_children if self.data.startswith(b"{", n.start_byte)]
        chooses = field_text(node, "macro").endswith(("cfg_if", "cfg_select"))
        for tree in branches if chooses else [tokens]:
            if wrapped := self.inside(tree):
                wrapped[0].body(wrapped[1], body)
        if len(body.items) == known and field_text(node, "macro") != "compile_error":
            body.invoked.append(field_text(node, "macro").rpartition("::")[2])

    def inside(self, tokens: Node) -> tuple[_File, Node] | None:
        """What stands between a macro's brackets, parsed as a file of its own."""
        data = self.data[tokens.start_byte + 1 : tokens.end_byte - 1]
        if not re.search(rb"\b(?:pub|impl|mod|use|fn)\b", data):
            return None
        offset = self.offset + tokens.start_point[0]
        return _File(self.path, data, offset), SYNTAX.parse(data).root_node


def _annotated(block: Node | None) -> Iterator[tuple[Node, str, str]]:
    """Each item with its documentation and its attributes, unless it is only for tests."""
    lines: list[str] = []
    attributes = ""
    for node in named_children(block):
        if _is_inner(node):
            continue
        if node.type.endswith("_comment") or node.type == "attribute_item":
            lines.append(line := _doc_line(node))
            if node.type == "attribute_item" and not line:
                attributes += one_line(node_text(node))
        else:
            if node.named_child_count and not _NOT_BUILT.search(attributes):
                yield node, _joined(lines), attributes
            lines, attributes = [], ""


def _is_inner(node: Node) -> bool:
    return node.type == "inner_attribute_item" or bool(node.child_by_field_name("inner"))


def _doc_line(node: Node) -> str:
    if node.type.endswith("_comment"):
        return field_text(node, "doc")
    written = _DOC_ATTRIBUTE.fullmatch(node_text(node))
    return f"{written[1]}\n" if written else ""


def _joined(lines: list[str]) -> str:
    parts = textwrap.dedent("".join(lines)[:6000]).split("```")
    parts[1::2] = [_HIDDEN_LINE.sub("", example) for example in parts[1::2]]
    return "```".join(parts).strip()


def _is_public(node: Node) -> bool:
    return node_text(node.child(0)) == "pub" if node.child_count else False


def _type_name(written: str) -> str:
    found = _TYPE_NAME.match(written)
    return found[1].replace("[", "slice").rstrip(":") if found else ""


def _imports(node: Node | None, above: str) -> Iterator[tuple[str, str]]:
    """Each name that a `use` brings in, with its path."""
    if node is None or node.type.endswith("_comment"):
        return
    if node.type == "scoped_use_list":
        yield from _imports(
            node.child_by_field_name("list"), f"{above}{field_text(node, 'path')}::"
        )
    elif node.type == "use_list":
        for each in node.named_children:
            yield from _imports(each, above)
    else:
        path = above + (
            field_text(node, "path") if node.type == "use_as_clause" else node_text(node)
        )
        path = path.removesuffix("::self")
        yield field_text(node, "alias") or path.rpartition("::")[2], path.removesuffix("::*")
