"""`openai:`, over the Responses API. Nothing is stored there: each request holds the history."""

from collections.abc import Sequence

from pydantic_core import to_json

from tarloop import Call, Message, Reply, Request, Usage, UsageError

from .api import NOTHING, Api, Finish, Json, Reader, fingerprint, given, refill
from .failures import ServerSaid
from .remote import Remote


class ResponsesReader(Reader):
    def __init__(self, model: Api, request: Request) -> None:
        super().__init__(model, request)
        self._items: list[Json] = []
        self._response: Json = {}
        self._usage: Json = {}

    def count(self, event: Json) -> None:
        self._usage = (event.get("response") or event).get("usage") or self._usage

    def usage(self) -> Usage:
        usage = self._usage
        cached = usage.get("input_tokens_details") or {}
        output = usage.get("output_tokens_details") or {}
        return Usage(
            input_tokens=usage.get("input_tokens") or 0,
            output_tokens=usage.get("output_tokens") or 0,
            cache_read_tokens=cached.get("cached_tokens") or 0,
            cache_write_tokens=cached.get("cache_write_tokens") or 0,
            reasoning_tokens=output.get("reasoning_tokens") or 0,
        )

    def take(self, event: Json) -> str | None:
        match given(event, "type", ""):
            case "response.output_text.delta":
                return str(event["delta"])
            case "response.output_item.done":
                self.begin()
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed":
                status = event["type"].partition(".")[2]
                self.take_whole({"output": [], "status": status, **event["response"]})
        return None

    def take_whole(self, body: Json) -> None:
        if (status := body.get("status")) in ("failed", "cancelled", "queued", "in_progress"):
            raise ServerSaid(body.get("error") or f"the response's status is {status}")
        if (more := len(body["output"] or ()) - len(self._items)) > 0:
            self.begin(more)
            self._items = body["output"]
        self._response = body
        self.finished = self.closed = True

    def reply(self) -> Reply:
        finish: Finish = "stop"
        if self._response.get("status") == "incomplete":
            reason = (self._response.get("incomplete_details") or {}).get("reason")
            if reason == "content_filter":
                return Reply(text=f"The reason: {reason}.", finish="refusal")
            finish = "length"
        texts, thoughts, calls = [], [], []
        kept: list[Json] = []
        for item in self._items:
            parts = item.get("content") or []
            if item["type"] == "function_call":
                calls.append(Call.parse(item["name"], item["arguments"], item.get("call_id") or ""))
                kept.append({key: item[key] for key in ("type", "id") if key in item})
            elif item["type"] == "message":
                texts.append("".join(part.get("text") or part.get("refusal", "") for part in parts))
                finish = "refusal" if any(part.get("refusal") for part in parts) else finish
                kept.append(item)
            elif item["type"] == "reasoning":
                thoughts += [part["text"] for part in item.get("summary") or parts]
                if item.get("encrypted_content") or parts:  # A bare id names nothing stored.
                    kept.append(item)
        if not any(item["type"] == "reasoning" for item in kept):
            # The ids would make the server look for the reasoning that went with them.
            kept = [_without_id(item) for item in kept]
        special = any(item["type"] == "reasoning" or item.get("phase") for item in kept)
        return Reply(
            text="\n\n".join(texts),
            calls=tuple(calls),
            finish=finish,
            reasoning="\n\n".join(thoughts),
            provider=self.model.remember({"items": kept} if special else {}),
        )


def _without_id(item: Json) -> Json:
    if item["type"] != "message":
        return {"type": item["type"]}
    text = "".join(part.get("text") or "" for part in item.get("content") or ())
    return _said(text or NOTHING) | ({"phase": item["phase"]} if item.get("phase") else {})


def _said(text: str) -> Json:
    return {"type": "message", "role": "assistant", "content": text}


class Responses(Remote):
    prefix = provider = "openai"
    reader = ResponsesReader
    default_url = "https://api.openai.com/v1"
    default_model = "gpt-6.2-sol"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    history_field = "input"
    optional = (
        "temperature",
        "top_p",
        "include",
        "prompt_cache_key",
        "cache_control",
        "reasoning.summary",
        "reasoning.effort",
    )

    def check(self) -> None:
        if self.address.names_deployment:
            raise UsageError(
                "Azure has no Responses API under /deployments/. End the base URL in /openai/v1, "
                "and give the deployment's name as the model's."
            )

    def own_headers(self, key: str) -> dict[str, str]:
        if self.address.is_azure:
            self.provider = "azure.ai.openai"
        return super().own_headers(key)

    def route(self) -> str:
        return "/responses"

    def fields(self, request: Request) -> Json:
        options = self.options
        effort = options.reasoning_effort
        return {
            "model": self.name,
            "instructions": request.system or None,
            "tools": [
                {
                    "type": "function",
                    "name": tool.name,
                    "description": tool.description,
                    "parameters": tool.input_schema,
                    "strict": False,  # Left out, it is on, and optional arguments become required.
                }
                for tool in request.tools
            ],
            "stream": self.stream or None,
            "store": False,
            "include": ["reasoning.encrypted_content"],
            "prompt_cache_key": fingerprint(request),
            "cache_control": self.cache_control(),
            "max_output_tokens": options.max_output_tokens,
            "temperature": options.temperature,
            "top_p": options.top_p,
            "reasoning": {
                "effort": effort,
                "summary": "auto" if self.reasons and not options.reasoning_off else None,
            },
        }

    def model_turn(self, message: Message, request: Request) -> list[Json]:
        calls = [
            {
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": to_json(call.arguments).decode(),
            }
            for call in message.calls
        ]
        kept = self.recall(message).get("items") or ([_said(message.text)] if message.text else [])
        items = refill(kept, calls, lambda item: item["type"] == "function_call")
        while items and items[-1]["type"] == "reasoning":  # It is refused without its successor.
            items.pop()
        return items or [_said(NOTHING)]

    def our_turn(self, results: Sequence[Message], text: str) -> list[Json]:
        items = [
            {"type": "function_call_output", "call_id": result.calls[0].id, "output": result.text}
            for result in results
        ]
        return [*items, {"role": "user", "content": text}] if text else items
