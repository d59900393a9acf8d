"""Takes apart the change to sources that a pack can parse."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property

from .edits import Edit, edits_between
from .model import Piece, Splice, Variant
from .mutants import is_logging, mutants_of
from .parts import lost_effects, parts_of
from .places import lines_of
from .revisions import WORD, Revision, changes_binding, imports_differ, moved_statements, words_in
from .rewrites import edges_of_replaced, slips
from .trees import Node
from .undoing import changes_of_value, is_respelling, undone

_MOST_REVERSALS = 4
_VERSION = re.compile(rb"(?i)_*version_*")


class ParsedChange:
    """The change to all parsed sources, since code can move between them.

    Args:
        is_mentioned: Whether any final source has this word.
    """

    def __init__(self, revisions: Sequence[Revision], is_mentioned: Callable[[str], bool]) -> None:
        self._revisions, self._is_mentioned = revisions, is_mentioned
        self.moved = moved_statements(revisions)
        """The keys of the top-level statements that only went to another file."""
        self._edits = [edits_between(r.old.root, r.new.root, self.moved) for r in revisions]

    def pieces(self) -> Iterator[Piece]:
        """Yield the pieces that need a test."""
        for revision, edits in zip(self._revisions, self._edits, strict=True):
            yield from self._pieces_in(revision, [part for e in edits for part in _parts(e)])

    def _pieces_in(self, revision: Revision, edits: list[Edit]) -> Iterator[Piece]:
        old, new = revision.old, revision.new
        edits = [edit for edit in edits if not self._needs_no_test(revision, edit)]
        quiet = [e for e in edits if self._is_rename(e) or _only_logs(revision, e)]
        yield from (Piece(new.path, "parsed", lines_of([edit])) for edit in quiet)
        edits = [edit for edit in edits if edit not in quiet]
        by_function = defaultdict[Node | None, list[Edit]](list)
        for edit in edits:
            if not _is_new_definition(edit):
                by_function[_outermost_function(edit.new_parent)].append(edit)
        values = [
            partners
            for alike in by_function.values()
            for partners in changes_of_value(new, alike, self._new_names)
        ]
        pieces = []
        for group in _neighbours(edits):
            pieces.append(piece := self._piece(revision, group, values))
            function = _outermost_function(group[0].new_parent)
            blocks = {edit.new_parent.within("block") for edit in group}
            is_signature = function and blocks.isdisjoint(function.walk())
            is_rewritten = len(by_function[function]) > len(group)
            if is_signature and is_rewritten and not (piece.mutants or piece.parts):
                piece.undo = None  # It follows the rewritten body, as `async` does, which is tried.
        is_all_value = pieces and len(edits) == sum(map(len, values))
        # Several tokens of one expression, as in `a * 2` and `a + a`, are more often a respelling.
        is_spread = len({edit.new_parent for edit in edits}) > 1 or imports_differ(revision)
        if is_all_value and is_spread and old.path == new.path:
            # Its parts may need one another, or an import, so that none can be undone alone.
            whole = Splice(new.path, 0, len(new.data), old.data)
            text = "with this file as it was"
            anchors = [one for piece in pieces for one in piece.lines.values()]
            pieces[0].mutants.append(Variant((whole,), pieces[0].line, text, anchors))
        yield from pieces

    def _piece(self, revision: Revision, group: list[Edit], values: list[Sequence[Edit]]) -> Piece:
        old, new, lines = revision.old, revision.new, lines_of(group)
        piece = Piece(new.path, "parsed", lines, undone(old, new, group, min(lines)))
        piece.is_new = _is_new_definition(group[0])
        piece.is_deletion = not any(edit.new for edit in group)
        own = [partners for partners in values if partners[0] in group][:_MOST_REVERSALS]
        reversals = [_reversal(revision, partners) for partners in own]
        piece.parts = [
            *(reversals if len(group) > 1 else ()),
            *lost_effects(old, new, group, self._added_words),
            *slips(new, group, self._lost_calls, self._removed_keys),
            *parts_of(new, group, self._removed_keys),
        ]
        piece.mutants = [
            *reversals,
            *mutants_of(new, group, self._removed_keys),
            *edges_of_replaced(old, new, group, piece.line, self._added_keys),
        ]
        return piece

    def _needs_no_test(self, revision: Revision, edit: Edit) -> bool:
        nodes = (*edit.old, *edit.new)
        if all(node.within("import") for node in nodes):
            return not changes_binding(revision, edit)
        if is_respelling(revision.new, edit) or (
            not edit.new and all(map(self._is_unused, edit.old))
        ):
            return True
        if not edit.new and all(self._is_spare_variable(edit, node) for node in edit.old):
            return True
        if (words := _swapped_words(edit)) and words[1] in (b"_", b"_" + words[0]):
            return "binding" in edit.new[0].roles and not edit.new[0].roles & {"name", "member"}
        names = (node for node in edit.place.statement.head() if "binding" in node.roles)
        is_literal = all(node.roles & {"string", "number"} for node in nodes)
        return is_literal and any(_VERSION.fullmatch(name.text) for name in names)

    def _is_unused(self, removed: Node) -> bool:
        """Whether it was a plain definition that no final source names."""
        if (name := removed.name) and removed.is_statement and removed.holds("function"):
            # A method may be called without its name, unless that is private.
            is_hidden = re.match(rb"[#_](?!_)", name.text) or (
                removed.parent and removed.parent.within("function")
            )
            if is_hidden and not self._is_mentioned(name.text.decode(errors="replace")):
                return not any(node.kind == "decorator" for node in removed.head())
        if not (removed.is_statement and removed.parent and not removed.parent.parent):
            return False
        if any(node.kind == "decorator" for node in removed.head()):
            return False
        bound = (
            [] if removed.holds("block") else [n for n in removed.walk() if "binding" in n.roles]
        )
        names = [removed.name] if removed.name else bound
        return bool(names) and not any(
            "member" in name.roles or self._is_mentioned(name.text.decode(errors="replace"))
            for name in names
        )

    def _is_spare_variable(self, edit: Edit, removed: Node) -> bool:
        """Whether it only set a variable that its function no longer has, and its calls remain."""
        function = _outermost_function(edit.new_parent)
        if not (function and removed.is_statement) or removed.holds("block"):
            return False
        names = {node.text for node in removed.walk() if "binding" in node.roles}
        calls = {node.key for node in removed.walk() if "call" in node.kind or "macro" in node.kind}
        return bool(names) and names.isdisjoint(words_in(function)) and calls <= self._added_keys

    @cached_property
    def _removed_keys(self) -> set[int]:
        removed = (node for edits in self._edits for edit in edits for node in edit.old)
        return {inner.key for node in removed for inner in node.walk()}

    @cached_property
    def _lost_calls(self) -> list[Node]:
        removed = (node for edits in self._edits for edit in edits for node in edit.old)
        calls = (inner for node in removed for inner in node.walk() if "call" in inner.kind)
        return [call for call in calls if call.key not in self._added_keys]

    @cached_property
    def _added_words(self) -> set[bytes]:
        added = (node for edits in self._edits for edit in edits for node in edit.new)
        return {word for node in added for word in words_in(node)}

    @cached_property
    def _added_keys(self) -> set[int]:
        added = (node for edits in self._edits for edit in edits for node in edit.new)
        return {inner.key for node in added for inner in node.walk()}

    def _is_rename(self, edit: Edit) -> bool:
        return _swapped_words(edit) in self._renames

    @cached_property
    def _renames(self) -> set[tuple[bytes, bytes]]:
        """Each old name with its new one, where both its definition and its uses changed."""
        edits = [edit for some in self._edits for edit in some]
        times, found = Counter(map(_swapped_words, edits)), set[tuple[bytes, bytes]]()
        for edit in edits:
            if (words := _swapped_words(edit)) and "binding" in edit.new[0].roles:
                is_own_name = bool(edit.new[0].roles & {"name", "member"})
                old, new = (
                    None if is_own_name else _outermost_function(parent)
                    for parent in (edit.old_parent, edit.new_parent)
                )
                if old and new:
                    is_whole = words[0] not in words_in(new) and words[1] not in words_in(old)
                else:
                    is_hidden = words[1].lstrip(b"#") == words[0]
                    is_whole = times[words] > 1 and (
                        is_hidden or not self._is_mentioned(words[0].decode())
                    )
                found |= {words} if is_whole else set()
        return found

    @cached_property
    def _new_names(self) -> set[bytes]:
        """Those that the change defines, and that their function or file did not have."""
        found = set[bytes]()
        for revision, edits in zip(self._revisions, self._edits, strict=True):
            known = cache(words_in)
            for edit in edits:
                added = (node for new in edit.new for node in new.walk())
                if bound := {node.text for node in added if "binding" in node.roles}:
                    found |= bound - known(
                        _outermost_function(edit.old_parent) or revision.old.root
                    )
        return found


def _parts(edit: Edit) -> Iterator[Edit]:
    """A run of statements, with each definition, import and lost check as an edit of its own."""
    if edit.is_of_statements and edit.new and not any(node.holds("message") for node in edit.new):
        checks = [node for node in edit.old if node.holds("message") and not node.is_definition]
        if checks and len(checks) < len(edit.old):
            yield replace(edit, old=checks[:1], new=[])
            edit = replace(edit, old=edit.old[1:]) if checks[0] is edit.old[0] else edit

    def is_apart(node: Node) -> bool:
        return node.is_definition or "import" in node.roles

    if not (edit.is_of_statements and any(map(is_apart, (*edit.old, *edit.new)))):
        yield edit
        return
    if _are_one_definition(edit):
        yield edit
        return
    yield from (replace(edit, old=[node], new=[]) for node in edit.old if is_apart(node))
    others = [node for node in edit.old if not is_apart(node)]
    runs: list[list[Node]] = []
    for node in edit.new:
        if runs and not (is_apart(node) or is_apart(runs[-1][-1])):
            runs[-1].append(node)
        else:
            runs.append([node])
    for run in runs:
        yield replace(edit, old=[] if is_apart(run[0]) else others, new=run)
        others = others if is_apart(run[0]) else []
    if others:
        yield replace(edit, old=others, new=[])


def _are_one_definition(edit: Edit) -> bool:
    """Such as a function that gained a decorator, or is now exported."""
    names = [node.name and node.name.text for node in (*edit.old, *edit.new)]
    return len(edit.old) == len(edit.new) == 1 and names[0] is not None and names[0] == names[1]


def _neighbours(edits: Sequence[Edit]) -> list[list[Edit]]:
    """The edits in groups: those of one statement, and of statements that follow one another."""
    groups: list[list[Edit]] = []
    ends: dict[Node | None, tuple[list[Edit], int]] = {}
    for edit in edits:
        inside = edit.new if edit.is_of_statements else [edit.new_parent.statement]
        block = edit.new_parent if edit.is_of_statements else inside[0].parent
        siblings = block.children if block else list(inside)
        gap = siblings.index(edit.previous) + 0.5 if edit.previous in siblings else -0.5
        first, last = (
            (siblings.index(inside[0]), siblings.index(inside[-1])) if inside else (gap, gap)
        )
        is_apart = any(node.is_definition for node in (*edit.old, *inside))
        group, end = ends.get(block, ([], -9))
        if not (group and (first == end or (first - end <= 1 and not is_apart))):
            groups.append(group := [])
        group.append(edit)
        is_closed = is_apart and edit.is_of_statements
        ends[block] = ([], -9) if is_closed else (group, int(last))
    return groups


def _reversal(revision: Revision, edits: Sequence[Edit]) -> Variant:
    lines = lines_of(edits)
    variant = undone(revision.old, revision.new, edits, min(lines))
    return replace(variant, anchors=list(lines.values()))


def _is_new_definition(edit: Edit) -> bool:
    return not edit.old and edit.new[0].is_definition


def _only_logs(revision: Revision, edit: Edit) -> bool:
    sides = ((revision.old, edit.old), (revision.new, edit.new))
    return all(is_logging(source, node) for source, nodes in sides for node in nodes)


def _swapped_words(edit: Edit) -> tuple[bytes, bytes] | None:
    if len(edit.old) == len(edit.new) == 1:
        words = edit.old[0].text, edit.new[0].text
        return words if all(map(WORD.fullmatch, words)) else None
    return None


def _outermost_function(node: Node) -> Node | None:
    return next((one for one in reversed(list(node.upwards())) if "function" in one.roles), None)
