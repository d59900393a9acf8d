"""Adds to a JSON file that may have comments. It only ever inserts text, so all else is kept."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

_TOKEN = re.compile(
    r'"(?:[^"\\]|\\.)*+"|//[^\n]*|/\*.*?(?:\*/|\Z)|[][{}:,]|[^][{}:,\s"/]+|\S', re.S
)
_REST_OF_LINE = re.compile(r"(?:[ \t]|/\*(?:(?!\*/)[^\n])*\*/)*+(?://[^\n]*?)?(?=\r?\n)")

type Tokens = list[re.Match[str]]


@dataclass(frozen=True)
class _Value:
    """The numbers of a value's first and last token."""

    first: int
    last: int


def loads(text: str) -> dict[str, Any]:
    """Return the object in a text, which may be blank, or have comments and trailing commas.

    Raises:
        ValueError: It holds something else. The message names the line.
    """
    tokens = _tokens(text)
    plain = list(re.sub(r"[^\n]", " ", text))  # Blanks keep the line numbers.
    for at, token in enumerate(tokens):
        is_trailing = token[0] == "," and at + 1 < len(tokens) and tokens[at + 1][0] in "]}"
        if not is_trailing or tokens[at - 1][0] in "[{":
            plain[token.start() : token.end()] = token[0]
    found = json.loads("".join(plain)) if tokens else {}
    if not isinstance(found, dict):
        raise ValueError("it holds no JSON object")
    return found


def get(text: str, path: Sequence[str]) -> Any:
    """Return the value under these keys, or None if one is missing. Raises `ValueError`."""
    value: Any = loads(text)
    for depth, key in enumerate(path):
        if not isinstance(value, dict):
            raise ValueError(f"{path[depth - 1]!r} is not an object")
        if key not in value:
            return None
        value = value[key]
    if value is None:
        raise ValueError(f"{path[-1]!r} is null")
    return value


def set_default(text: str, path: Sequence[str], value: object) -> str:
    """Return the text with a value under these keys, unless it has one. Raises `ValueError`."""
    if get(text, path) is not None:
        return text
    if not _tokens(text):
        text += "\n" * (text[-1:] not in "\n") + "{}\n"
    tokens = _tokens(text)
    holder, depth = _descend(tokens, path)
    for key in reversed(path[depth + 1 :]):
        value = {key: value}
    return _insert(text, tokens, holder, f"{json.dumps(path[depth])}: ", value)


def append(text: str, path: Sequence[str], item: object) -> str:
    """Return the text with one more item in the list under these keys. Raises `ValueError`."""
    if (old := get(text, path)) is None:
        return set_default(text, path, [item])
    if not isinstance(old, list):
        raise ValueError(f"{path[-1]!r} is not a list")
    tokens = _tokens(text)
    return _insert(text, tokens, _descend(tokens, path)[0], "", item)


def _tokens(text: str) -> Tokens:
    def is_comment(token: str) -> bool:
        return token.startswith("//") or (token.startswith("/*") and token[2:].endswith("*/"))

    return [token for token in _TOKEN.finditer(text) if not is_comment(token[0])]


def _descend(tokens: Tokens, path: Sequence[str]) -> tuple[_Value, int]:
    """The deepest value on the path, and how many keys lead to it."""
    value = _Value(0, len(tokens) - 1)
    for depth, key in enumerate(path):
        members, at = {}, value.first + 1
        while at < value.last:  # A key, a colon, a value and a comma.
            member = members[json.loads(tokens[at][0])] = _value_at(tokens, at + 2)
            at = member.last + 2
        if key not in members:
            return value, depth
        value = members[key]
    return value, len(path)


def _value_at(tokens: Tokens, first: int) -> _Value:
    last, depth = first, 0
    while depth := depth + (tokens[last][0] in "[{") - (tokens[last][0] in "]}"):
        last += 1
    return _Value(first, last)


def _insert(text: str, tokens: Tokens, holder: _Value, label: str, value: object) -> str:
    """Add an entry at the end of an object or a list, laid out like those before it."""
    opening, before = tokens[holder.first], tokens[holder.last - 1]
    is_empty, has_comma = before is opening, before[0] == ","
    at = before.end()
    head, comma = text[:at] + "," * (not is_empty and not has_comma), "," * has_comma
    first = tokens[holder.first + 1].start()
    if not is_empty and "\n" not in text[opening.end() : first]:
        return f"{head} {label}{json.dumps(value)}{comma}{text[at:]}"
    newline, outer = "\r\n" if "\r\n" in text else "\n", _indent_at(text, opening.start())
    step = _indent_at(text, tokens[1].start()) or "  "
    inner = outer + step if is_empty else _indent_at(text, first)
    entry = f"\n{label}{json.dumps(value, indent=step)}{comma}".replace("\n", newline + inner)
    if remark := _REST_OF_LINE.match(text, at):  # A comment stays beside what it is about.
        return head + remark[0] + entry + text[remark.end() :]
    return head + entry + (newline + outer) * is_empty + text[at:]


def _indent_at(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]
