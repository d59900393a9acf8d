"""Puts edits back, and tells which of them are themselves a change of value.

If `<` became `<=` and no test fails when that is undone, the old code is a mutant that survived.
That is not so where code was rewritten, since a refactor is meant to go unnoticed.
"""

from collections import Counter
from collections.abc import Sequence, Set

from .edits import Edit, wraps
from .model import Splice, Variant, difference
from .trees import Node, Source

_COMMUTATIVE = (b"+", b"*", b"==", b"!=", b"===", b"!==", b"&", b"|", b"&&", b"||", b"and", b"or")
_MOST_SHOWN_TOKENS = 12


def undone(old: Source, new: Source, edits: Sequence[Edit], line: int) -> Variant:
    """Return the variant in which these edits of one file are undone."""
    splices = tuple(splice_back(old, new, edit) for edit in edits)
    if len(edits) > 1:
        start = new.data.rfind(b"\n", 0, min(one.start for one in splices)) + 1
        rest = new.data[max(one.end for one in splices) :].partition(b"\n")[2]
        before = Variant(splices, line, "").applied({new.path: new.data})[new.path] or b""
        now, then = (data[start : len(data) - len(rest)] for data in (new.data, before))
        return Variant(splices, line, difference(now, then))
    (edit,), (splice,) = edits, splices
    now, then = new.data[splice.start : splice.end], splice.data or b""
    if not (edit.old and edit.new) and edit.is_of_statements:
        now, then = _text(new, edit.new), _text(old, edit.old)
    elif len(list(edit.new_parent.leaves())) <= _MOST_SHOWN_TOKENS and not edit.is_of_statements:
        before = new.data[edit.new_parent.start : splice.start]
        after = new.data[splice.end : edit.new_parent.end]
        now, then = before + now + after, before + then + after
    return Variant(splices, line, difference(now, then))


def changes_of_value(
    new: Source, edits: Sequence[Edit], new_names: Set[bytes]
) -> list[Sequence[Edit]]:
    """Return those edits of one function that cannot be a mere refactor, each with its partners.

    Args:
        new_names: The names that the change defines. Starting to use one is a refactor.
    """
    gone = [edit for edit in edits if not edit.new]
    come = [edit for edit in edits if not edit.old]
    swaps = [edit for edit in edits if edit.old and edit.new and _is_swap(edit, new_names)]
    found: list[Sequence[Edit]] = [[edit] for edit in swaps]
    is_rewritten = len(gone) + len(come) + len(swaps) < len(edits)
    if gone and come:
        removed = Counter(node.key for edit in gone for node in edit.old)
        if removed == Counter(node.key for edit in come for node in edit.new):
            return [*found, [*gone, *come]]  # The same statements, in another place.
    elif not is_rewritten:
        return [*found, *([edit] for edit in (*gone, *come))]
    # What a rewrite adds or drops may do its work in another way, but an error is an error.
    errors = sum(_count_errors(edit.new) - _count_errors(edit.old) for edit in edits)
    kept = {node.key for node in new.root.walk() if "message" in node.roles} if errors < 0 else None
    lost = (
        edit
        for edit in gone
        if kept is not None
        if any("message" in n.roles and n.key not in kept for o in edit.old for n in o.walk())
    )
    return [*found, *([edit] for edit in lost)]


def _count_errors(nodes: Sequence[Node]) -> int:
    return sum("message" in inner.roles for node in nodes for inner in node.walk())


def _is_swap(edit: Edit, new_names: Set[bytes]) -> bool:
    """Whether a token gave way to another, a value was wrapped, or an order changed."""
    old, new = edit.old, edit.new
    if any(leaf.text in new_names for node in new for leaf in node.leaves()):
        return False
    if sorted(node.key for node in old) == sorted(node.key for node in new):
        moved = (one for one, other in zip(new, old, strict=True) if one.key != other.key)
        is_free = len(new) == 3 and new[1].text in _COMMUTATIVE
        return not is_free and not all("unordered" in node.roles for node in moved)
    if len(old) == len(new) == 1 and old[0].text and new[0].text:
        return len(old[0].children) == len(new[0].children)
    is_braces = "block" in old[0].roles | new[0].roles
    is_named = ("unordered" in old[0].roles) != ("unordered" in new[0].roles)  # As an argument is.
    return not (is_braces or is_named) and (wraps(new, old) or wraps(old, new))


def is_respelling(source: Source, edit: Edit) -> bool:
    """Return whether an edit only replaces a token by its pack's synonym."""
    if not len(edit.old) == len(edit.new) == 1:
        return False
    (old,), (new,) = edit.old, edit.new
    spellings = {(old.text, new.text), (_with_next(old), _with_next(new))}
    return any((a.encode(), b.encode()) in spellings for a, b in source.semantics.synonyms)


def _with_next(node: Node) -> bytes:
    siblings = node.parent.children if node.parent else [node]
    return b" ".join(one.text for one in siblings[siblings.index(node) :][:2])


def splice_back(old: Source, new: Source, edit: Edit) -> Splice:
    """Return what undoes one edit."""
    path, parent, text = new.path, edit.new_parent, _text(old, edit.old)
    if edit.new and (edit.old or edit.is_of_statements):
        if not edit.old and len(edit.new) == len(parent.children) and parent.parent:
            text = new.semantics.no_statement.encode()
        return Splice(path, edit.new[0].outer[0], edit.new[-1].outer[1], text)
    if edit.is_of_statements and (beside := edit.following or edit.previous):
        start, end = beside.outer
        indent = new.data[new.data.rfind(b"\n", 0, start) + 1 : start]
        gap = b"\n" + (indent if indent.isspace() else b"")
        if edit.following:
            return Splice(path, start, start, text + gap)
        return Splice(path, end, end, gap + text)
    if not parent.parent:
        return Splice(path, 0, len(new.data), old.data)
    return Splice(path, parent.start, parent.end, old.text(edit.old_parent))


def _text(source: Source, nodes: Sequence[Node]) -> bytes:
    return source.data[nodes[0].outer[0] : nodes[-1].outer[1]] if nodes else b""
