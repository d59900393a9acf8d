"""Works out the conditions that depend only on variables, the platform and constants.

No code of the project is run for this: it would need the values that the sandbox withholds.
"""

import re
import shutil
from collections.abc import Mapping

from .guards import Guard
from .syntax import CALLS, NAMES, Code, Part

UNKNOWN = object()
_OPERATOR_NAMES = {"&&": "and", "||": "or", "===": "==", "!==": "!=", "is": "==", "is not": "!="}
_MAX_DEPTH = 30


class Values:
    """Evaluates in the user's shell or in the sandbox, whose `variables` it is given."""

    def __init__(self, code: Code, variables: Mapping[str, str], on_host: bool) -> None:
        self._code, self._variables, self._on_host = code, variables, on_host

    def skips(self, guard: Guard) -> bool | None:
        """Whether a guard skips its test here. None if that cannot be worked out."""
        held: list[bool | None] = []
        for term in guard.terms:
            value = UNKNOWN if term.wanted is None else self._value(term.part, 0)
            if value is UNKNOWN or (term.part.string and term.part.file.rules.evaluates_strings):
                held.append(None)
            else:
                held.append(bool(value) == term.wanted)
        return False if False in held else None if None in held else True

    def _value(self, part: Part, depth: int) -> object:
        text, children, rules = part.text, part.children, part.file.rules
        if depth > _MAX_DEPTH:
            return UNKNOWN
        if text in rules.constants:
            return rules.constants[text]
        if (string := part.string) is not None:
            return UNKNOWN if re.search(r"[{\\]", string) else string
        if part.kind in NAMES:
            return self._name(part, depth + 1)
        if part.kind in CALLS:
            return self._call(part, depth + 1)
        if part.kind in ("attribute", "member_expression", "selector_expression"):
            if rules.variables_are_members and children[0].text in rules.environments:
                return self._variables.get(children[-1].text)
            return UNKNOWN
        values = [self._value(child, depth + 1) for child in children]
        if part.kind in ("parenthesized_expression", "expression_list") and len(values) == 1:
            return values[0]
        if part.kind in ("tuple", "list", "set", "array"):
            return UNKNOWN if UNKNOWN in values else values
        if (
            part.kind in ("subscript", "subscript_expression")
            and children[0].text in rules.environments
        ):
            return self._variables.get(values[1]) if isinstance(values[1], str) else UNKNOWN
        if part.kind == "ternary_expression" and values[0] is not UNKNOWN:
            return values[1] if values[0] else values[2]
        words = " ".join(node.type for node in part.node.children if not node.is_named)
        operator = _OPERATOR_NAMES.get(words, words)
        if operator in ("not", "!") and len(values) == 1:
            return UNKNOWN if values[0] is UNKNOWN else not values[0]
        if len(values) != 2:
            return UNKNOWN
        left, right = values
        if operator in ("in", "not in") and children[1].text in rules.environments:
            right = list(self._variables)
        return _apply(operator, left, right)

    def _name(self, name: Part, depth: int) -> object:
        definitions = self._code.definitions(name)
        if len(definitions) != 1:
            return UNKNOWN
        value, position = definitions[0].value, definitions[0].position
        if position is None:
            return self._value(value, depth)
        rules = value.file.rules
        if rules.variables_are_members and value.text in rules.environments:  # It is unpacked.
            plain = re.search(
                rf"[{{,]\s*{re.escape(name.text)}\s*[,}}]", definitions[0].statement.text
            )
            return self._variables.get(name.text) if plain else UNKNOWN
        found = re.fullmatch(r'[\w.]+\("(\w+)"\)', value.text)
        if found and value.callee == rules.looks_up_variable:
            return found[1] in self._variables if position else self._variables.get(found[1], "")
        return UNKNOWN

    def _call(self, call: Part, depth: int) -> object:
        callee, given = call.callee, [self._value(part, depth) for part in call.arguments]
        if UNKNOWN in given:
            return UNKNOWN
        first = given[0] if given else None
        if callee in ("bool", "Boolean"):
            return bool(first)
        if callee in call.file.rules.gets_variable and isinstance(first, str):
            return self._variables.get(first, given[1] if given[1:] else call.file.rules.unset)
        if callee in call.file.rules.finds_program and isinstance(first, str) and self._on_host:
            return shutil.which(first) or (UNKNOWN if "/" in first else None)
        owner, method = call.children[0].children[:1], callee.rpartition(".")[2].lower()
        if not owner or not isinstance(text := self._value(owner[0], depth), str):
            return UNKNOWN
        if method == "startswith" and isinstance(first, str):
            return text.startswith(first)
        if method in ("lower", "tolowercase"):
            return text.lower()
        return text.strip() if method in ("strip", "trim") and not given else UNKNOWN


def _apply(operator: str, left: object, right: object) -> object:
    """`and` and `or` may be decided by one side alone."""
    if operator in ("and", "or"):
        deciding = operator == "or"
        if left is not UNKNOWN:
            return left if bool(left) == deciding else right
        return deciding if right is not UNKNOWN and bool(right) == deciding else UNKNOWN
    if left is UNKNOWN or right is UNKNOWN:
        return UNKNOWN
    if operator == "??":
        return right if left is None else left
    if operator in ("==", "!="):
        return (left == right) == (operator == "==")
    if operator in ("in", "not in") and isinstance(right, list):
        return (left in right) == (operator == "in")
    if operator in ("in", "not in") and isinstance(left, str) and isinstance(right, str):
        return (left in right) == (operator == "in")
    return UNKNOWN
