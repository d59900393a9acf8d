"""Mutants for what a rewrite may have changed on the way.

Tests that pass before and after a rewrite vouch for it only as far as they pinned what was there.
So each condition that it replaced is put back with its edge moved, and a test must notice that.
"""

import re
from collections.abc import Iterator, Sequence, Set

from .edits import Edit
from .model import Splice, Variant, difference, quoted
from .mutants import is_incidental, is_logging
from .parts import JOINERS
from .places import anchors_of
from .trees import Node, Source
from .undoing import splice_back

_MOST, _MOST_COMPARED = 6, 200
_NEIGHBOURS = {b"<": b"<=", b"<=": b"<", b">": b">=", b">=": b">"}
_INTEGER = re.compile(rb"\d{1,18}")


def edges_of_replaced(
    old: Source, new: Source, edits: Sequence[Edit], line: int, kept: Set[int]
) -> list[Variant]:
    """Return variants in which the edits are undone, and a condition that they lost is changed.

    Args:
        kept: The keys of the code that the change adds. What is among those has only moved.
    """
    undo, found = [splice_back(old, new, edit) for edit in edits], []
    for edit, splice in zip(edits, undo, strict=True):
        others = [one for one in undo if one is not splice]
        for node, place, before, after in _replaced(old, edit, splice):
            if node.key in kept or is_logging(old, node) or is_incidental(old, node, "condition"):
                continue
            for other in (*_edges(old, node), *_without_method(old, node, kept)):
                changed = Splice(splice.path, *place, before + other + after)
                text = f"with {quoted(other)}, where the old code had {quoted(old.text(node))}"
                found.append(Variant((changed, *others), line, text))
    return list({one.description: one for one in found}.values())[:_MOST]


def slips(
    new: Source, edits: Sequence[Edit], lost: Sequence[Node], known: Set[int]
) -> list[Variant]:
    """Return variants that undo the one detail in which a new call differs from a removed one.

    Args:
        lost: The calls that the change removed, and did not add elsewhere.
        known: The keys of all the removed code.
    """
    found = []
    calls = (n for e in edits for top in e.new for n in top.walk() if "call" in n.kind)
    for call in calls:
        if call.key in known or is_logging(new, call) or is_incidental(new, call, "value"):
            continue
        for other in lost[:_MOST_COMPARED]:
            if slip := _slip(call, other):
                start, end, then = slip
                before, after = new.data[call.start : start], new.data[end : call.end]
                text = difference(new.text(call), before + then + after)
                splice = Splice(new.path, start, end, then)
                found.append(Variant((splice,), call.line, text, [anchors_of(call)]))
    return list(dict.fromkeys(found))[:_MOST]


def _slip(call: Node, lost: Node) -> tuple[int, int, bytes] | None:
    """The span of a call that differs in one token or lacks a last argument, with the old text."""
    now, then = list(call.leaves()), list(lost.leaves())
    if len(now) < 2 or any(leaf.children for leaf in (*now, *then)):
        return None
    differing = [(a, b) for a, b in zip(now, then, strict=False) if a.text != b.text]
    if len(now) == len(then) and len(differing) == 1:
        # A variable may have been renamed, but a method's name or a value is meant.
        leaf, earlier = differing[0]
        return None if leaf.kind == "identifier" else (leaf.start, leaf.end, earlier.text)
    rest = [leaf.text for leaf in then[len(now) :]]
    if not differing and rest[:1] == [b","] and len(rest) in (2, 4):  # Or `, name = value`.
        return now[-1].end, now[-1].end, b", " + b"".join(rest[1:])
    return None


def _replaced(
    old: Source, edit: Edit, undo: Splice
) -> Iterator[tuple[Node, tuple[int, int], bytes, bytes]]:
    """The old nodes that an edit lies in or removes. Each comes with the span of the final file in
    which it is put back, and with the text that goes before and after it there."""
    for node, now in zip(edit.old_parent.upwards(), edit.new_parent.upwards(), strict=False):
        if node.is_statement or "block" in node.roles:
            break
        yield node, (now.start, now.end), b"", b""
    if edit.old and undo.data:
        start, end = edit.old[0].outer[0], edit.old[-1].outer[1]
        if (inside := undo.data.find(old.data[start:end])) >= 0:
            for node in (node for top in edit.old for node in top.walk()):
                first, last = node.start - start + inside, node.end - start + inside
                yield node, (undo.start, undo.end), undo.data[:first], undo.data[last:]


def _edges(source: Source, node: Node) -> Iterator[bytes]:
    """The node's text with a bound moved, with a part left out, or never or always true."""

    def with_child(child: Node, text: bytes) -> bytes:
        return source.data[node.start : child.start] + text + source.data[child.end : node.end]

    parts = node.children
    operators = [child for child in parts if "operator" in child.roles]
    if len(parts) == 3 and parts[1].text in JOINERS:
        yield from (source.data[slice(*part.outer)] for part in (parts[0], parts[2]))
    elif bounds := [one for one in operators if one.text in _NEIGHBOURS]:
        numbers = [child for child in parts if _INTEGER.fullmatch(child.text)]
        for number in numbers:
            yield from (with_child(number, b"%d" % (int(number.text) + by)) for by in (-1, 1))
        if len(numbers) < len(bounds):
            yield from (with_child(bound, _NEIGHBOURS[bound.text]) for bound in bounds)
    elif "condition" in node.roles:
        yield (never := source.semantics.never.encode().replace(b"{}", source.text(node)))
        yield source.semantics.negation.encode().replace(b"{}", never)


def _without_method(source: Source, node: Node, kept: Set[int]) -> Iterator[bytes]:
    """For a call such as `text.lower()`, whose method the new code does not name: its subject."""
    leaves = list(node.leaves()) if "call" in node.kind else []
    if len(leaves) > 2 and leaves[-2].text == b"." and leaves[-1].key not in kept:
        is_callee = leaves[-1].parent in (node, node.children[0])
        yield from [source.data[node.start : leaves[-2].start]] * is_callee
