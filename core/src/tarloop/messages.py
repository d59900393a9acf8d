"""A model's replies, and the messages of a run's history."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field

from .values import Call, Text, Usage, Value


class Reply(Value):
    """One turn of the model."""

    text: Text = ""
    calls: tuple[Call, ...] = ()
    finish: Literal["stop", "length", "refusal"] = "stop"
    """With a refusal, `text` is the reason, and no call runs."""
    usage: Usage = Field(default_factory=Usage)
    reasoning: Text = ""
    """Reasoning that the provider shows apart from the text. It is recorded as a thought."""
    provider: dict[str, Any] = Field(default_factory=dict)
    """Whatever the driver must send back unchanged, such as signatures. It is kept in the trace."""


@dataclass(frozen=True, slots=True, eq=False)
class Message:
    """One entry of the history. It keeps its identity, so a driver can serialise it once."""

    role: Literal["user", "assistant", "tool"]
    text: str
    calls: tuple[Call, ...] = ()
    """An assistant's calls, or the one call that a tool message answers."""
    is_error: bool = False
    provider: dict[str, Any] | None = None
