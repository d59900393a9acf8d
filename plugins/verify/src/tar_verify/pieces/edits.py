"""Finds the smallest differences between two syntax trees."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher

from .trees import Node

_LEAST_ALIKE = 0.5
_MOST_PAIRS = 2_500
_MOST_ALIGNED = 4_000_000


@dataclass(frozen=True, eq=False)
class Edit:
    """Siblings that gave way to others. Either list may be empty."""

    old: Sequence[Node]
    new: Sequence[Node]
    old_parent: Node
    new_parent: Node
    previous: Node | None = None
    """The last sibling before the place, in the new tree."""

    @property
    def is_of_statements(self) -> bool:
        """Whether whole statements changed, and not a part of one."""
        return "block" in self.new_parent.roles

    @property
    def following(self) -> Node | None:
        """For a deletion: the first sibling after the place, in the new tree."""
        siblings = self.new_parent.children
        after = siblings[siblings.index(self.previous) + 1 :] if self.previous else siblings
        return next(iter(after), None)

    @property
    def place(self) -> Node:
        """The node of the new tree that stands where it happened."""
        if self.new:
            return self.new[0]
        return self.following or self.previous or self.new_parent


def edits_between(old: Node, new: Node, moved: Set[int] = frozenset()) -> list[Edit]:
    """Return the edits that turn one file's tree into the other, in the order of the source.

    Args:
        moved: The keys of top-level statements that only moved to or from another file.
    """
    return list(_among_children(old, new, moved))


def wraps(outer: Sequence[Node], inner: Sequence[Node]) -> bool:
    """Return whether `outer` is `inner` with a little around it, such as a call or a guard."""
    if len(outer) != 1 or not inner:
        return False
    if inner[0].is_statement:
        return {node.key for node in inner} <= {n.key for n in outer[0].walk() if n.is_statement}
    near = (*outer[0].children, *(one for child in outer[0].children for one in child.children))
    return len(inner) == 1 and any(node.key == inner[0].key for node in near)


def _among_children(old: Node, new: Node, moved: Set[int] = frozenset()) -> Iterator[Edit]:
    olds, news = old.children, new.children
    if "block" in new.roles:  # The order of definitions does not matter.
        common = Counter(one.key for one in olds) & Counter(one.key for one in news)
        left = set(moved) | {n.key for n in news if common[n.key] == 1 and n.is_definition}
        olds, news = _without(olds, left), _without(news, left)
    elif sorted(one.key for one in olds) == sorted(one.key for one in news):
        yield Edit(olds, news, old, new)
        return
    for gone, come, end in _differing(olds, news):
        paired, done_old, done_new = _pairs(gone, come), 0, 0
        for at_old, at_new in (*paired, (len(gone), len(come))):
            if done_old < at_old or done_new < at_new:
                first = end - len(come) + done_new
                previous = news[first - 1] if first else None
                yield Edit(gone[done_old:at_old], come[done_new:at_new], old, new, previous)
            if at_old < len(gone):
                yield from _between(gone[at_old], come[at_new], old, new)
            done_old, done_new = at_old + 1, at_new + 1


def _without(nodes: Sequence[Node], keys: set[int]) -> list[Node]:
    """Less one node for each key, so that a second copy of a definition is still an edit."""
    left, kept = set(keys), []
    for node in nodes:
        if node.key in left:
            left.remove(node.key)
        else:
            kept.append(node)
    return kept


def _between(old: Node, new: Node, old_parent: Node, new_parent: Node) -> Iterator[Edit]:
    if old.key == new.key:
        return
    is_alike = old.kind == new.kind and old.text == new.text
    is_wrapped = _has_child(new, old) or _has_child(old, new)
    is_wrapped |= not new.is_statement and (wraps([new], [old]) or wraps([old], [new]))
    if is_alike and not is_wrapped and ("block" in new.roles or _may_descend(old, new)):
        yield from _among_children(old, new)
    else:
        yield Edit([old], [new], old_parent, new_parent)


def _has_child(outer: Node, inner: Node) -> bool:
    return any(child.key == inner.key for child in outer.children)


def _may_descend(old: Node, new: Node) -> bool:
    """Parts of two expressions that have nothing in common are no edits of one another."""
    return len(new.children) < 2 or new.is_statement or _likeness(old, new) > 0


def _differing(
    olds: Sequence[Node], news: Sequence[Node]
) -> Iterator[tuple[Sequence[Node], Sequence[Node], int]]:
    """The runs that differ, each with the index in `news` at which it ends."""
    shortest, head, tail = min(len(olds), len(news)), 0, 0
    while head < shortest and olds[head].key == news[head].key:
        head += 1
    while tail < shortest - head and olds[-1 - tail].key == news[-1 - tail].key:
        tail += 1
    olds, news = olds[head : len(olds) - tail], news[head : len(news) - tail]
    if len(olds) * len(news) > _MOST_ALIGNED:
        yield olds, news, head + len(news)
        return
    matcher = SequenceMatcher(None, [one.key for one in olds], [one.key for one in news], False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield olds[old_start:old_end], news[new_start:new_end], head + new_end


def _pairs(gone: Sequence[Node], come: Sequence[Node]) -> list[tuple[int, int]]:
    """The indexes of the nodes that are versions of one another, in order."""
    if not (gone and come) or len(gone) * len(come) > _MOST_PAIRS:
        return []
    if len(gone) == len(come) and not come[0].is_statement:
        return [(at, at) for at in range(len(gone))]
    if len(gone) == len(come) == 1 and not (gone[0].holds("block") or come[0].holds("block")):
        return [(0, 0)]
    pairs: list[tuple[int, int]] = []
    for at, old in enumerate(gone):
        first = pairs[-1][1] + 1 if pairs else 0
        scores = [(_score(old, come[other]), -other) for other in range(first, len(come))]
        if scores and (best := max(scores))[0] >= _LEAST_ALIKE:
            pairs.append((at, -best[1]))
    return pairs


def _score(old: Node, new: Node) -> float:
    if old.kind != new.kind:
        return 0
    if old.name and new.name and old.name.text == new.name.text:
        return 2
    return _likeness(old, new)


def _likeness(old: Node, new: Node) -> float:
    """The share of their tokens that two nodes have in common."""
    first, second = (Counter(leaf.text for leaf in node.leaves()) for node in (old, new))
    return 2 * (first & second).total() / (first.total() + second.total() or 1)
