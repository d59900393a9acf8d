"""Which tools a run's model is told of. It pays for each description again in every turn."""

import re
from collections.abc import Collection, Mapping
from copy import copy
from typing import Any, NamedTuple

from pydantic_core import to_json

from .errors import ToolError
from .tools import Tool
from .values import Call, Result

_MAX_PHRASE_CHARS = 60
_ASSUMED_FALSE = ("additionalProperties", "default")


def _done(answer: str) -> None:
    """Answer, in the turn of your last edits. Checks then run."""


def _use(name: str, arguments: dict[str, Any] | None = None) -> None:
    """Only its signature is used."""


DONE = Tool(_done, name="done", effects=())
"""Saves the turn in which a model would only say that it has finished."""
_USE = Tool(_use, name="use", effects=())


class Answered(NamedTuple):
    """A call that starts no tool, with its result."""

    call: Call
    result: Result


class Offer:
    """The tools of one run: some described in full, and the rest listed in the tool `use`.

    It stays the same for the whole run, so that a provider can cache it.

    Args:
        tools: Every tool that may be called.
        up_front: The names of those to describe. None describes all, and adds none of ours.
        with_done: Whether to describe `done`.
    """

    def __init__(
        self, tools: Mapping[str, Tool], up_front: Collection[str] | None, with_done: bool
    ) -> None:
        self._tools = tools
        if up_front is None or _USE.name in tools:
            self.described = list(tools.values())
            return
        self.described = [tool for name, tool in tools.items() if name in up_front]
        if rest := [_listed(tool) for name, tool in tools.items() if name not in up_front]:
            text = f"Call another tool (omit `arguments` for its schema): {'; '.join(rest)}."
            self.described.append(Tool(_use, name=_USE.name, description=text, effects=()))
        if with_done and DONE.name not in tools:
            self.described.append(DONE)
        self.described = list(map(_brief, self.described))

    def is_done(self, call: Call) -> bool:
        """Whether the call gives the model's answer."""
        return call.name == DONE.name and call.name not in self._tools

    def resolve(self, call: Call) -> Call | Answered:
        """Return the call that a call stands for, or the result of one that starts no tool."""
        if call.name != _USE.name or call.name in self._tools:
            return call
        try:
            given = arguments_of(_USE, call)
        except ToolError as error:
            return Answered(call, Result(status="error", text=str(error)))
        if given["arguments"] is None and (tool := self._tools.get(given["name"])):
            schema = to_json(tool.schema()).decode()
            return Answered(call, Result(status="ok", text=f"Nothing ran. {schema}"))
        return Call(id=call.id, name=given["name"], arguments=given["arguments"] or {})


def arguments_of(tool: Tool, call: Call) -> dict[str, Any]:
    """Return a call's validated arguments. Raises a `ToolError` that shows the schema."""
    if call.problem:
        raise tool.misuse(call.problem)
    return tool.validate(tool.decode_nested(call.arguments))


def _listed(tool: Tool) -> str:
    """A tool's name, the arguments that it needs, and the first phrase of its description."""
    needed = ", ".join(tool.input_schema.get("required", ()))
    phrase = re.split(r"[.:,;](?:\s|$)", tool.description, maxsplit=1)[0][:_MAX_PHRASE_CHARS]
    return f"{tool.name}({needed}) {phrase}"


def _brief(tool: Tool) -> Tool:
    """The tool, less what its schema says that a model assumes. Calls are validated as before."""
    brief = copy(tool)
    brief.input_schema = _without_assumed(tool.input_schema)
    return brief


def _without_assumed(schema: dict[str, Any]) -> dict[str, Any]:
    kept = {k: v for k, v in schema.items() if not (v is False and k in _ASSUMED_FALSE)}
    if isinstance(items := kept.get("items"), dict):
        kept["items"] = _without_assumed(items)
    if isinstance(properties := kept.get("properties"), dict):
        kept["properties"] = {
            name: _without_assumed(one) if isinstance(one, dict) else one
            for name, one in properties.items()
        }
    return kept
