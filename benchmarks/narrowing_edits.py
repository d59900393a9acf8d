"""Seeded edits of a project's product code, for narrowing.py.

They come from the grammars alone, and know nothing of how tests are chosen.
"""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tree_sitter import Node

from tar_toolkit.languages import is_test_file, language_of
from tar_toolkit.syntax import find_definitions, syntax_of

_PAIRS = (
    *(("==", "!="), ("===", "!=="), ("<", ">="), (">", "<="), ("+", "-"), ("*", "/")),
    *(("+=", "-="), ("&&", "||"), ("and", "or"), ("is", "is not"), ("in", "not in"), ("&", "|")),
)
_OPPOSITE = {a.encode(): b.encode() for pair in _PAIRS for a, b in (pair, pair[::-1])}
_TRUTHS = {b"true": b"false", b"false": b"true", b"True": b"False", b"False": b"True"}
_OPERATIONS = re.compile(r"binary_|_operator$|augmented_|compound_")
_FUNCTIONS = re.compile(
    r"(function|method)_(definition|declaration|item|expression)$|arrow_function"
)
_NUMBERS = ("integer", "number", "int_literal", "integer_literal")
_STRINGS = ("string_content", "string_fragment", "interpreted_string_literal_content")
_STATEMENTS = re.compile(r"(expression|assignment|return|raise|throw|defer|if|delete)_statement$")
_IMPORTS = ("import_statement", "import_from_statement", "import_spec", "use_declaration")
_RAISES = {
    "python": b"raise RuntimeError('edited')",
    "node": b"throw new Error('edited');",
    "go": b'if true { panic("edited") }',
    "rust": b'if true { panic!("edited"); }',
}
_DECORATORS = (b"staticmethod", b"property", b"__import__('functools').lru_cache(None)")
_IMPLICIT = ("__bool__", "__eq__", "__len__", "__iter__", "__repr__", "__getattr__")
_BUILT_IN = re.compile(rb"\b(len|isinstance|sorted|list|min|max|getattr|range|any|all|zip)\(")
_NOT_PRODUCT = re.compile(
    r"(^|/)(\.|(docs?|examples?|bench\w*|scripts?|tools|fuzz|website)/)"
    r"|\.config\.|(^|/)(setup|noxfile|conftest)\.py$"
)
_DATA = re.compile(r"/.*\.(json|ya?ml|toml|txt|csv|xml|html|snap|ini|cfg|sql|md|out)$")


class Edit(NamedTuple):
    """Some bytes of a file, and what takes their place."""

    kind: str
    path: str
    start: int
    end: int
    text: bytes

    def apply(self, source: bytes) -> bytes:
        return source[: self.start] + self.text + source[self.end :]


def seeded_edits(files: Mapping[str, bytes], language: str, seed: str) -> Iterator[Edit]:
    """Each edit once, the kinds by turns, so that the rare ones are tried as often as the rest."""
    chance, by_kind = random.Random(seed), defaultdict(list)
    ours = {path: files[path] for path in sorted(files) if not _NOT_PRODUCT.search(path)}
    sources = {
        path: source
        for path, source in ours.items()
        if (pack := language_of(path)) and pack.name == language and not is_test_file(path)
    }
    methods = _methods(sources)
    for path, source in ours.items():
        if path in sources:
            found = _in_source(path, source, language, methods, chance)
        else:
            found = _in_data(path, source, chance)
        for edit in found:
            by_kind[edit.kind].append(edit)
    for edits in by_kind.values():
        chance.shuffle(edits)
    while kinds := [kind for kind in sorted(by_kind) if by_kind[kind]]:
        chance.shuffle(kinds)
        yield from (by_kind[kind].pop() for kind in kinds)


def _methods(sources: Mapping[str, bytes]) -> dict[str, set[str]]:
    """The names of each class's methods."""
    found = defaultdict(set)
    for path, source in sources.items():
        for each in find_definitions(source, syntax) if (syntax := syntax_of(path)) else ():
            if each.kind == "method":
                found[each.qualified.rpartition(".")[0]].add(each.name)
    return found


