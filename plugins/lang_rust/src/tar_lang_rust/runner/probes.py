"""Puts calls into a source that report when its lines run. Every line keeps its number."""

import re
from dataclasses import dataclass, field

from tree_sitter import Node

from ..syntax import SYNTAX

_COMMENTS = ("line_comment", "block_comment")
_NO_CODE = {"{", "}", "(", ")", "[", "]", ",", ";", "else", "unsafe", "=>"}
_NOT_RUN = (
    *_COMMENTS,
    *("attribute_item", "inner_attribute_item", "macro_definition", "use_declaration"),
    *("type_arguments", "type_parameters", "array_type", "empty_statement", "label"),
)
_EXITS = (
    *("try_expression", "await_expression", "macro_invocation"),
    *("return_expression", "break_expression", "continue_expression"),
)
"""What follows one of these in a statement need not run when the statement does."""
_DECLARATIVE = ("macro_definition", "token_tree", "struct_item", "enum_item", "where_clause")
_GOES_WITH_STATEMENT = re.compile(rb"#\s*\[\s*(cfg|allow)\s*\(")


@dataclass
class Probe:
    """A place in a source, and what it means when that is reached."""

    lines: set[int] = field(default_factory=set)
    """These ran."""
    later_lines: set[int] = field(default_factory=set)
    """These may have run. They did not if it was never reached."""


@dataclass(frozen=True)
class _Reach:
    """What is known of the code at hand."""

    probe: Probe | None
    is_sure: bool = True


def add_probes(source: bytes, module: str) -> tuple[bytes, list[Probe]] | None:
    """Make a source call `hit(N)` of a module at its top level, when it reaches its Nth probe.

    Code that may be run by the compiler gets no probes, and nor does what stands in a macro.

    Returns:
        The new source and the probes. None if the source cannot be parsed.
    """
    root = SYNTAX.parse(source).root_node
    if _hides_code(root):
        return None
    placer = _Placer(module)
    try:
        placer.visit(root)
    except RecursionError:
        return None
    probes = [one for one in placer.probes if one.lines or one.later_lines]
    numbers = {id(probe): number for number, probe in enumerate(probes)}
    parts, position = [], 0
    for place, probe, text in sorted(placer.insertions, key=lambda insertion: insertion[0]):
        if (number := numbers.get(id(probe))) is not None:
            parts += [source[position:place], text.replace(b"\0", b"%d" % number)]
            position = place
    return b"".join([*parts, source[position:]]), probes


def _hides_code(root: Node) -> bool:
    """Whether the grammar fails on a part that may have probes. It lacks some rare syntax."""
    waiting = [root]
    while waiting:
        node = waiting.pop()
        if node.is_error or node.is_missing:
            return True
        waiting += (one for one in node.children if one.has_error and one.type not in _DECLARATIVE)
    return False


