"""The typed events of a run. Its history, trace, views and metrics all derive from them."""

from time import time as _now
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from .messages import Message, Reply
from .values import Call, Data, Outcome, Result, Text, Usage, Value

TRACE_FORMAT = 1
Seconds = Annotated[float, Field(ge=0, lt=1e11)]


class Event(Value):
    type: str
    time: Seconds = Field(default_factory=_now)
    stored: ClassVar[bool] = True
    """Whether it belongs to the run's record. Others are only shown as they happen."""


class RunStarted(Event):
    type: Literal["run_started"] = "run_started"
    format: int = TRACE_FORMAT
    id: str
    task: Text
    workspace: Text
    model: Text = ""
    tools: tuple[str, ...] = ()
    settings: Data = Field(default_factory=dict)
    """The settings that decide how the run is read and judged, for going on with it later."""


class RunResumed(Event):
    type: Literal["run_resumed"] = "run_resumed"
    model: Text = ""


class Recalled(Event):
    """The conversation before this run's task. It is a copy, so that the trace stands alone."""

    type: Literal["recalled"] = "recalled"
    run: str
    """The id of the run that this one follows."""
    messages: tuple[Message, ...]
    said: tuple[Text, ...]
    """All that the user has said, which `messages` may have lost to a compaction."""


class Told(Event):
    """Text given to the model: standing instructions, or a message in the history."""

    type: Literal["told"] = "told"
    text: Text
    source: str
    role: Literal["system", "user"] = "user"


class ModelReplied(Event):
    type: Literal["model_replied"] = "model_replied"
    step: int
    reply: Reply
    seconds: Seconds = 0


class TryFailed(Event):
    """A request that gave no reply, and that the provider bills all the same."""

    type: Literal["try_failed"] = "try_failed"
    reason: Text
    usage: Usage
    estimated: bool = False
    """The server broke off before it reported `usage`."""


class Thought(Event):
    type: Literal["thought"] = "thought"
    text: Text
    mode: Text | None = None
    focus: Text | None = None
    source: str = "prose"


class CallStarted(Event):
    type: Literal["call_started"] = "call_started"
    call: Call


class CallFinished(Event):
    type: Literal["call_finished"] = "call_finished"
    call: Call
    """The call as it ran, after any rewriting."""
    result: Result
    seconds: Seconds = 0
    writes: bool = False
    """Whether the call was an attempt to change something."""
    shown: Text | None = None
    """What the model read, where that differs from the result's text."""
    labels: dict[str, str] = Field(default_factory=dict)


class FileChange(Value):
    path: Text
    before: str | None
    """Names the old content, or None if there was no file. Likewise `after`."""
    after: str | None
    diff: Text = ""


class FilesChanged(Event):
    type: Literal["files_changed"] = "files_changed"
    call_id: str
    changes: tuple[FileChange, ...]


class Compacted(Event):
    """From here on the model reads the task, `summary`, and the last `kept` messages."""

    type: Literal["compacted"] = "compacted"
    summary: Text
    kept: int


class Notice(Event):
    """Something that the user should know. The model does not read it."""

    type: Literal["notice"] = "notice"
    text: Text
    level: Literal["info", "warning"] = "warning"


class Noted(Event):
    """A plugin's own record."""

    type: Literal["noted"] = "noted"
    name: str
    data: Data = Field(default_factory=dict)


class RunFinished(Event):
    type: Literal["run_finished"] = "run_finished"
    answer: Text
    outcome: Outcome
    reason: Text
    changed: tuple[Text, ...]
    usage: Usage
    receipt: Text = ""
    data: Data = Field(default_factory=dict)


class TextArrived(Event):
    type: Literal["text_arrived"] = "text_arrived"
    text: Text
    stored: ClassVar[bool] = False


class Progress(Event):
    type: Literal["progress"] = "progress"
    text: Text
    done: float | None = None
    total: float | None = None
    stored: ClassVar[bool] = False


def parse_event(record: dict[str, Any]) -> Event:
    """The event that a trace's record describes."""
    kind = _KINDS.get(str(record.get("type")))
    if kind is None:
        raise ValueError(f"unknown event type {record.get('type')!r}")
    return kind.model_validate(record)


_KINDS = {kind.model_fields["type"].default: kind for kind in Event.__subclasses__()}
