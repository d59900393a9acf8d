"""One Python file's declarations, imports and `__all__`, read without running it."""

import inspect
import re
from dataclasses import dataclass, field, replace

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
from .skeleton import skeleton

_BLOCKS = {"block", "if_statement", "elif_clause", "else_clause", "try_statement"}
_BLOCKS |= {"except_clause", "finally_clause", "with_statement"}
_DOTTED = re.compile(r"[A-Za-z_][\w.]*")
_SELF = re.compile(r"\((self|cls)\b(: [\w.\"]+)?(, /)?(, )?")
_WARNS = re.compile(r"warn\(.*DeprecationWarning|\._deprecated\(", re.DOTALL)
_ABOVE = re.compile(rb"[ \t]*+(?:#:(.*)|$)")
_COMMENT = re.compile(r"(?<=\s)#[^\n]*")


@dataclass
class Module:
    doc: str = ""
    declared: dict[str, Declaration] = field(default_factory=dict)
    imported: dict[str, str] = field(default_factory=dict)
    """Each local name with the dotted name that it stands for. Relative ones keep their dots."""
    assigned: dict[str, str] = field(default_factory=dict)
    """Each `name = other.name`."""
    stars: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)
    deprecated: bool = False
    """Whether importing it warns so."""
    closed: bool = False
    """Whether `listed` is the whole of `__all__`."""


def parse(path: str, data: bytes) -> Module:
    for code in (skeleton(data), data):
        if not (root := SYNTAX.parse(code).root_node).has_error:
            break
    module = Module(_docstring(root))
    _Scope(path, code, module, "").read(root)
    return module


