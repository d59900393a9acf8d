"""Breaks changed code gently: each mutant changes one value, and should not crash."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import chain, zip_longest

from .edits import Edit
from .model import Splice, Variant, difference
from .places import anchors_of, changed_nodes
from .trees import Node, Source

_FEW = 4
_ROLES = ("operator", "number", "condition", "effect", "string", "value")
"""What is mutated, the most telling first."""
_LOGGING = re.compile(
    rb"""(?ix) (await\ )? (
        [\w.()]*? (?<![a-z]) _? (log|logger|logging|slog|tracing|warnings)
          (\(\))? (\.|::) \w+ !? \(
      | console \. (debug|info|warn|trace) \(
      | (debug|trace|info|warn|error|dbg) ! \( | debug \( )"""
)
_INCIDENTAL = re.compile(
    rb"""(?ix) (await\ |defer\ )? [\w.:()]*? (?<![a-z])
    (sleep|close|flush|r?lock|r?unlock|helper|reserve|grow|debug_assert\w*|with_capacity|make)
    !?\("""
)
"""Calls that affect speed or resources, which tests cannot be asked to notice."""
_NUMBER = re.compile(rb"(\d+)((?:\.\d*)?(?:n|[iuf](?:\d+|size))?)")


def is_logging(source: Source, node: Node) -> bool:
    """Return whether a node lies in a statement that only logs."""
    return bool(_LOGGING.match(source.data, node.statement.start))


def mutants_of(source: Source, edits: Sequence[Edit], moved: Set[int]) -> list[Variant]:
    """Return a few mutants of what the edits changed: one for each statement, before any second.

    Args:
        moved: The keys of the code that the change took away. Where that comes back whole, it
            matters whether it is used, and not what it is made of.
    """
    by_statement = defaultdict[Node, dict[Node, None]](dict)
    for edit in edits:
        for node in _candidates(edit):
            if not (node.parent and any(outer.key in moved for outer in node.parent.upwards())):
                by_statement[node.statement][node] = None
    rows = [
        [one for role in _ROLES for node in nodes for one in _mutants(source, node, role)][:_FEW]
        for statement, nodes in by_statement.items()
        if not is_logging(source, statement) and not steers_loop(statement)
    ]
    in_rounds = filter(None, chain.from_iterable(zip_longest(*rows)))
    return list(dict.fromkeys(in_rounds))[: max(_FEW, len(rows))]


def _candidates(edit: Edit) -> Iterator[Node]:
    """What is new, and then what the rest of its statement makes of that."""
    yield from changed_nodes(edit)
    if not edit.is_of_statements:
        for outer in edit.new_parent.upwards():
            if "function" in outer.roles:
                return
            yield from (child for child in outer.children if "operator" in child.roles)
            yield outer
            if outer.is_statement:
                return


def _mutants(source: Source, node: Node, role: str) -> Iterator[Variant]:
    if role not in node.roles or is_incidental(source, node, role):
        return
    text, semantics, splices = source.text(node), source.semantics, []
    if (other := _replacement(source, node, role)) is None or other == text:
        return
    if role == "value" and semantics.no_value_needs:
        end = len(source.data)
        splices.append(Splice(source.path, end, end, semantics.no_value_needs.encode()))
        description = difference(text, b"(a zero value)")
    elif role == "effect":
        description = difference(text, b"")
    elif role == "operator" and (around := node.parent):
        before, after = source.data[around.start : node.start], source.data[node.end : around.end]
        description = difference(before + text + after, before + other + after)
    else:
        description = difference(text, other)
    splices.append(Splice(source.path, node.start, node.end, other))
    yield Variant(tuple(splices), node.line, description, [anchors_of(node)])


def _replacement(source: Source, node: Node, role: str) -> bytes | None:
    text, semantics = source.text(node), source.semantics
    match role:
        case "operator" if swap := semantics.swaps.get(node.text.decode(errors="replace")):
            return swap.encode()
        case "number" if (parts := _NUMBER.fullmatch(node.text)) and len(parts[1]) < 19:
            return b"%d%b" % (int(parts[1]) + 1, parts[2])
        case "condition" if not any("operator" in child.roles for child in node.children):
            return semantics.negation.encode().replace(b"{}", text)
        case "effect":
            return semantics.no_statement.encode()
        case "string" if (closing := re.search(rb"""('{3}|"{3}|['"`]#*)\Z""", text)) and (
            len(text) > len(closing[0])
        ):
            return text[: closing.start()] + b"X" + closing[0]
        case "value" if semantics.no_value and not node.roles & {"number", "string", "operator"}:
            is_large = node.holds("block") or "function" in node.roles
            return None if is_large else semantics.no_value.encode().replace(b"{}", text)
    return None


def is_incidental(source: Source, node: Node, role: str) -> bool:
    """Return whether a node is the wording of an error, or serves only speed or tidiness."""
    for outer in node.upwards():
        if "message" in outer.roles and not (role == "effect" and outer is node):
            return True
        if outer.children and _INCIDENTAL.match(source.data, outer.start, outer.end):
            return True
        if outer.is_statement:
            break
    return False


def steers_loop(statement: Node) -> bool:
    """Return whether it sets a variable of a loop's condition, so a mutant might never end."""
    loops = (outer for outer in statement.upwards() if outer is not statement)
    conditions = (node for loop in loops for node in loop.head() if "loop_condition" in node.roles)
    target = next(statement.leaves(), statement)
    return "effect" in statement.roles and any(
        leaf.text == target.text for condition in conditions for leaf in condition.leaves()
    )
