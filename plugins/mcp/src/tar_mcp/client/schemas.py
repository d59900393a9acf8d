"""A provider refuses the whole request over one tool's schema, so each is made plain."""

from copy import deepcopy
from typing import Any

from jsonschema import SchemaError
from jsonschema.validators import validator_for
from pydantic_core import to_json
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from tarloop import UsageError

from .names import argument_name

MAX_SCHEMA_BYTES = 100_000
_MAX_BRANCHES = 500
_CHOICES = ("anyOf", "oneOf")
_REFUSED = {*_CHOICES, "allOf", "$ref", "not", "enum", "const", "if", "then", "else"}
Schema = dict[str, Any]


def portable(schema: Schema) -> tuple[Schema, dict[str, str]]:
    """A schema that providers accept, and the server's name for each argument that is renamed.

    Raises `UsageError` if there is none.
    """
    if len(to_json(schema)) > MAX_SCHEMA_BYTES:
        raise UsageError(f"its schema is larger than {MAX_SCHEMA_BYTES:,} bytes.")
    try:
        validator_for(schema).check_schema(schema)
        plain = deepcopy(_merged(schema))
        names = {name: argument_name(name) for name in plain["properties"]}
        plain["properties"] = {names[name]: kind for name, kind in plain["properties"].items()}
        if "required" in plain:
            plain["required"] = [names.get(name, name) for name in plain["required"]]
        _complete(plain)
    except SchemaError as error:
        raise UsageError(f"its schema is not valid: {error.message[:200]}.") from None
    except Unresolvable, RecursionError:
        raise UsageError("its schema has a `$ref` that cannot be followed.") from None
    return plain, {ours: theirs for theirs, ours in names.items() if ours != theirs}


def _merged(schema: Schema) -> Schema:
    """One object, with the properties of every branch at the root."""
    properties, required = _Merger(schema).merge(schema)
    plain = {key: value for key, value in schema.items() if key not in _REFUSED}
    plain |= {"type": "object", "properties": properties}
    if required:
        plain["required"] = sorted(required)
    if rules := {key: schema[key] for key in schema if key in _REFUSED - {"$ref", "allOf"}}:
        note = f"The arguments must also fit {to_json(rules).decode()}"
        plain["description"] = f"{schema.get('description', '')} {note}".strip()
    return plain


def _complete(root: Schema) -> None:
    """Give each array its `items`, and see that each reference leads somewhere."""
    resolver, parts = _resolver(root), [root]
    for part in parts:
        if "$ref" in part:
            resolver.lookup(part["$ref"])
        if "array" in part.get("type", ()):
            part.setdefault("items", {})
        parts += [each for each in DRAFT202012.subresources_of(part) if isinstance(each, dict)]


def _resolver(root: Schema) -> Any:
    """With an empty registry, a `$ref` to a URL is never fetched."""
    return Registry().resolver_with_root(DRAFT202012.create_resource(root))


class _Merger:
    def __init__(self, root: Schema) -> None:
        self._resolver = _resolver(root)
        self._left = _MAX_BRANCHES

    def merge(self, schema: Schema | bool) -> tuple[Schema, set[str]]:
        """The properties that any branch has, and those that are required whichever is taken."""
        if isinstance(schema, bool):
            return {}, set()
        self._left -= 1
        if self._left < 0:
            raise UsageError(f"its schema has more than {_MAX_BRANCHES} branches at the root.")
        properties, required = dict(schema.get("properties", {})), set(schema.get("required", ()))
        groups = [[part] for part in schema.get("allOf", ())]
        groups += [schema[key] for key in _CHOICES if schema.get(key)]
        if "$ref" in schema:
            groups.append([self._resolver.lookup(schema["$ref"]).contents])
        for group in groups:
            branches = [self.merge(branch) for branch in group]
            required |= set.intersection(*(names for _, names in branches))
            for name in dict.fromkeys(name for found, _ in branches for name in found):
                kinds = {
                    to_json(found[name]): found[name] for found, _ in branches if name in found
                }
                first, *others = kinds.values()
                properties.setdefault(name, {"anyOf": [first, *others]} if others else first)
        return properties, required
