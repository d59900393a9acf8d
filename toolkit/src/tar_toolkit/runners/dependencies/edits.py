"""What differs between two versions of a source."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .outline import Key, Outline, Part

if TYPE_CHECKING:
    from tree_sitter import Node


@dataclass
class Edit:
    """Comments and layout are no part of it."""

    old: Outline
    new: Outline
    bodies: list[Key] = field(default_factory=list)
    heads: list[Key] = field(default_factory=list)
    """The functions whose signature or decorators changed."""
    documented: list[Part] = field(default_factory=list)
    """The definitions whose documentation changed."""
    added: list[Part] = field(default_factory=list)
    removed: list[Part] = field(default_factory=list)
    changes_loading: bool = False
    """Whether other code changed, which runs when the file is loaded."""

    @property
    def changes_declarations(self) -> bool:
        """Whether more changed than the bodies of functions."""
        old, new = self.old, self.new
        return (
            any((self.heads, self.documented, self.added, self.removed, self.changes_loading))
            or old.bindings != new.bindings
            or old.text(old.doc) != new.text(new.doc)
        )


def compare(old: Outline, new: Outline) -> Edit:
    """Compare two outlines that are whole."""
    edit = Edit(old, new)
    for key, before in old.functions.items():
        after = new.functions.get(key)
        if after and old.text(before.node) != new.text(after.node):
            (old_head, old_body) = old.head_and_body(before)
            (new_head, new_body) = new.head_and_body(after)
            edit.heads += [key] * (old_head != new_head)
            edit.bodies += [key] * (old_body != new_body)
    before_parts, after_parts = old.functions | old.others, new.functions | new.others
    for key in before_parts.keys() & after_parts.keys():
        if old.text(before_parts[key].doc) != new.text(after_parts[key].doc):
            edit.documented.append(after_parts[key])
    edit.added = _apart(new, [part for key, part in after_parts.items() if key not in before_parts])
    edit.removed = _apart(old, [p for key, p in old.functions.items() if key not in after_parts])
    edit.changes_loading = _skeleton(old, edit.removed) != _skeleton(new, edit.added)
    return edit


def _apart(outline: Outline, parts: list[Part]) -> list[Part]:
    """Those that can be told from the code around them: whole statements, and methods."""
    found: list[Part] = []
    classes = {part.key[0] for part in outline.others.values() if part.definition.kind == "class"}
    for part in sorted(parts, key=lambda part: part.node.start_byte):
        is_inside = found and part.node.start_byte < found[-1].node.end_byte
        shares_statement = sum(other.node == part.node for other in outline.others.values()) > 1
        if is_inside or part.key[1] or shares_statement:
            continue
        is_method = part.key in outline.functions and part.key[0].rpartition(".")[0] in classes
        if is_method or _statement(part.node).parent == outline.root:
            found.append(part)
    return found


def _statement(node: Node) -> Node:
    """A node with those around it that add nothing to it."""
    while (
        (parent := node.parent)
        and parent.parent
        and parent.byte_range == node.byte_range
        and "statement" in parent.type
    ):
        node = parent
    return node


def _skeleton(outline: Outline, without: list[Part]) -> list[bytes]:
    """The tokens of all that `Edit` does not list."""
    replaced = dict.fromkeys(outline.statements, b"")
    docs = (outline.doc, *(part.doc for part in outline.others.values()))
    replaced |= {doc.id: b"" for doc in docs if doc}
    replaced |= {part.node.id: repr(key).encode() for key, part in outline.functions.items()}
    replaced |= {_statement(part.node).id: b"" for part in without}
    return [token for _, token in outline.tokens(outline.root, replaced)]
