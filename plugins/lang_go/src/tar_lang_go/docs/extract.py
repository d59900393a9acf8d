"""A Go source's packages, with their exported declarations and doc comments."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from tar_toolkit.docs import (
    Declaration,
    DocEntry,
    DocSource,
    Export,
    SourceReader,
    declare,
    field_text,
    leaf,
    line_of,
    named_children,
    node_text,
    publish,
    signature_of,
    unversioned,
)

from ..syntax import SYNTAX
from .files import builds

_CONSTRAINT = re.compile(rb"^//go:build (.*)", re.MULTILINE)
_IMPORT = re.compile(r'(?:(?!import\b)\b(\w+) +)?"([^"\s]+)"')
_NAMED_TYPE = re.compile(r"(\w+\.)?[A-Z]\w*")
_DIRECTIVE = re.compile(r"//(go:|nolint|line |export )")


@dataclass
class _File:
    package: str = ""
    doc: str = ""
    imports: dict[str, str] = field(default_factory=dict)
    """Each imported path, by the name that the file calls it."""
    declared: dict[str, Declaration] = field(default_factory=dict)
    methods: list[tuple[str, str, Declaration]] = field(default_factory=list)


def extract(source: DocSource, reader: SourceReader) -> list[DocEntry]:
    folders: dict[str, list[tuple[str, _File]]] = defaultdict(list)
    for path in reader.files:
        if path.endswith("_test.go"):
            reader.count(path)
        elif (file := reader.parse(path, _parse)) and file.package:
            folders[path.rpartition("/")[0]].append((path, file))
    tables = {folder: _package(files) for folder, files in folders.items()}
    project = source.role == "project"

    def exports() -> Iterator[Export]:
        for folder, files in folders.items():
            if files[0][1].package == "main" and not project:
                continue
            module = "" if source.role == "standard" else source.provides[0]
            package = "/".join(filter(None, [module, folder]))
            imports = "" if package == "builtin" else f'import "{package}"'
            path, file = max(files, key=lambda each: len(each[1].doc))
            old = 2 * ("\nDeprecated:" in file.doc)
            # Code calls a package by its own name, which need not be the end of its path.
            called = files[0][1].package
            names = [(package, old)]
            if called not in (leaf(unversioned(package)), "main"):
                names.append((called, old + 1))
            itself = Declaration("module", "", file.doc, path, 1)
            yield from (Export(prefix, imports, itself, rank) for prefix, rank in names)
            for name, found in tables[folder].items():
                public = name[0].isupper() or not imports
                members = {
                    key: member
                    for key, member in found.members.items()
                    if key[0].isupper() or (project and member.doc)
                }
                tables[folder][name] = found = replace(found, members=members)
                if public or (project and found.doc):
                    for prefix, rank in names:
                        yield Export(f"{prefix}.{name}", imports, found, rank + (not public))

    def bases(declaration: Declaration) -> Iterator[Declaration | str]:
        table = tables[declaration.path.rpartition("/")[0]]
        for name in declaration.bases:
            if name in table or "." in name:
                yield table.get(name, name)

    return publish(exports(), bases, reader.uses)


def _package(files: list[tuple[str, _File]]) -> dict[str, Declaration]:
    table: dict[str, Declaration] = {}
    methods: dict[str, dict[str, Declaration]] = defaultdict(dict)
    for _, file in files:
        for name, found in file.declared.items():
            declare(table, name, found)
        for owner, name, found in file.methods:
            declare(methods[owner], name, found)
    for owner in methods.keys() & table.keys():
        table[owner] = replace(table[owner], members={**table[owner].members, **methods[owner]})
    return table


def _parse(path: str, data: bytes) -> _File:
    file = _File()
    if (constraint := _CONSTRAINT.search(data, 0, 3000)) and not builds(constraint[1].decode()):
        return file
    for node, doc in _commented(named_children(SYNTAX.parse(data).root_node)):
        kind = node.type
        if kind == "package_clause":
            file.package, file.doc = node_text(node.named_child(0)), doc
        elif kind == "import_declaration":
            for alias, imported in _IMPORT.findall(node_text(node)):
                file.imports[alias or leaf(unversioned(imported))] = imported
        elif kind in ("function_declaration", "method_declaration"):
            name, receiver = field_text(node, "name"), field_text(node, "receiver")
            signature = signature_of(data, node, node.child_by_field_name("body"))
            sort = "method" if receiver else "function"
            found = Declaration(sort, signature, doc, path, line_of(node))
            if owner := re.search(r"(\w+)(\[.*\])?\s*\)$", receiver):
                file.methods.append((owner[1], name, found))
            elif name:
                file.declared[name] = found
        elif kind in ("type_declaration", "const_declaration", "var_declaration"):
            _group(path, data, node, doc, file)
    return file


def _group(path: str, data: bytes, group: Node, shared: str, file: _File) -> None:
    word = group.type.partition("_")[0]
    specs = [
        s for n in named_children(group) for s in (named_children(n) if "_list" in n.type else [n])
    ]
    for spec, own in _commented(specs):
        written = spec.child_by_field_name("type")
        for name in filter(str.isidentifier, map(node_text, spec.children_by_field_name("name"))):
            doc = own or shared
            if word != "type":
                signature = (
                    f"{word} {name} {signature_of(data, written) if written else ''}".strip()
                )
                if (value := field_text(spec, "value")).isdigit():  # Other values may be passwords.
                    signature += f" = {value}"
                file.declared[name] = Declaration("variable", signature, doc, path, line_of(spec))
                continue
            members: dict[str, Declaration] = {}
            bases = []
            signature = f"type {signature_of(data, spec)}"
            if written and written.type in ("struct_type", "interface_type"):
                signature = (
                    f"type {signature_of(data, spec, written)} {written.type.partition('_')[0]}"
                )
                body = written.named_child(0) if written.type == "struct_type" else written
                for item, about in _commented(named_children(body)):
                    names = [node_text(each) for each in item.children_by_field_name("name")]
                    if not names:
                        bases.append(_type_name(item, file))
                    sort = "method" if item.type == "method_elem" else "property"
                    for each in filter(str.isidentifier, names):
                        members[each] = Declaration(
                            sort, signature_of(data, item), about, path, line_of(item)
                        )
            elif written and spec.type == "type_alias":
                bases.append(_type_name(written, file))
            # Internal packages are not read, and a type made from another has only its fields.
            dynamic = any("/internal/" in f"/{base.rpartition('.')[0]}/" for base in bases) or (
                spec.type != "type_alias" and bool(_NAMED_TYPE.fullmatch(node_text(written)))
            )
            file.declared[name] = Declaration(
                "class", signature, doc, path, line_of(spec), members, tuple(bases), dynamic
            )


def _type_name(node: Node, file: _File) -> str:
    """The name of an embedded or aliased type, with the full path of an imported package."""
    package, dot, name = re.split(r"[\[\s]", node_text(node).lstrip("*"))[0].rpartition(".")
    return file.imports.get(package, package) + dot + name


def _commented(nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    """Each node with the comments that end on the line before it, or else the one beside it."""
    lines: list[str] = []
    end = -2
    for at, node in enumerate(nodes):
        if node.start_point[0] != end + 1:
            lines = []
        if node.type != "comment":
            after = [each for each in nodes[at + 1 : at + 2] if each.type == "comment"]
            beside = [_bare(node_text(a)) for a in after if a.start_point[0] == node.end_point[0]]
            yield node, "\n".join(lines).strip() or "".join(beside).strip()
            lines = []
        elif node.start_point[0] != end and not _DIRECTIVE.match(comment := node_text(node)):
            lines.append(_bare(comment))
        end = node.end_point[0]


def _bare(comment: str) -> str:
    return comment[2:-2].strip() if comment.startswith("/*") else comment[2:].removeprefix(" ")
