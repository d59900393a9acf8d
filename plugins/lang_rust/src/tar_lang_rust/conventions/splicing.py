"""Puts a source file together from the product of one version and the tests of another."""

from collections.abc import Iterator

from .examples import examples_in
from .items import FOR_TESTS, Item, Items, Span

Edit = tuple[Span, str]


def with_tests(code: str, tests: str) -> str:
    """Return `code`, with the test items and doc tests of `tests` in place of its own.

    A test whose module, or whose documented item, `code` lacks is left out.
    """
    if not any(FOR_TESTS.search(text) or _may_have_examples(text) for text in (code, tests)):
        return code
    own, other = Items(code), Items(tests)
    if not (own.is_sound and other.is_sound):
        return _by_position(code, tests)
    edits = sorted((*_test_items(own, other), *_doc_tests(own, other)), key=lambda edit: edit[0])
    parts, position = list[str](), 0
    for (start, end), text in edits:
        parts += (own.text((position, start)), text)
        position = end
    return "".join((*parts, own.text((position, len(own.source)))))


def _may_have_examples(text: str) -> bool:
    return any(mark in text for mark in ("///", "//!", "/**", "/*!", "[doc"))


def _test_items(own: Items, other: Items) -> Iterator[Edit]:
    """An item keeps its place if it can, since a macro must be defined before it is used."""
    for key, item in own.by_key.items():
        if item.is_for_tests:
            wanted = other.text(other.by_key[key].span) if key in other.by_key else ""
            if wanted != own.text(item.span):
                yield item.span, wanted
    for key, item in other.by_key.items():
        container = own.by_key.get(key[:-1])
        if item.is_for_tests and key not in own.by_key and container and container.body:
            end = container.body[1]
            yield (end, end), f"\n{other.text(item.span)}\n"


def _doc_tests(own: Items, other: Items) -> Iterator[Edit]:
    for key, item in own.by_key.items():
        if not item.is_for_tests:
            twin = other.by_key.get(key, Item((0, 0)))
            outer, inner = _docs(other, twin.docs), _docs(other, twin.inner_docs)
            yield from _swap_docs(own, item.docs, item.span[0], outer, "///")
            if item.body:
                yield from _swap_docs(own, item.inner_docs, item.body[0], inner, "//!")


def _swap_docs(own: Items, docs: list[Span], start: int, wanted: str, mark: str) -> Iterator[Edit]:
    if _examples(_docs(own, docs)) != _examples(wanted):
        first, *rest = docs or [(start, start)]
        yield first, wanted or f"{mark} Some crates deny missing docs.\n"
        yield from ((span, "") for span in rest)


def _docs(items: Items, spans: list[Span]) -> str:
    return "".join(items.text(span).rstrip("\n") + "\n" for span in spans)


def _examples(docs: str) -> object:
    """What an attribute adds to the docs cannot be read as Markdown, so all of it counts."""
    attributes = [line for line in docs.split("\n") if line.startswith(("#[", "#!["))]
    return examples_in(docs), attributes


def _by_position(code: str, tests: str) -> str:
    """For a file that does not parse: by custom, the tests stand at its end."""
    (product, own), (other_product, wanted) = _halves(code), _halves(tests)
    if tests and _comment_examples(product) != _comment_examples(other_product):
        return tests
    return code if own == wanted else product + wanted


def _halves(text: str) -> tuple[str, str]:
    start = first.start() if (first := FOR_TESTS.search(text)) else len(text)
    return text[:start], text[start:]


def _comment_examples(text: str) -> object:
    lines = (line for line in text.split("\n") if line.lstrip().startswith(("///", "//!", "*")))
    return examples_in("\n".join(lines))
