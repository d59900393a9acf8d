"""Modes `def` and `outline`: where a name is defined, and what a file defines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from tar_toolkit.syntax import Definition, installed_syntaxes
from tar_toolkit.text import count
from tarloop import ToolError

from .answers import Answer, Hit, excerpt, quote
from .ranking import tier
from .scope import Scope

_ARGUMENTS = re.compile(r"\([^()]*\)$")
_AFTER_RECEIVER = re.compile(rb"\) (\w+)\(")
_RECEIVER = re.compile(r"^\((?:\w+ )?\*?(\w+)\)[. ]")
_NAME = re.compile(r"#?[\w$]+")
_DATA = {"variable": 1, "constant": 1, "field": 1, "attribute": 2}

Found = tuple[str, Definition]


def name_parts(query: str) -> list[str]:
    """`Class.method`, also from `def method()`, `Class::method` or `(*Class).method`."""
    keywords = "|".join(re.escape(word) for one in installed_syntaxes() for word in one.keywords)
    bare = re.sub(rf"^(?:\w+\s+)*(?:{keywords})\s+", "", query.strip().rstrip(":"))
    bare = _RECEIVER.sub(r"\1.", _ARGUMENTS.sub("", bare).rstrip("!"))
    parts = bare.replace("::", ".").replace(".prototype.", ".").lstrip(".").split(".")
    if not all(map(_NAME.fullmatch, parts)):
        raise ToolError(
            f"{quote(query)} is not a name. Give one such as `save` or `Model.save`, "
            "or use mode text, regex or ast."
        )
    return parts


def defined(scope: Scope, parts: list[str]) -> list[Found]:
    """The definitions of a name, the best first. Only files that may hold one are parsed."""
    *owners, name = parts
    found = []
    for document, content in scope.containing(name.encode()):
        assert document.syntax
        path = document.path
        named_here = all(owner in path or owner.encode() in content for owner in owners)
        if named_here and document.syntax.may_define(content, name):
            found += [
                (path, each)
                for each in scope.definitions(document, content)
                if each.qualified.endswith(name) and _is_named(path, each, parts)
            ]
    return sorted(found, key=_order)


def _is_named(path: str, definition: Definition, parts: list[str]) -> bool:
    """Whatever comes before the qualified name is a package or a module: part of the path."""
    qualified = definition.qualified.split(".")
    if parts[-len(qualified) :] != qualified[-len(parts) :]:
        return False
    folders = iter(re.split("[/.]", path))
    return all(part in folders for part in parts[: -len(qualified)])


def _order(found: Found) -> tuple[int, bool, int, int, str]:
    path, each = found
    return tier(path), each.local, _DATA.get(each.kind, 0), each.qualified.count("."), path


def _hit(path: str, definition: Definition, note: str, indent: int = 0) -> Hit:
    keys = ("name", "qualified", "kind", "signature", "start_line", "end_line")
    detail = {key: getattr(definition, key) for key in keys}
    text = excerpt(definition.signature, 1)
    return Hit(path, definition.line, definition.column, text, detail, note, indent)


def _hits(found: list[Found]) -> Iterator[Hit]:
    for path, each in found:
        note = f"{each.kind} {each.qualified}" if each.qualified != each.name else each.kind
        end = f", to line {each.end_line}" if each.end_line > each.line else ""
        yield _hit(path, each, note + end)


def search(scope: Scope, query: str) -> Answer:
    parts = name_parts(query)
    name = quote(".".join(parts))
    if found := defined(scope, parts):
        files = len({path for path, _ in found})
        verdict = f"{name}: {count(len(found), 'definition')} in {count(files, 'file')}."
        return Answer(verdict, len(found), files, _hits(found))
    verdict = f"No definition of {name}."
    if parts[1:] and (others := defined(scope, parts[-1:])):
        places = ", ".join(f"{each.qualified} ({path}:{each.line})" for path, each in others[:5])
        amount = count(len(others), "definition")
        advice = f"It may be inherited or re-exported. `{parts[-1]}` has {amount}: {places}"
        return Answer(verdict, advice=advice + (", ..." if others[5:] else "."))
    return Answer(verdict, advice=advice_for(scope, parts[-1]))


def advice_for(scope: Scope, name: str) -> str:
    """What to try when a name was not found."""
    declared = {
        syntax: [re.compile(re.escape(word.encode()) + rb" (\w+)") for word in syntax.keywords]
        for syntax in installed_syntaxes()
    }
    names, mentions = set(), 0
    for document, content in scope.containing(b""):
        mentions += name.encode() in content
        assert document.syntax
        for pattern in (*declared[document.syntax], _AFTER_RECEIVER):
            names.update(pattern.findall(content))
    spellings: dict[str, list[str]] = {}
    for each in sorted(names - {name.encode()}):
        spellings.setdefault(each.decode().lower(), []).append(each.decode())
    nearest = get_close_matches(name.lower(), spellings, cutoff=0.75)
    close = [spelling for each in nearest for spelling in spellings[each]]
    similar = f"Similar names: {', '.join(close)}. " if close else ""
    if mentions:
        return f"{similar}Mode text finds it in {count(mentions, 'file')}; dr looks in packages."
    return f"{similar}Mode text searches every kind of file; dr looks in installed packages."


def outline(scope: Scope, query: str) -> Answer:
    found = [
        (document.path, each)
        for document, content in scope.containing(b"")
        for each in scope.definitions(document, content)
    ]
    files = len({path for path, _ in found})
    where = quote(scope.where or ".")
    if not found:
        return Answer(f"No definitions in {where}.", advice="Use read to see a file.")

    # When not all fit, the outer classes and functions are the ones to keep.
    found.sort(key=lambda it: (it[1].local, it[1].kind in _DATA, it[1].depth, tier(it[0]), it[0]))
    hits = (
        _hit(path, each, f"to {each.end_line}" if each.end_line > each.line else "", each.depth)
        for path, each in found
    )
    verdict = f"{where}: {count(len(found), 'definition')} in {count(files, 'file')}."
    return Answer(verdict, len(found), files, hits, shorten=_by_name)


def _by_name(hit: Hit) -> Hit:
    return replace(hit, text=hit.detail["name" if hit.indent else "qualified"])
