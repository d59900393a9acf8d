"""What changed in the tests: only additions, only names, or what they expect."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from tarloop import CannotCheck

from ..pieces.edits import Edit, edits_between
from ..pieces.trees import Node, Source, parse
from .change import Change
from .packs import Packs

_WORD = re.compile(r"\w+")
_MOST_SHOWN = 200
_MOST_COMPARED_LINES = 20_000


@dataclass(frozen=True)
class Expectation:
    """A statement or some lines of the tests, before and after."""

    path: str
    line: int
    old: str
    new: str

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}"
        return f"{place}\nwas: {self.old or '(nothing)'}\nnow: {self.new or '(nothing)'}"


class ChangedTests:
    """Its methods block.

    Args:
        product: The changed files of the product, in which what tests name may have been renamed.
    """

    def __init__(self, change: Change, packs: Packs, product: Sequence[str]) -> None:
        self._change, self._packs, self._product = change, packs, product
        self._edits: dict[str, tuple[Source, Source, list[Edit]] | None] = {}

    def only_gained(self, path: str) -> bool:
        """Return whether a file is new, or has all that it had and nothing in between."""
        if path not in self._change.start.files:
            return True
        if not (parsed := self._parsed(path)):
            return self._change.new(path).startswith(self._change.old(path))
        return all(_is_import(edit) or _is_addition(edit) for edit in parsed[2])

    def lost_nothing(self, path: str) -> bool:
        """Return whether a file only gained whole statements and imports, wherever they stand."""
        parsed = None if self.only_gained(path) else self._parsed(path)
        edits = parsed[2] if parsed else []
        are_added = all(_is_import(e) or (e.is_of_statements and not e.old) for e in edits)
        return are_added and bool(parsed or self.only_gained(path))

    def expectations(self, paths: Sequence[str]) -> list[Expectation]:
        """Return what differs in these files, other than imports, names and added tests."""
        found = (one for path in paths for one, is_name in self._differences(path) if not is_name)
        return list(dict.fromkeys(found))

    def renamings(self, paths: Sequence[str]) -> list[Expectation]:
        """Return the imports and names that differ in these files."""
        found = (one for path in paths for one, is_name in self._differences(path) if is_name)
        return list(dict.fromkeys(found))

    def _differences(self, path: str) -> Iterator[tuple[Expectation, bool]]:
        """Each with whether it is only of an import or a name."""
        if not (parsed := self._parsed(path)) or path not in self._change.start.files:
            yield from ((one, False) for one in self._changed_lines(path))
            return
        old, new, edits = parsed
        for edit in edits:
            if not (_is_addition(edit) and self._are_tests(path, new, edit.new)):
                is_whole = edit.is_of_statements or len(list(edit.new_parent.statement.head())) > 80
                olds = edit.old if is_whole else [edit.old_parent.statement]
                news = edit.new if is_whole else [edit.new_parent.statement]
                line = news[0].line if news else edit.place.line
                is_name = _is_import(edit) or self._is_rename(edit)
                yield Expectation(path, line, _shown(old, olds), _shown(new, news)), is_name

    def _are_tests(self, path: str, source: Source, nodes: Sequence[Node]) -> bool:
        """Any other addition, such as a fixture or a hook, may bend the tests that were there."""
        try:
            tests = self._packs.of(path).written_tests(self._change.new(path))
        except CannotCheck:
            return False
        texts = (source.text(n).decode(errors="replace") for n in nodes if "import" not in n.roles)
        return all(any(test.name in text for test in tests) for text in texts)

    def _changed_lines(self, path: str) -> Iterator[Expectation]:
        before, after = self._change.old(path).splitlines(), self._change.new(path).splitlines()
        if max(len(before), len(after)) > _MOST_COMPARED_LINES:
            yield Expectation(path, 1, f"{len(before):,} lines", f"{len(after):,} lines")
            return
        for tag, start, end, first, last in SequenceMatcher(None, before, after).get_opcodes():
            if tag != "equal":
                texts = (
                    _one_line(" ".join(lines)) for lines in (before[start:end], after[first:last])
                )
                yield Expectation(path, first + 1, *texts)

    def _is_rename(self, edit: Edit) -> bool:
        """Whether names that left the product gave way to names that came into it."""
        old, new = (
            [leaf for node in nodes for leaf in node.leaves()] for nodes in (edit.old, edit.new)
        )
        # Of strings, only one that names code, as the target of a mock does.
        is_value = any(
            leaf.roles & {"number", "operator"}
            or ("string" in leaf.roles and not re.fullmatch(rb'"[\w@-]*([./]+[\w-]+)+"', leaf.text))
            for leaf in (*old, *new)
        )
        before, after = (
            {word for leaf in leaves for word in _WORD.findall(leaf.text.decode(errors="replace"))}
            for leaves in (old, new)
        )
        if is_value or not (before - after and after - before):
            return False
        is_own_name = all("name" in leaf.roles for leaf in new)
        gone, come = self._names
        return is_own_name or (before - after <= gone and after - before <= come)

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        """The defined names and parts of paths that a file of the product lost, and gained."""
        gone, come = set[str](), set[str]()
        for path in self._product:
            old, new = (
                _defined(path, texts.get(path))
                for texts in (self._change.before, self._change.after)
            )
            gone, come = gone | (old - new), come | (new - old)
        return gone, come

    def _parsed(self, path: str) -> tuple[Source, Source, list[Edit]] | None:
        if path not in self._edits:
            texts = self._change.old(path), self._change.new(path)
            old, new = (parse(path, text.encode(errors="replace")) for text in texts)
            self._edits[path] = (
                (old, new, edits_between(old.root, new.root)) if old and new else None
            )
        return self._edits[path]


def _defined(path: str, text: str | None) -> set[str]:
    if text is None:
        return set()
    source = parse(path, text.encode(errors="replace"))
    nodes = source.root.walk() if source else ()
    names = {node.text.decode(errors="replace") for node in nodes if "binding" in node.roles}
    return names | set(_WORD.findall(path))


def _is_import(edit: Edit) -> bool:
    return all(node.within("import") for node in (*edit.old, *edit.new))


def _is_addition(edit: Edit) -> bool:
    """Whole tests or helpers, as opposed to a line within one, or a mark on it."""
    are_whole = all(node.holds("function") or "import" in node.roles for node in edit.new)
    return not edit.old and edit.is_of_statements and are_whole


def _shown(source: Source, nodes: Sequence[Node]) -> str:
    data = source.data[nodes[0].start : nodes[-1].end] if nodes else b""
    return _one_line(data.decode(errors="replace"))


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text[:_MOST_SHOWN] + "..." * (len(text) > _MOST_SHOWN)
