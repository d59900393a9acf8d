"""A Go source's packages, with their exported declarations and doc comments."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from tree_sitter import Node

from tar_toolkit import definitions

from ..entries import Declaration, Entry, Export, declare, publish
from ..sources import Reader, Source
from ..syntax import children, head, line, part, text
from .files import builds

_CONSTRAINT = re.compile(rb"^//go:build (.*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"//(go:|nolint|line |export )")


@dataclass
class _File:
    package: str = ""
    doc: str = ""
    declared: dict[str, Declaration] = field(default_factory=dict)
    methods: list[tuple[str, str, Declaration]] = field(default_factory=list)


def extract(source: Source, reader: Reader, described: Callable[[], Any]) -> list[Entry]:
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
            yield Export(package, imports, Declaration("module", "", file.doc, path, 1), old)
            for name, found in tables[folder].items():
                public = name[0].isupper() or not imports
                members = {
                    key: member
                    for key, member in found.members.items()
                    if key[0].isupper() or (project and member.doc)
                }
                tables[folder][name] = found = replace(found, members=members)
                if public or (project and found.doc):
                    yield Export(f"{package}.{name}", imports, found, old + (not public))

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
    for node, doc in _commented(children(definitions.parse(data, "go").root_node)):
        kind = node.type
        if kind == "package_clause":
            file.package, file.doc = text(node.named_child(0)), doc
        elif kind in ("function_declaration", "method_declaration"):
            name, receiver = part(node, "name"), part(node, "receiver")
            signature = head(data, node, node.child_by_field_name("body"))
            sort = "method" if receiver else "function"
            found = Declaration(sort, signature, doc, path, line(node))
            if owner := re.search(r"(\w+)(\[.*\])?\s*\)$", receiver):
                file.methods.append((owner[1], name, found))
            elif name:
                file.declared[name] = found
        elif kind in ("type_declaration", "const_declaration", "var_declaration"):
            _group(path, data, node, doc, file)
    return file


def _group(path: str, data: bytes, group: Node, shared: str, file: _File) -> None:
    word = group.type.partition("_")[0]
    specs = [s for n in children(group) for s in (children(n) if "_list" in n.type else [n])]
    for spec, own in _commented(specs):
        written = spec.child_by_field_name("type")
        for name in filter(str.isidentifier, map(text, spec.children_by_field_name("name"))):
            doc = own or shared
            if word != "type":
                signature = f"{word} {name} {head(data, written) if written else ''}".strip()
                if (value := part(spec, "value")).isdigit():  # Other values may be passwords.
                    signature += f" = {value}"
                file.declared[name] = Declaration("variable", signature, doc, path, line(spec))
                continue
            members: dict[str, Declaration] = {}
            bases = []
            signature = f"type {head(data, spec)}"
            if written and written.type in ("struct_type", "interface_type"):
                signature = f"type {head(data, spec, written)} {written.type.partition('_')[0]}"
                body = written.named_child(0) if written.type == "struct_type" else written
                for item, about in _commented(children(body)):
                    names = [text(each) for each in item.children_by_field_name("name")]
                    if not names:
                        bases.append(re.split(r"[\[\s]", text(item).lstrip("*"))[0])
                    sort = "method" if item.type == "method_elem" else "property"
                    for each in filter(str.isidentifier, names):
                        members[each] = Declaration(sort, head(data, item), about, path, line(item))
            file.declared[name] = Declaration(
                "class", signature, doc, path, line(spec), members, tuple(bases)
            )


def _commented(nodes: list[Node]) -> Iterator[tuple[Node, str]]:
    """Each node with the comments that end on the line before it, or else the one beside it."""
    lines: list[str] = []
    end = -2
    for at, node in enumerate(nodes):
        if node.start_point[0] != end + 1:
            lines = []
        if node.type != "comment":
            after = [each for each in nodes[at + 1 : at + 2] if each.type == "comment"]
            beside = [_bare(text(a)) for a in after if a.start_point[0] == node.end_point[0]]
            yield node, "\n".join(lines).strip() or "".join(beside).strip()
            lines = []
        elif node.start_point[0] != end and not _DIRECTIVE.match(comment := text(node)):
            lines.append(_bare(comment))
        end = node.end_point[0]


def _bare(comment: str) -> str:
    return comment[2:-2].strip() if comment.startswith("/*") else comment[2:].removeprefix(" ")
