"""One TypeScript or JavaScript file's declarations, imports and exports, with their comments."""

import re
from dataclasses import dataclass, field
from itertools import filterfalse

from tree_sitter import Node

from tar_toolkit.docs import (
    Declaration,
    declare,
    field_text,
    line_of,
    named_children,
    node_text,
    signature_of,
)
from tar_toolkit.syntax import syntax_of

from ..syntax import TYPESCRIPT_SYNTAX

_KINDS = {
    "function_declaration": "function",
    "function_signature": "function",
    "generator_function_declaration": "function",
    "class_declaration": "class",
    "abstract_class_declaration": "class",
    "interface_declaration": "interface",
    "type_alias_declaration": "type",
    "enum_declaration": "type",
}
_METHODS = {"method_signature", "method_definition", "abstract_method_signature"}
_FIELDS = {"property_signature", "public_field_definition", "field_definition"}
_MARGIN = re.compile(r"^[ \t]*\* ?", re.MULTILINE)
_NAME = re.compile(r"[\w$.]+")
_NESTED_GLOBAL = re.compile(rb"\n([ \t]+)global \{")  # The grammar knows only `declare global`.
_REFERENCE = re.compile(rb'/// *<reference path="([^"]+)"')
_EXPORTS = re.compile(r"(?:module\.)?exports(?:\.([\w$]+))?")
_REQUIRE = re.compile(r"""require\(['"]([^'"]+)['"]\)(?:\.([\w$]+))?""")
_HIDDEN = re.compile(r"\b(private|protected) ")


@dataclass
class Scope:
    """A file, or a `declare module` block."""

    doc: str = ""
    line: int = 1
    declared: dict[str, Declaration] = field(default_factory=dict)
    imported: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Each local name with its module and its name there; `*` for the module itself."""
    exported: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Likewise, with no module for a local name. `=` is the name of `export =`."""
    stars: list[str] = field(default_factory=list)
    closed: bool = False
    """Whether only what is marked as exported is."""


@dataclass
class File:
    scope: Scope = field(default_factory=Scope)
    ambient: dict[str, Scope] = field(default_factory=dict)
    globals: dict[str, Declaration] = field(default_factory=dict)
    references: list[str] = field(default_factory=list)
    is_module: bool = False


def parse(path: str, data: bytes) -> File:
    data = _NESTED_GLOBAL.sub(rb"\n\1declare global {", data)
    file = File(references=[found.decode() for found in _REFERENCE.findall(data)])
    root = (syntax_of(path) or TYPESCRIPT_SYNTAX).parse(data).root_node
    file.is_module = any(
        n.type in ("import_statement", "export_statement") for n in named_children(root)
    )
    file.scope.closed = ".d." not in path
    _Block(path, data, file, file.scope, "", "").read(root)
    return file


