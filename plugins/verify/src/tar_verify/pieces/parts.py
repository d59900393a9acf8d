"""Undoes the parts of a piece one at a time.

A test that fails without a whole piece needs some of it, and may have no use for the rest.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from .edits import Edit
from .model import Splice, Variant, difference
from .mutants import is_incidental, is_logging, steers_loop
from .places import anchors_of, changed_nodes
from .trees import Node, Source
from .undoing import undone

JOINERS = (b"and", b"or", b"&&", b"||")
_MOST = 6


def parts_of(new: Source, edits: Sequence[Edit], moved: Set[int]) -> list[Variant]:
    """Return variants that each lack one new statement, alternative or part of a condition.

    Args:
        moved: The keys of the code that the change took away from elsewhere.
    """
    added = [node for edit in edits for node in changed_nodes(edit)]
    # Something added to a condition is a part of the node that joins the two.
    nodes = [*added, *(edit.new_parent for edit in edits if not edit.is_of_statements)]
    found = []
    for node in dict.fromkeys(nodes):
        if any(outer.key in moved for outer in node.upwards()) or is_logging(new, node):
            continue
        role = "effect" if node.is_statement else "condition"
        if is_incidental(new, node, role) or (node.is_statement and node not in added):
            continue
        for whole, other, shown in _without_a_part(new, node, set(added)):
            splice = Splice(new.path, whole.start, whole.end, other)
            text = difference(new.text(whole), shown)
            found.append(Variant((splice,), node.line, text, [anchors_of(node)]))
    return found[:_MOST]


def lost_effects(
    old: Source, new: Source, edits: Sequence[Edit], words: Set[bytes]
) -> list[Variant]:
    """Return variants that each have a call back which a rewrite dropped.

    Args:
        words: Those of all the code that the change adds. A call of one of them was only rewritten.
    """
    found = []
    for edit in edits:
        if edit.is_of_statements:
            olds, last, own = edit.old, next(reversed(edit.new), None), set[bytes]()
        else:
            olds, last = [edit.old_parent.statement], edit.new_parent.statement
            own = {leaf.text for leaf in last.leaves()}
        for node in olds:
            name = _called(node) if "effect" in node.roles and "message" not in node.roles else None
            is_minor = is_logging(old, node) or is_incidental(old, node, "effect")
            if not name or name in words or name in own or is_minor:
                continue
            if not last:
                found.append(undone(old, new, [replace(edit, old=[node])], edit.place.line))
            else:
                indent = new.data[new.data.rfind(b"\n", 0, last.start) + 1 : last.start]
                gap = b"\n" + (indent if indent.isspace() else b"")
                is_exit = "return" in last.kind
                at = last.start if is_exit else last.end
                text = old.text(node) + gap if is_exit else gap + old.text(node)
                description = difference(b"", old.text(node))
                found.append(Variant((Splice(new.path, at, at, text),), last.line, description))
    return list(dict.fromkeys(found))[:_MOST]


def _called(statement: Node) -> bytes | None:
    call = next((node for node in statement.children if "call" in node.kind), None)
    return [leaf.text for leaf in call.children[0].leaves()][-1] if call and call.children else None


def _without_a_part(
    source: Source, node: Node, added: Set[Node]
) -> Iterator[tuple[Node, bytes, bytes]]:
    """Each as the node to replace, the source in its place, and how that is shown."""
    semantics, parts, parent = source.semantics, node.children, node.parent
    if node.is_statement:
        is_needed = "effect" in node.roles or _sets_again(node)
        if is_needed and node.within("function") and not steers_loop(node):
            yield node, semantics.no_statement.encode(), b""
        return
    if len(parts) == 3 and parts[1].text in JOINERS:
        for dropped, kept in ((parts[0], parts[2]), (parts[2], parts[0])):
            if dropped in added:
                yield node, *(source.data[slice(*kept.outer)],) * 2
    if "condition" not in node.roles or not parent or parent not in added or parent.is_statement:
        return
    # The lines that ran tell which branches of a statement did, but not those of an expression.
    if not any("block" in one.roles for one in parent.children):
        never = semantics.never.encode().replace(b"{}", source.text(node))
        yield node, semantics.negation.encode().replace(b"{}", never), b"(always true)"
        yield node, never, b"(never true)"


def _sets_again(statement: Node) -> bool:
    """Whether it gives a new value to a variable that it also reads."""
    names = [node.text for node in statement.head() if "binding" in node.roles]
    uses = [leaf.text for leaf in statement.leaves() if "binding" not in leaf.roles]
    is_target = "binding" in next(statement.leaves(), statement).roles
    return is_target and len(names) == 1 and names[0] in uses and not statement.holds("block")
