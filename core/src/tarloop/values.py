"""The values that pass between the model, the loop, hooks and tools."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic_core import PydanticSerializationError, from_json, to_json, to_jsonable_python

Status = Literal["pass", "fail", "ok", "unknown", "error"]
Outcome = Literal["verified", "failed", "unverified", "answered", "stopped"]

MAX_ARGUMENT_CHARS = 32_000_000


def _encodable(text: str) -> str:
    # Undecodable file names and arguments arrive as lone surrogates, which JSON writers refuse.
    return text if text.isascii() else text.encode(errors="replace").decode()


def _plain(data: dict[str, Any]) -> dict[str, Any]:
    if not data:
        return data
    try:
        text: str | bytes = to_json(data, inf_nan_mode="null")
    except PydanticSerializationError:
        text = _encodable(json.dumps(data, default=to_jsonable_python, ensure_ascii=False))
    return dict(from_json(text))


Text = Annotated[str, AfterValidator(_encodable)]
Data = Annotated[dict[str, Any], AfterValidator(_plain)]


class Value(BaseModel):
    """An immutable record that can be written as JSON."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def replace(self, **changes: Any) -> Self:
        """A copy with these fields changed, and validated."""
        return type(self)(**{**vars(self), **changes})


class Call(Value):
    """A request to run a tool."""

    name: Text
    arguments: dict[str, Any] = Field(default_factory=dict)
    id: str = ""
    problem: str | None = None
    """Why the call cannot run. Its `arguments` are then empty, so any provider takes it back."""
    raw: Text | None = None
    """What the model wrote, kept only where it could not be read."""

    @classmethod
    def parse(cls, name: str, text: str, id: str = "") -> Self:
        """A call from its arguments as JSON text, which may be malformed."""
        if len(text) > MAX_ARGUMENT_CHARS:
            problem = f"The arguments are past the limit of {MAX_ARGUMENT_CHARS:,} characters."
            return cls(id=id, name=name, problem=problem)
        try:
            arguments = from_json(_encodable(text).strip() or "{}", allow_inf_nan=False)
        except ValueError as error:
            problem = f"The arguments are not valid JSON: {error}."
        else:
            if isinstance(arguments, dict):
                return cls(id=id, name=name, arguments=arguments)
            problem = "The arguments must be one JSON object."
        return cls(id=id, name=name, problem=problem, raw=text)


class Result(Value):
    """What a tool gives back."""

    status: Status
    text: Text
    """What the model reads: the verdict, then places, then the next step."""
    data: Data = Field(default_factory=dict)
    """Detail for programs. Models, dataclasses and paths in it become plain JSON values."""
    truncated: bool = False
    confidence: float | None = Field(default=None, ge=0, le=1)


class Integration(Value):
    """How a result enters the reasoning: the text that the model reads, and its labels."""

    text: Text
    labels: dict[str, str] = Field(default_factory=dict)


class Approval(Value):
    """What the user is asked to allow: a call with its final arguments, and what it would do."""

    call: Call
    preview: Text


class Verdict(Value):
    """A run's outcome, with the evidence for it."""

    outcome: Outcome
    reason: Text
    receipt: Text = ""
    data: Data = Field(default_factory=dict)


class Retry(Value):
    """Sends the model back to work instead of accepting its answer."""

    reason: Text


class Usage(Value):
    """Tokens and money. Cached tokens are part of the input, reasoning tokens of the output."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None
    """US dollars, or None where the model's price is not known."""

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            reasoning_tokens=self.reasoning_tokens + other.reasoning_tokens,
            cost=self.cost if other.cost is None else (self.cost or 0) + other.cost,
        )