class _Placer:
    """Walks a tree in the order of its text. A line belongs to the first code that starts on it."""

    def __init__(self, module: str) -> None:
        self.probes: list[Probe] = []
        self.insertions: list[tuple[int, Probe, bytes]] = []
        """Each text has a NUL in place of its probe's number."""
        self._module, self._depth = module, 0
        self._reach, self._is_runtime, self._exits, self._last_line = _Reach(None), False, 0, 0

    def visit(self, node: Node) -> None:
        kind = node.type
        if kind in _NOT_RUN:
            return
        if kind == "function_item":
            self._function(node)
        elif kind == "const_block" or _is_item(node):
            self._item(node)
        elif kind == "closure_expression":
            self._closure(node)
        elif kind == "block" and self._is_runtime:
            self._block(node)
        elif kind == "match_arm" and self._is_runtime:
            self._arm(node)
        elif kind == "else_clause" and self._is_runtime:
            self._branch(node.named_children[-1])
        elif kind in ("binary_expression", "let_chain") and self._is_runtime:
            self._operation(node)
        elif kind == "array_expression" and (length := node.child_by_field_name("length")):
            self._each([child for child in node.children if child != length])
        elif kind == "macro_invocation" or kind.endswith("_literal") or not node.children:
            self._claim(node)
        else:
            self._each(node.children)
        if kind in _EXITS:
            self._exits += 1
            self._doubt()

    def _each(self, nodes: list[Node]) -> None:
        for node in nodes:
            if node.type == "attribute_item":  # A `cfg` may take away the field or argument.
                self._doubt()
            self.visit(node)

    def _claim(self, node: Node) -> None:
        line, probe = node.start_point.row + 1, self._reach.probe
        if line > self._last_line and node.type not in _NO_CODE:
            self._last_line = line
            if probe:
                (probe.lines if self._reach.is_sure else probe.later_lines).add(line)

    def _doubt(self) -> None:
        self._reach = _Reach(self._reach.probe, is_sure=False)

    def _start(self, place: int, before: bytes = b"", after: bytes = b";") -> Probe:
        """Make a probe, to which the code from here on belongs."""
        self.probes.append(probe := Probe())
        call = f"{'super::' * self._depth}{self._module}::hit(\0)"
        if self._depth:  # After `use super::*`, a shorter path would do.
            call = f"#[allow(unused_qualifications)] {call}"
        self.insertions.append((place, probe, before + call.encode() + after))
        self._reach = _Reach(probe)
        return probe

    def _resume(self, reach: _Reach, exits: int) -> None:
        """Go on with the code around a part that had probes of its own."""
        self._reach = reach
        if self._exits != exits:
            self._doubt()

    def _item(self, node: Node) -> None:
        state = self._reach, self._is_runtime, self._depth, self._exits
        self._reach, self._is_runtime = _Reach(None), False
        self._depth += node.type == "mod_item"
        self._each(node.children)
        self._reach, self._is_runtime, self._depth, self._exits = state

    def _function(self, node: Node) -> None:
        modifiers = [
            m.type for c in node.children if c.type == "function_modifiers" for m in c.children
        ]
        body = node.child_by_field_name("body")
        if "const" in modifiers or not body:
            self._item(node)
            return
        state = self._reach, self._is_runtime, self._exits
        self._is_runtime = True
        self._start(_entrance(body))
        self._claim(node)
        self._block(body, is_entered=True)
        self._reach, self._is_runtime, self._exits = state

    def _closure(self, node: Node) -> None:
        state = self._reach, self._is_runtime, self._exits
        self._is_runtime = True  # Even in a constant, it is called only later.
        self._each(node.children[:-1])
        self._branch(node.children[-1])
        self._reach, self._is_runtime, self._exits = state

    def _block(self, node: Node, is_entered: bool = False) -> None:
        reach, exits, attributes = self._reach, self._exits, list[Node]()
        for child in node.named_children:
            if child.type == "attribute_item":
                attributes.append(child)
            elif child.type not in _NOT_RUN or child.type in (
                "use_declaration",
                "macro_definition",
            ):
                if child.type not in _NOT_RUN and not _is_item(child):
                    if attributes or not is_entered:
                        self._start((attributes or [child])[0].start_byte, _shared(attributes))
                    is_entered = False
                self.visit(child)
                attributes = []
        self._resume(reach, exits)

    def _arm(self, node: Node) -> None:
        """Its pattern counts as run when the arm is taken."""
        pattern, value = node.child_by_field_name("pattern"), node.child_by_field_name("value")
        if pattern and value:
            self._branch(value, pattern)

    def _branch(self, node: Node, heading: Node | None = None) -> None:
        """Code that need not run when that around it does."""
        reach, exits = self._reach, self._exits
        is_block = node.type == "block" and node.children[0].type == "{"
        probe = self._start(_entrance(node)) if is_block else self._start(node.start_byte, b"{")
        if heading:
            self._claim(heading)
        if is_block:
            self._block(node, is_entered=True)
        else:
            self.visit(node)
            self.insertions.append((node.end_byte, probe, b"}"))
        self._resume(reach, exits)

    def _operation(self, node: Node) -> None:
        """What follows `&&` or `||` need not run. A probe there is a further operand, and true."""
        reach, exits = self._reach, self._exits
        for child in node.children:
            if child.type in ("&&", "||"):
                self._start(child.end_byte, b" {", b"; true} && ")
            self.visit(child)
        self._resume(reach, exits)


def _is_item(node: Node) -> bool:
    return node.type.endswith("_item") or node.type == "extern_crate_declaration"


def _entrance(block: Node) -> int:
    """The first place in a block at which a statement may stand."""
    inner = [
        child
        for child in block.children
        if child.type in ("{", "inner_attribute_item") or child.child_by_field_name("inner")
    ]
    return inner[-1].end_byte


def _shared(attributes: list[Node]) -> bytes:
    """Those of a statement's attributes that its probe needs too, on one line."""
    needed = [one for one in attributes if _GOES_WITH_STATEMENT.match(one.text or b"")]
    return b"".join(map(_on_one_line, needed))


def _on_one_line(node: Node) -> bytes:
    if node.type in _COMMENTS:
        return b""
    if node.children and not node.type.endswith("_literal"):
        return b" ".join(map(_on_one_line, node.children))
    return (node.text or b"").replace(b"\n", b" ")