def _in_data(path: str, data: bytes, chance: random.Random) -> Iterator[Edit]:
    if _DATA.search(path) and (words := list(re.finditer(rb"[A-Za-z]{2,}|\d+", data))):
        word = chance.choice(words)
        yield Edit("data file", path, word.end(), word.end(), b"1")


def _in_source(
    path: str, source: bytes, language: str, methods: Mapping[str, set[str]], chance: random.Random
) -> Iterator[Edit]:
    if not (syntax := syntax_of(path)):
        return
    waiting = [(syntax.parse(source).root_node, "module-level value")]
    while waiting:
        node, place = waiting.pop()
        if node.type == "mod_item" and b"#[test]" in (node.text or b""):
            continue
        for kind, start, end, text in _at_node(node, place, language, methods, chance):
            yield Edit(kind, path, start, end, text)
        if not _is_documentation(node):
            waiting += ((child, _place(node, child, place)) for child in node.children)
    for name in sorted(set(_BUILT_IN.findall(source))) if language == "python" else ():
        shadow = b"\n\ndef %b(*args, **options):\n    return None\n" % name
        yield Edit("shadowed name", path, len(source), len(source), shadow)


def _is_documentation(node: Node) -> bool:
    return node.is_extra or (
        node.type == "expression_statement" and node.children[0].type == "string"
    )


def _place(node: Node, child: Node, outer: str) -> str:
    """The kind of edit that it is to change a literal in a child."""
    if _FUNCTIONS.search(node.type) and outer != "constant":
        return "constant" if child == node.child_by_field_name("body") else "default"
    return "class-level value" if "class" in node.type and outer != "constant" else outer


def _at_node(
    node: Node, place: str, language: str, methods: Mapping[str, set[str]], chance: random.Random
) -> Iterator[tuple[str, int, int, bytes]]:
    text, start, end = node.text or b"", node.start_byte, node.end_byte
    is_python, parent = language == "python", node.parent
    if text in _OPPOSITE and parent and _OPERATIONS.search(parent.type):
        yield "operator", start, end, _OPPOSITE[text]
    elif text in _TRUTHS and not node.child_count:
        yield place, start, end, _TRUTHS[text]
    elif node.type in _NUMBERS and text.isdigit():
        yield place, start, end, b"%d" % (int(text) + 1)
    elif node.type in _STRINGS:
        yield place, start, start, b"x"
    elif node.type == "none" and place == "default":
        yield place, start, end, b"0"
    elif node.type in _IMPORTS:
        yield "deleted import", start, end, b"pass" * (is_python and node.start_point[1] > 0)
    elif node.type == "decorator":
        yield "decorator", start, end, b""
    if _STATEMENTS.search(node.type) and not _is_documentation(node):
        yield "deleted statement", start, end, b"pass" * is_python
    if node.type.startswith("if_") and (test := node.child_by_field_name("condition")):
        opposite = (b"not (%b)" if is_python else b"(!(%b))") % (test.text or b"")
        yield "condition", test.start_byte, test.end_byte, opposite
    body, name = node.child_by_field_name("body"), node.child_by_field_name("name")
    if not (body and name and body.named_children):
        return
    last = body.named_children[-1] if is_python else body.named_children[0]
    indent = b"\n" + b" " * last.start_point[1]
    if _FUNCTIONS.search(node.type):
        yield "raise", last.start_byte, last.start_byte, _RAISES[language] + indent
        yield "renamed function", name.end_byte, name.end_byte, b"_x"
        if is_python:
            line = b"@%b\n%b" % (chance.choice(_DECORATORS), b" " * node.start_point[1])
            yield "decorator", start, start, line
    elif node.type in ("class_definition", "class_declaration"):
        head = re.findall(r"\w+", text[: body.start_byte - start].decode(errors="replace"))
        own = methods.get((name.text or b"").decode(), set())
        inherited = {method for base in head for method in methods.get(base, ())}
        implicit = chance.choice(_IMPLICIT) if is_python else "toString"
        form = b"def %b(self, *args, **options): return None" if is_python else b"%b() {}"
        for method in sorted((inherited | {implicit}) - own):
            yield "override", last.start_byte, last.start_byte, form % method.encode() + indent
