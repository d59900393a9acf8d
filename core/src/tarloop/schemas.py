"""From a function's signature and docstring to a validator and a short JSON schema."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

if TYPE_CHECKING:
    from docstring_parser import Docstring


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return a function's parameters, even if a type of theirs is imported for checkers only."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


class Signature:
    """Built on first use, so that a tool which is never offered costs nothing."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _doc(self) -> Docstring:
        from docstring_parser import parse

        return parse(inspect.getdoc(self._function) or "")

    @property
    def summary(self) -> str:
        parts = (self._doc.short_description, self._doc.long_description)
        return " ".join(" ".join(filter(None, parts)).split())

    @cached_property
    def _model(self) -> type[BaseModel]:
        function = inspect.unwrap(self._function)
        scope = getattr(function, "__globals__", {})
        fields: dict[str, Any] = {}
        for name, parameter in parameters_of(self._function).items():
            if name == "ctx" or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            kind = Any if parameter.annotation is parameter.empty else parameter.annotation
            # One by one, since the type of `ctx` may be imported for type checkers only.
            kind = eval(kind, scope) if isinstance(kind, str) else kind
            default = ... if parameter.default is parameter.empty else parameter.default
            field = default if isinstance(default, FieldInfo) else Field(default)
            # A parameter may have any name, such as `schema` or `copy`; a model's field may not.
            fields[f"p_{name}"] = (Annotated[kind, Field(alias=name)], field)
        return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)

    def validate(self, arguments: dict[str, Any]) -> dict[str, Any]:
        values = vars(self._model.model_validate(arguments))
        return {name.removeprefix("p_"): value for name, value in values.items()}

    def schema(self) -> dict[str, Any]:
        schema = self._model.model_json_schema(schema_generator=_Short)
        for documented in self._doc.params:
            if documented.description and documented.arg_name in schema["properties"]:
                text = " ".join(documented.description.split())
                schema["properties"][documented.arg_name].setdefault("description", text)
        return schema


class _Short(GenerateJsonSchema):
    """Leaves out what a model pays for and does not need: titles, and null for "not given"."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found = super().model_schema(schema)
        found.pop("title", None)
        return found

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        found = super().default_schema(schema)
        if found.get("default", ...) is None:
            del found["default"]
            if kinds := [kind for kind in found.pop("anyOf", []) if kind != {"type": "null"}]:
                found |= kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
        return found

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def schema_problems(schema: dict[str, Any], arguments: dict[str, Any]) -> str:
    """What keeps the arguments from fitting a schema that a tool brought along."""
    from jsonschema.validators import validator_for
    from referencing import Registry

    # With an empty registry, a `$ref` to a URL is never fetched.
    errors = validator_for(schema)(schema, registry=Registry()).iter_errors(arguments)
    return " ".join(f"{error.json_path}: {error.message[:200]}." for error in islice(errors, 8))
