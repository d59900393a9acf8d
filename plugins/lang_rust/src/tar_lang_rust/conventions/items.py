"""Reads a source file as a list of items, and tells which of them only tests compile."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from tar_toolkit.conventions import WrittenTest

from ..syntax import SYNTAX

_TEST_MARK = (
    r"#\s*\[\s*(?:\w+::)*(?:\w+_)?(?:test|rstest|test_case|quickcheck|proptest|bench)\s*[\](]"
)
_TEST_CONDITION = r"#!?\s*\[\s*cfg\s*\(\s*(?:all\s*\((?:[^()]|\([^()]*\))*?)?\b(?:doc)?test\s*[,)]"
FOR_TESTS = re.compile(f"{_TEST_MARK}|{_TEST_CONDITION}")
"""Finds an attribute that makes its item a test, or a part of the tests."""

_CONTAINERS = ("mod_item", "impl_item", "trait_item", "enum_item", "struct_item")
_BEFORE_ITEM = ("attribute_item", "line_comment", "block_comment")
_MAX_DEPTH = 50

Key = tuple[str, ...]
"""Names an item by those around it, and so finds it in another version of the file."""
Span = tuple[int, int]


@dataclass
class Item:
    """An item with its attributes. Places count bytes."""

    span: Span
    is_for_tests: bool = False
    docs: list[Span] = field(default_factory=list)
    """Its doc comments."""
    inner_docs: list[Span] = field(default_factory=list)
    """Those that stand inside it, and start with `//!`."""
    body: Span | None = None
    """What lies between its braces, if it holds other items."""
    test_module: str | None = None
    """Its name, if it declares a module of tests that has a file of its own."""


class Items:
    """A file's items, but for those inside functions and inside the items of tests."""

    def __init__(self, text: str) -> None:
        self.source = text.encode()
        root = SYNTAX.parse(self.source).root_node
        self.is_sound = not root.is_error
        """False if a syntax error may have hidden where items begin and end."""
        whole = (0, len(self.source))
        self.by_key: dict[Key, Item] = {(): Item(whole, body=whole)}
        self._test_macros: set[str] = set()
        self._add(root, ())

    def text(self, *spans: Span) -> str:
        """Return what stands in these places."""
        return "".join(self.source[start:end].decode() for start, end in spans)

    def _add(self, body: Node, outer: Key) -> None:
        seen = Counter[str]()
        for before, node in _with_attributes(body, self.by_key[outer]):
            name = self._name(node)
            is_for_tests = self._is_for_tests(before, node)
            name += " for tests" * is_for_tests
            seen[name] += 1
            key = (*outer, f"{name} {seen[name]}")
            end = after.end_byte if (after := node.next_sibling) and after.type == "," else 0
            item = self.by_key[key] = Item(((before or [node])[0].start_byte, end or node.end_byte))
            item.is_for_tests, item.docs = is_for_tests, [_span(n) for n in before if _is_doc(n)]
            inner = node.child_by_field_name("body") if node.type in _CONTAINERS else None
            if is_for_tests and node.type == "mod_item" and not inner:
                item.test_module = _text(node.child_by_field_name("name"))
            if node.is_error or (
                node.has_error and _text(node).count("{") != _text(node).count("}")
            ):
                self.is_sound = False
            if inner and not is_for_tests and len(key) < _MAX_DEPTH:
                item.body = (inner.start_byte + 1, inner.end_byte - 1)
                self._add(inner, key)

    def _name(self, node: Node) -> str:
        fields = ("trait", "type") if node.type == "impl_item" else ("name", "macro", "argument")
        return " ".join((node.type, *(_text(node.child_by_field_name(one)) for one in fields)))

    def _is_for_tests(self, before: list[Node], node: Node) -> bool:
        if any(FOR_TESTS.match(_text(one)) for one in before):
            return True
        if node.type == "mod_item" and (body := node.child_by_field_name("body")):
            return _holds_only_tests(body)
        if node.type == "macro_definition" and re.search(_TEST_MARK, _text(node)):
            self._test_macros.add(_text(node.child_by_field_name("name")))
            return True
        call = re.match(r"(?:\w+::)*(\w+)!", _text(node))
        return bool(call and (call[1] in self._test_macros or FOR_TESTS.search(_text(node))))


def test_modules(text: str) -> set[str]:
    """Return the modules that a file declares for tests alone. "" stands for the file itself."""
    declared = {item.test_module for item in Items(text).by_key.values() if item.test_module}
    return declared | ({""} if _holds_only_tests(SYNTAX.parse(text.encode()).root_node) else set())


def written_tests(text: str) -> list[WrittenTest]:
    """Return the functions with `#[test]`, in modules at any depth."""
    found, waiting = [], [(SYNTAX.parse(text.encode()).root_node, False)]
    for body, is_conditional in waiting:
        is_conditional |= any(_is_condition(_text(one)) for one in body.named_children)
        for before, node in _with_attributes(body, Item((0, 0))):
            marks = [_text(one) for one in before if one.type == "attribute_item"]
            is_optional = is_conditional or any(_is_condition(f"#!{mark[1:]}") for mark in marks)
            inner = node.child_by_field_name("body")
            if inner and node.type == "mod_item":
                waiting.append((inner, is_optional))
            elif inner and any(re.match(r"#\[(\w+::)*test[\](]", mark) for mark in marks):
                name = _text(node.child_by_field_name("name"))
                found.append(WrittenTest(name, "\n".join((*marks, _text(inner))), not is_optional))
    return found


def _is_condition(attribute: str) -> bool:
    """Whether it is an inner `cfg` that asks for more than a test run, such as for a feature."""
    return attribute.startswith("#![cfg(") and attribute != "#![cfg(test)]"


def _holds_only_tests(body: Node) -> bool:
    inner = (one for one in body.named_children if one.type == "inner_attribute_item")
    return any(FOR_TESTS.match(_text(one)) for one in inner)


def _with_attributes(body: Node, owner: Item) -> Iterator[tuple[list[Node], Node]]:
    """Each item with the attributes and comments before it. Inner docs go to their owner."""
    before: list[Node] = []
    for node in body.named_children:
        if node.child_by_field_name("inner") or re.match(r"#!\[doc\s*=", _text(node)[:20]):
            owner.inner_docs.append(_span(node))
        elif node.type in _BEFORE_ITEM:
            before += [node] * bool(before or node.type == "attribute_item" or _is_doc(node))
        elif node.type not in ("inner_attribute_item", "empty_statement"):
            yield before, node
            before = []


def _is_doc(node: Node) -> bool:
    return bool(node.child_by_field_name("outer") or re.match(r"#\[doc\s*=", _text(node)))


def _span(node: Node) -> Span:
    return node.start_byte, node.end_byte


def _text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""