class _Scope:
    def __init__(self, path: str, data: bytes, module: Module, owner: str) -> None:
        self.path, self.data, self.module, self.owner = path, data, module, owner

    def read(self, block: Node) -> None:
        for node in block.named_children:
            kind = node.type
            if kind == "expression_statement":
                self.statement(node)
            elif kind in ("function_definition", "class_definition"):
                self.definition(node, "")
            elif kind == "decorated_definition":
                *decorators, inner = node.named_children
                self.definition(inner, " ".join(node_text(each)[:60] for each in decorators))
            elif kind in ("import_statement", "import_from_statement"):
                self.imports(node)
            elif kind == "type_alias_statement":
                name = field_text(node, "left").partition("[")[0]
                self.add(
                    name,
                    "type",
                    signature_of(self.data, node),
                    _attribute_doc(self.data, node),
                    node,
                )
            elif kind in _BLOCKS and "__main__" not in field_text(node, "condition"):
                self.read(node)

    def add(
        self, name: str, kind: str, signature: str, doc: str, node: Node, made_by: str = ""
    ) -> None:
        known = self.module.declared.get(name)
        if not known or (doc and not known.doc) or (known.kind == "variable" and not known.doc):
            bases = (made_by,) if _DOTTED.fullmatch(made_by) and not self.owner else ()
            self.module.declared[name] = Declaration(
                kind, signature, doc, self.path, line_of(node), {}, bases, kind == "variable"
            )

    def definition(self, node: Node, decorators: str) -> None:
        name, body = field_text(node, "name"), node.child_by_field_name("body")
        if body is None:
            return
        doc = _docstring(body)
        if "deprecated(" in decorators:
            doc += "\n\nDeprecated."
        if node.type == "class_definition":
            self.klass(node, name, body, doc)
            return
        parameters = field_text(node, "parameters")
        parameters = one_line(_COMMENT.sub("", parameters) if "#" in parameters else parameters)
        returns = one_line(field_text(node, "return_type"))
        kind = "method" if self.owner else "function"
        signature = name + (_SELF.sub("(", parameters, 1) if self.owner else parameters)
        signature += f" -> {returns}" if returns else ""
        if "property" in decorators or "cache_readonly" in decorators:
            kind, signature = "property", f"{name}: {returns}" if returns else name
        elif self.data.startswith(b"async", node.start_byte):
            signature = f"async {signature}"
        if ".setter" not in decorators and ".deleter" not in decorators:
            self.add(name, kind, signature, doc, node)
        if name == "__init__" and self.owner:
            for statement in body.named_children:
                if self.data.startswith(b"self.", statement.start_byte):
                    self.statement(statement)

    def klass(self, node: Node, name: str, body: Node, doc: str) -> None:
        inner = Module()
        _Scope(self.path, self.data, inner, name).read(body)
        written = named_children(node.child_by_field_name("superclasses"))
        bases = [node_text(base).partition("[")[0] for base in written]
        bases = [base for base in bases if _DOTTED.fullmatch(base)]
        signature = f"class {name}"
        if made := inner.declared.get("__init__") or inner.declared.get("__new__"):
            signature += made.signature[made.signature.find("(") :].partition(" -> ")[0]
            doc = f"{doc}\n\n{made.doc}".strip()
        for alias, target in inner.assigned.items():
            if target in inner.declared:
                inner.declared[alias] = replace(inner.declared[target])
        members = {key: value for key, value in inner.declared.items() if key[0] != "_"}
        known = self.module.declared.get(name)
        if not known or not known.doc:
            dynamic = "__getattr__" in inner.declared
            self.module.declared[name] = Declaration(
                "class", signature, doc, self.path, line_of(node), members, tuple(bases), dynamic
            )

    def statement(self, statement: Node) -> None:
        node = statement.named_child(0)
        if node is None:
            return
        if self.data.startswith(b"__all__", node.start_byte):
            self.exports(node)
        elif node.type == "call":
            self.module.deprecated |= bool(_WARNS.search(node_text(node)[:2000]))
        elif node.type == "assignment":
            targets, value = [node], node.child_by_field_name("right")
            while value and value.type == "assignment":
                targets.append(value)
                value = value.child_by_field_name("right")
            for target in targets:
                self.assignment(target, value, statement)

    def assignment(self, node: Node, value: Node | None, statement: Node) -> None:
        name = field_text(node, "left").removeprefix("self.")
        if not name.isidentifier():
            return
        doc, declared = _attribute_doc(self.data, statement), one_line(field_text(node, "type"))
        if value and value.type in ("identifier", "attribute") and not doc:
            self.module.assigned.setdefault(name, node_text(value))
        signature = f"{name}: {declared}".removesuffix(": ")
        if value and value.type in ("integer", "float"):  # Other values may be passwords.
            signature += f" = {node_text(value)}"
        called = field_text(value, "function") if value else ""
        self.add(name, "variable", signature, doc, node, declared.strip("\"'") or called)

    def exports(self, node: Node) -> None:
        code = _COMMENT.sub("", node_text(node))
        first = not self.module.listed and node.type == "assignment"
        self.module.listed += re.findall(r"""["'](\w+)["']""", code)
        value = node.child_by_field_name("right")
        literal = value is not None and value.type in ("list", "tuple", "expression_list")
        self.module.closed = literal and "*" not in code and (first or self.module.closed)

    def imports(self, node: Node) -> None:
        origin = field_text(node, "module_name")
        prefix = origin if not origin or origin.endswith(".") else f"{origin}."
        for each in node.children_by_field_name("name"):
            if each.type == "aliased_import":
                name, alias = field_text(each, "name"), field_text(each, "alias")
                if name == alias and not self.module.closed:
                    self.module.listed.append(name)
            else:
                name = alias = node_text(each).partition(".")[0]
            self.module.imported.setdefault(alias, prefix + name)
        if node.named_children[-1].type == "wildcard_import":
            self.module.stars.append(origin)


def _string(statement: Node | None) -> str:
    if statement is None or statement.type != "expression_statement":
        return ""
    string = statement.named_child(0)
    if string is None or string.type != "string":
        return ""
    content = "".join(node_text(each) for each in string.named_children[1:-1])
    return inspect.cleandoc(content[:6000].replace("\\\n", "")).strip()


def _docstring(block: Node) -> str:
    return _string(next((each for each in named_children(block) if each.type != "comment"), None))


def _attribute_doc(data: bytes, statement: Node) -> str:
    """The string after an assignment, or the `#:` comments before it."""
    if doc := _string(statement.next_named_sibling):
        return doc
    lines: list[str] = []
    end = statement.start_byte - statement.start_point[1] - 1
    while end > 0 and (found := _ABOVE.match(data, start := data.rfind(b"\n", 0, end) + 1, end)):
        lines.append((found[1] or b"").decode(errors="replace").strip())
        end = start - 1
    return "\n".join(reversed(lines)).strip()
