"""Models often send a list or an object as a string of JSON. Refusing that would cost a turn."""

from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

_KINDS: dict[type, str] = {list: "array", dict: "object"}
_MAX_HOPS = 8
"""Through references and unions, which may form a circle."""


def has_json_string(value: Any) -> bool:
    """Whether any string in a value starts like a JSON list or object."""
    if isinstance(value, str):
        return value.lstrip().startswith(("[", "{"))
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(map(has_json_string, inner))


def decode_strings(arguments: dict[str, Any], schema: dict[str, Any]) -> dict[str, Any]:
    """The arguments, with each such string decoded once. One stays where a string is allowed."""
    decoded: dict[str, Any] = _decode(arguments, [schema], schema)
    return decoded


def _decode(value: Any, schemas: list[Any], root: dict[str, Any]) -> Any:
    choices = [choice for schema in schemas for choice in _choices(schema, root, _MAX_HOPS)]
    if isinstance(value, dict):
        tables = [choice["properties"] for choice in choices if "properties" in choice]
        return {
            key: _decode(item, [table[key] for table in tables if key in table], root)
            for key, item in value.items()
        }
    if isinstance(value, list):
        items = [choice["items"] for choice in choices if "items" in choice]
        return [_decode(item, items, root) for item in value]
    kinds = {kind for choice in choices for kind in _kinds(choice)}
    if not isinstance(value, str) or "string" in kinds or kinds.isdisjoint(_KINDS.values()):
        return value
    try:
        parsed = from_json(value, allow_inf_nan=False)
    except ValueError:
        return value
    return parsed if _KINDS.get(type(parsed)) in kinds else value


def _choices(schema: Any, root: dict[str, Any], hops: int) -> Iterator[dict[str, Any]]:
    """The plain schemas that a value may fit. One that cannot be followed allows anything."""
    if not isinstance(schema, dict) or not hops:
        yield {}
    elif "$ref" in schema:
        table, _, name = str(schema["$ref"]).removeprefix("#/").partition("/")
        defined = root.get(table)
        yield from _choices(isinstance(defined, dict) and defined.get(name), root, hops - 1)
    elif union := schema.get("anyOf") or schema.get("oneOf"):
        if "properties" in schema:
            yield schema
        for member in union:
            yield from _choices(member, root, hops - 1)
    else:
        yield schema


def _kinds(schema: dict[str, Any]) -> list[str]:
    named = schema.get("type", "string")  # With no type, a string is allowed.
    return named if isinstance(named, list) else [named]
