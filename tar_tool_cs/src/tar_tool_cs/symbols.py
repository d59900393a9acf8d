"""Modes `def` and `outline`: where a name is defined, and what a file defines."""

import re
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches

from tar_toolkit.definitions import Definition, may_define
from tar_toolkit.wording import count
from tarloop import ToolError

from .answers import Answer, Hit, excerpt, quote
from .ranking import tier
from .scope import Scope

_DRESSING = re.compile(
    r"^(?:(?:export|async|def|class|func|function|type|interface|const|let|var)\s+)+|\([^()]*\)$"
)
_RECEIVER = re.compile(r"^\((?:\w+ )?\*?(\w+)\)[. ]")
_NAME = re.compile(r"#?[\w$]+")
_DATA = {"variable": 1, "constant": 1, "field": 1, "attribute": 2}
_KEYWORDS = {"python": (b"def", b"class"), "go": (b"func", b"type", rb"\)")}
_SCRIPT_KEYWORDS = (b"function", b"class", b"interface", b"type", b"const")

Found = tuple[str, Definition]


def name_parts(query: str) -> list[str]:
    """`Class.method`, also from `def method()`, `Class::method` or `(*Class).method`."""
    bare = _RECEIVER.sub(r"\1.", _DRESSING.sub("", query.strip().rstrip(":")))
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
        assert document.language
        path = document.path
        named_here = all(owner in path or owner.encode() in content for owner in owners)
        if named_here and may_define(content, document.language, name):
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
        keyword: re.compile(keyword + rb" (\w+)")
        for keywords in (*_KEYWORDS.values(), _SCRIPT_KEYWORDS)
        for keyword in keywords
    }
    names, mentions = set(), 0
    for document, content in scope.containing(b""):
        mentions += name.encode() in content
        for keyword in _KEYWORDS.get(document.language or "", _SCRIPT_KEYWORDS):
            names.update(declared[keyword].findall(content))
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
