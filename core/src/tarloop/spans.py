"""OpenTelemetry spans and metrics, in the GenAI conventions. The host sets up any SDK."""

import os
from time import perf_counter
from types import TracebackType
from typing import Any, Self

from opentelemetry import context, metrics, trace
from pydantic_core import to_json

from .logs import log
from .messages import Reply
from .models import Model, Request
from .values import Call, Result

_tracer = trace.get_tracer("tarloop")
_meter = metrics.get_meter("tarloop")
# The SDK's own buckets suit milliseconds. These suit seconds and tokens.
_SECONDS = [0.01 * 2**power for power in range(14)]
_TOKENS = [4.0**power for power in range(14)]


def _histogram(name: str, unit: str, buckets: list[float]) -> metrics.Histogram:
    return _meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=buckets)


_tokens = _histogram("gen_ai.client.token.usage", "{token}", _TOKENS)
_durations = {
    "invoke_agent": _histogram("gen_ai.invoke_agent.duration", "s", [10 * s for s in _SECONDS]),
    "chat": _histogram("gen_ai.client.operation.duration", "s", _SECONDS),
    "execute_tool": _histogram("gen_ai.execute_tool.duration", "s", _SECONDS),
}
_OPERATION = "gen_ai.operation.name"


def content_wanted() -> bool:
    asked = os.environ.get("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "")
    return asked.upper() in ("SPAN_ONLY", "SPAN_AND_EVENT")


class Span:
    """The current span for a block. It records an error's type but not its message: content."""

    __slots__ = ("_began", "_context", "_shared", "_span", "_token")

    def __init__(
        self,
        name: str,
        shared: dict[str, str] | None = None,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> None:
        self._shared = shared  # With the metrics, so no ids.
        parent = context.get_current()  # Once: the SDK would look it up at each turn.
        self._span = _tracer.start_span(name, parent, kind, shared)
        self._context = trace.set_span_in_context(self._span, parent)

    def __enter__(self) -> Self:
        self._token = context.attach(self._context)
        self._began = perf_counter()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: object, __: TracebackType | None
    ) -> None:
        if kind:
            self.fail(kind.__name__)
        if self._shared:
            _durations[self._shared[_OPERATION]].record(self.seconds, self._shared)
        context.detach(self._token)
        self._span.end()

    @property
    def seconds(self) -> float:
        return perf_counter() - self._began

    def set(self, attributes: dict[str, Any]) -> None:
        self._span.set_attributes(attributes)

    def fail(self, kind: str) -> None:
        self._span.set_status(trace.StatusCode.ERROR)
        self._span.set_attribute("error.type", kind)
        if self._shared:
            self._shared["error.type"] = kind


class RunSpan(Span):
    def __init__(self) -> None:
        shared = {_OPERATION: "invoke_agent", "gen_ai.agent.name": "tarloop"}
        super().__init__("invoke_agent tarloop", shared)


class ChatSpan(Span):
    def __init__(self, model: Model) -> None:
        shared = {
            _OPERATION: "chat",
            "gen_ai.provider.name": model.provider,
            "gen_ai.request.model": model.name,
        }
        super().__init__(f"chat {model.name}", shared, trace.SpanKind.CLIENT)

    def record(self, request: Request, reply: Reply, content: bool) -> None:
        usage = reply.usage
        found: dict[str, Any] = {
            "gen_ai.response.finish_reasons": ("tool_call" if reply.calls else reply.finish,),
            "gen_ai.usage.input_tokens": usage.input_tokens,
            "gen_ai.usage.output_tokens": usage.output_tokens,
        }
        if usage.cache_read_tokens or usage.cache_write_tokens:
            found["gen_ai.usage.cache_read.input_tokens"] = usage.cache_read_tokens
            found["gen_ai.usage.cache_write.input_tokens"] = usage.cache_write_tokens
        if usage.reasoning_tokens:
            found["gen_ai.usage.reasoning.output_tokens"] = usage.reasoning_tokens
        if content:
            sent = [_message(m.role, m.text, m.calls) for m in request.messages]
            received = _message("assistant", reply.text, reply.calls)
            found["gen_ai.system_instructions"] = _json([_text(request.system)])
            found["gen_ai.input.messages"] = _json(sent)
            found["gen_ai.output.messages"] = _json([received | {"finish_reason": reply.finish}])
        self.set(found)
        if self._shared and (usage.input_tokens or usage.output_tokens):  # Some servers omit them.
            _tokens.record(usage.input_tokens, {**self._shared, "gen_ai.token.type": "input"})
            _tokens.record(usage.output_tokens, {**self._shared, "gen_ai.token.type": "output"})


class ToolSpan(Span):
    def __init__(self, name: str, measured: bool) -> None:
        shared = {_OPERATION: "execute_tool", "gen_ai.tool.name": name}
        super().__init__(f"execute_tool {name}", shared)
        self._tool = name
        if not measured:
            self._shared = None

    def record(self, call: Call, result: Result, content: bool) -> None:
        found = {"gen_ai.tool.call.id": call.id, "tarloop.tool.status": result.status}
        if content:
            found["gen_ai.tool.call.arguments"] = _json(call.arguments)
            found["gen_ai.tool.call.result"] = result.text
        self.set(found)
        log("info", "call finished", call=call.id, tool=self._tool, status=result.status)
        if result.status == "error":
            self.fail("tool_error")


def _message(role: str, text: str, calls: tuple[Call, ...]) -> dict[str, Any]:
    parts: list[dict[str, Any]]
    if role == "tool":
        parts = [{"type": "tool_call_response", "id": calls[0].id, "response": text}]
    else:
        parts = [_text(text)] + [
            {"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments}
            for call in calls
        ]
    return {"role": role, "parts": parts}


def _text(content: str) -> dict[str, Any]:
    return {"type": "text", "content": content}


def _json(value: object) -> str:
    return to_json(value).decode()
