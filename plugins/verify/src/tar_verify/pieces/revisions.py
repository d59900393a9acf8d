"""Two versions of a source, and the names that each imports, defines and uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .edits import Edit
from .trees import Node, Source

WORD = re.compile(rb"#?[^\W\d]\w*")


@dataclass(frozen=True)
class Revision:
    """A source before and after. One that is absent is empty."""

    old: Source
    new: Source
    reexports: bool = False
    """Whether it stands for a package, so that what it imports is there for others."""


def moved_statements(revisions: Sequence[Revision]) -> set[int]:
    """Return the keys of the top-level statements that only went to another file.

    What such a statement used to import must be known where it now is.
    """
    gone: dict[int, Revision] = {}
    for revision in revisions:
        now = {node.key for node in revision.new.root.children}
        gone |= {node.key: revision for node in revision.old.root.children if node.key not in now}
    moved = set()
    for revision in revisions:
        before = {node.key for node in revision.old.root.children}
        come = [n for n in revision.new.root.children if n.key in gone and n.key not in before]
        for node in come:
            needed = words_in(node) & _imported(gone[node.key].old)
            known = _imported(revision.new) | _bound(revision.new) if needed else needed
            if "import" not in node.roles and needed <= known:
                moved.add(node.key)
    return moved


def changes_binding(revision: Revision, edit: Edit) -> bool:
    """Return whether an edit to imports takes away or replaces a name that is in use."""
    return _loses_import(revision, edit) or _rebinds(revision, edit)


def _loses_import(revision: Revision, edit: Edit) -> bool:
    """Whether a name is no longer imported, though this file or its users may still need it."""
    lost = {word for node in edit.old for word in words_in(node)} - _imported(revision.new)
    if not (lost := lost - _bound(revision.new) - {b"import", b"from", b"as", b"use", b"const"}):
        return False
    return (revision.reexports and not edit.new) or not lost.isdisjoint(_used(revision.new))


def _rebinds(revision: Revision, edit: Edit) -> bool:
    """Whether a name that the code used already now stands for something else."""
    old, statement = revision.old, edit.place.within("import")
    come = {word for node in edit.new for word in words_in(node)} - _imported(old) - {b"as"}
    leaves = [leaf.text for leaf in statement.leaves()] if statement else []
    aliases = {
        alias
        for name, word, alias in zip(leaves, leaves[1:], leaves[2:], strict=False)
        if word == b"as" and name in come
    }
    return bool(come) and not (come | aliases).isdisjoint(_used(old) - _bound(old))


def imports_differ(revision: Revision) -> bool:
    """Return whether other names are imported."""
    return _imported(revision.old) != _imported(revision.new)


def words_in(node: Node) -> set[bytes]:
    """Return the names and keywords in a node."""
    return {leaf.text for leaf in node.leaves() if WORD.fullmatch(leaf.text)}


def _used(source: Source) -> set[bytes]:
    """The names in its code, other than in imports and after a dot."""
    rest = (node for node in source.root.children if "import" not in node.roles)
    return {
        leaf.text
        for node in rest
        for leaf in node.leaves()
        if leaf.kind == "identifier" and leaf.parent and not _follows_dot(leaf, leaf.parent)
    }


def _follows_dot(leaf: Node, parent: Node) -> bool:
    return (
        len(parent.children) > 1
        and parent.children[-1] is leaf
        and parent.children[-2].text == b"."
    )


def _imported(source: Source) -> set[bytes]:
    imports = (node for node in source.root.walk() if "import" in node.roles)
    return {word for node in imports for word in WORD.findall(source.text(node))}


def _bound(source: Source) -> set[bytes]:
    return {node.text for node in source.root.walk() if "binding" in node.roles}