@dataclass
class _Block:
    path: str
    data: bytes
    file: File
    scope: Scope
    ambient: str
    namespace: str

    def read(self, block: Node | None) -> None:
        doc = ""
        for node in named_children(block):
            if node.type == "comment":
                doc = _comment(node) or doc
            else:
                self.statement(node, doc)
                doc = ""

    def statement(self, node: Node, doc: str) -> list[str]:
        """Returns the names that it declares."""
        kind = node.type
        if kind in _KINDS:
            return self.add(field_text(node, "name"), self.definition(node, doc))
        if kind in ("lexical_declaration", "variable_declaration"):
            found = [each for each in named_children(node) if each.type == "variable_declarator"]
            for each in filterfalse(self.requires, found):
                self.add(field_text(each, "name"), self.value(each, doc))
            return list(filter(_NAME.fullmatch, (field_text(each, "name") for each in found)))
        if kind in ("module", "internal_module"):
            return self.module(node, doc)
        if kind == "export_statement":
            self.export(node, doc)
        elif kind == "import_statement":
            self.imports(node)
        elif kind == "assignment_expression":
            self.commonjs(node, doc)
        elif kind in ("ambient_declaration", "expression_statement") and node.named_child_count:
            inner = node.named_children[0]
            if inner.type != "statement_block":
                return self.statement(inner, doc)
            scope = Scope(declared=self.file.globals)
            _Block(self.path, self.data, self.file, scope, self.ambient, "").read(inner)
        return []

    def add(self, name: str, declaration: Declaration) -> list[str]:
        if not _NAME.fullmatch(name):
            return []
        declare(self.scope.declared, name, declaration)
        return [name]

    def module(self, node: Node, doc: str) -> list[str]:
        name, body = field_text(node, "name"), node.child_by_field_name("body")
        if name.startswith(('"', "'")):
            scope = self.file.ambient.setdefault(name[1:-1], Scope(doc, line_of(node)))
            _Block(self.path, self.data, self.file, scope, name[1:-1], "").read(body)
            return []
        inner = Scope()
        within = f"{self.namespace}.{name}".lstrip(".")
        _Block(self.path, self.data, self.file, inner, self.ambient, within).read(body)
        members = {key: it for key, it in inner.declared.items() if not key.startswith("__")}
        for alias, (_, local) in inner.exported.items():
            if local in members and alias != local:
                members[alias] = members.pop(local)
            elif local not in members and alias not in ("=", "default"):
                members[alias] = Declaration("alias", alias, bases=self.base(local))
        found = Declaration("module", f"namespace {name}", doc, self.path, line_of(node), members)
        return self.add(name, found)

    def export(self, node: Node, doc: str) -> None:
        scope, origin = self.scope, field_text(node, "source")[1:-1]
        words = [child.type for child in node.children]
        inner = node.child_by_field_name("declaration")
        if inner:
            for name in self.statement(inner, doc):
                scope.exported["default" if "default" in words else name] = "", name
        elif "=" in words or "default" in words:
            value = node.named_children[-1]
            name = (
                node_text(value) if value.type in ("identifier", "member_expression") else "default"
            )
            if name == "default":
                self.add(name, self.definition(value, doc))
            scope.exported["=" if "=" in words else "default"] = "", name
            scope.closed = True
        elif "*" in words:
            scope.stars.append(origin)
        for child in named_children(node):
            if child.type == "namespace_export":
                scope.exported[node_text(child.named_child(0))] = origin, "*"
            elif child.type == "export_clause":
                scope.closed = scope.closed or not self.ambient
                for each in named_children(child):
                    if name := field_text(each, "name"):
                        scope.exported[field_text(each, "alias") or name] = origin, name

    def commonjs(self, node: Node, doc: str) -> None:
        target, value = (
            _EXPORTS.fullmatch(field_text(node, "left")),
            node.child_by_field_name("right"),
        )
        if not target or not value or self.file.is_module:
            return
        if target[1] or value.type != "object":
            self.assign(target[1] or "=", node, value, doc)
            return
        doc = ""
        for each in named_children(value):
            if each.type == "comment":
                doc = _comment(each) or doc
                continue
            name = field_text(each, "key") or field_text(each, "name") or node_text(each)
            if _NAME.fullmatch(name) and each.type != "spread_element":
                self.assign(name, each, each.child_by_field_name("value") or each, doc)
            doc = ""

    def assign(self, name: str, node: Node, value: Node, doc: str) -> None:
        """Export a local name, or a value that is defined in place."""
        local = "default" if name == "=" else name
        if value.type in ("identifier", "shorthand_property_identifier"):
            local = node_text(value)
        elif value.type == "unary_expression":  # Compilers begin with `exports.x = void 0`.
            return
        elif local not in self.scope.declared:
            body = value.child_by_field_name("body")
            kind = "class" if value.type == "class" else "function" if body else "variable"
            signature = signature_of(self.data, node, body or value).rstrip(" =>:")
            members = self.members(body)
            self.add(local, Declaration(kind, signature, doc, self.path, line_of(node), members))
        self.scope.exported[name] = "", local

    def imports(self, node: Node) -> None:
        origin, imported = field_text(node, "source")[1:-1], self.scope.imported
        for clause in named_children(node):
            if clause.type == "import_require_clause":
                imported[node_text(clause.named_child(0))] = field_text(clause, "source")[1:-1], "*"
            for each in named_children(clause) if clause.type == "import_clause" else ():
                if each.type == "identifier":
                    imported[node_text(each)] = origin, "default"
                elif each.type == "namespace_import":
                    imported[node_text(each.named_child(0))] = origin, "*"
                for one in named_children(each) if each.type == "named_imports" else ():
                    imported[field_text(one, "alias") or field_text(one, "name")] = (
                        origin,
                        field_text(one, "name"),
                    )

    def requires(self, node: Node) -> bool:
        """Whether a variable is CommonJS's import. If so, it is noted as one."""
        value, name = node.child_by_field_name("value"), node.child_by_field_name("name")
        if (
            not name
            or not value
            or not (found := _REQUIRE.fullmatch(signature_of(self.data, value)))
        ):
            return False
        if name.type == "identifier":
            self.scope.imported[node_text(name)] = found[1], found[2] or "*"
        for each in named_children(name):
            local = field_text(each, "value") or node_text(each)
            self.scope.imported[local] = found[1], field_text(each, "key") or local
        return True

    def base(self, written: str) -> tuple[str, ...]:
        """A base's name, with the place from which to look it up."""
        name = _NAME.match(written.lstrip(": ").removeprefix("typeof "))
        return ("\0".join((self.path, self.ambient, self.namespace, name[0])),) if name else ()

    def definition(self, node: Node, doc: str) -> Declaration:
        kind, body = _KINDS.get(node.type, "function"), node.child_by_field_name("body")
        signature = signature_of(self.data, node, body).rstrip(";")
        bases: tuple[str, ...] = ()
        for child in named_children(node):
            if child.type == "extends_type_clause":
                bases = tuple(
                    base for each in named_children(child) for base in self.base(node_text(each))
                )
            elif child.type == "class_heritage":
                bases = self.base(node_text(child).removeprefix("extends"))
        if node.type not in _KINDS and not body:
            kind, signature = "variable", "default"
        value = node.child_by_field_name("value")
        members = self.members(value or body) if kind != "function" else {}
        return Declaration(kind, signature, doc, self.path, line_of(node), members, bases)

    def value(self, node: Node, doc: str, kind: str = "variable") -> Declaration:
        """A variable or a field. Its value is left out: a constant may be a password."""
        value, annotation = node.child_by_field_name("value"), node.child_by_field_name("type")
        body = value.child_by_field_name("body") if value else None
        written = annotation.named_child(0) if annotation else None
        members = self.members(written)
        end = annotation if members else body or value
        signature = signature_of(self.data, node, end).rstrip(" =>;")
        if body or (written and written.type == "function_type"):
            kind = "function" if kind == "variable" else "method"
        named = written and written.type != "array_type" and kind == "variable"
        bases = self.base(node_text(written)) if named else ()
        return Declaration(kind, signature, doc, self.path, line_of(node), members, bases)

    def members(self, body: Node | None) -> dict[str, Declaration]:
        if not body or body.type not in ("class_body", "interface_body", "object_type"):
            return {}
        members: dict[str, Declaration] = {}
        doc = ""
        for node in named_children(body):
            if node.type in ("comment", "decorator"):
                doc = _comment(node) or doc
                continue
            name = field_text(node, "name") or field_text(node, "property")
            if name.isidentifier() and name[0] != "_" and name != "prototype":
                found = None
                if node.type in _METHODS:
                    signature = signature_of(self.data, node, node.child_by_field_name("body"))
                    kind = "property" if signature.startswith(("get ", "set ")) else "method"
                    found = Declaration(kind, signature, doc, self.path, line_of(node))
                elif node.type in _FIELDS:
                    found = self.value(node, doc, "property")
                if found and not _HIDDEN.match(found.signature):
                    declare(members, name, found)
            doc = ""
        return members


def _comment(node: Node) -> str:
    comment = node_text(node)
    if not comment.startswith("/**"):
        return ""
    doc = _MARGIN.sub("", comment[3:6000].removesuffix("*/")).strip()
    if "@summary" in doc or "@description" in doc:
        doc = re.sub(r"(?m)^@(name|category) .*\n?", "", doc)
        doc = re.sub(r"(?m)^@(summary|description)\s+", "", doc)
    return doc
