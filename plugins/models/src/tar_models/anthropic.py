"""`anthropic:`, over the Messages API."""

import re
from collections.abc import Sequence

from tarloop import Call, ContextOverflow, Message, Reply, Request, Usage, UsageError

from .api import NOTHING, Api, Json, Reader, fingerprint, given, refill, whole_call
from .failures import Transient
from .remote import Remote

API_VERSION = "2026-10-21"
_DELTAS = ("text", "partial_json", "thinking", "signature")
_CAN_DISABLE = re.compile(r"(?:sonnet|opus)-5(?![-.]\d\b)|haiku-5[-.]5")
"""Those that can stop thinking, of the models that think by default."""
_USUAL_OUTPUT_TOKENS = 16_384
_UNSTREAMED_OUTPUT_TOKENS = 21_333
"""What Anthropic expects a model to write in the ten minutes that a silent request may last."""
_ROOM_AFTER_BUDGET = 8192


class MessagesReader(Reader):
    def __init__(self, model: Api, request: Request) -> None:
        super().__init__(model, request)
        self._blocks: list[Json] = []
        self._places: dict[object, int] = {}
        """Where the newest block with each index is. Some gateways use one index for all."""
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: Json = {}
        self._reason = ""
        self._details: Json = {}

    def count(self, event: Json) -> None:
        """The counts are running totals."""
        holder = event["message"] if event.get("type") == "message_start" else event
        self._usage |= {key: value for key, value in (holder.get("usage") or {}).items() if value}

    def usage(self) -> Usage:
        usage = self._usage
        read = usage.get("cache_read_input_tokens", 0)
        written = usage.get("cache_creation_input_tokens", 0)
        return Usage(
            input_tokens=usage.get("input_tokens", 0) + read + written,
            output_tokens=usage.get("output_tokens", 0),
            cache_read_tokens=read,
            cache_write_tokens=written,
            reasoning_tokens=usage.get("output_tokens_details", {}).get("thinking_tokens") or 0,
        )

    def take(self, event: Json) -> str | None:
        match given(event, "type", ""):
            case "content_block_start":
                self.begin()
                self._places[event["index"]] = len(self._blocks)
                self._blocks.append(event["content_block"])
            case "content_block_delta":
                delta: Json = given(event, "delta", {})
                place = self._places[event["index"]]
                for key in _DELTAS:
                    if key in delta:
                        self._pieces.setdefault((place, key), []).append(delta[key])
                return str(delta.get("text", ""))
            case "message_delta":
                self._take_ending(event["delta"])
                self.finished = bool(self._reason)
            case "message_stop":
                self.closed = True
        return None

    def take_whole(self, body: Json) -> None:
        self._blocks = [*body["content"]]
        self.begin(len(self._blocks))
        self._take_ending(body)

    def _take_ending(self, holder: Json) -> None:
        self._reason = holder.get("stop_reason") or self._reason
        self._details = holder.get("stop_details") or self._details

    def reply(self) -> Reply:
        if self._reason == "refusal":  # Whatever came before it is incomplete.
            category, explanation = self._details.get("category"), self._details.get("explanation")
            said = [category and f"The category is {category}.", explanation]
            return Reply(text=" ".join(filter(None, said)), finish="refusal")
        if self._reason == "model_context_window_exceeded":
            raise ContextOverflow("The model's window filled up while it replied.")
        if self._reason == "schema_enforcement_failed":
            raise Transient("The model's reply did not fit its schema.")
        for (index, key), pieces in self._pieces.items():
            self._blocks[index][key] = (self._blocks[index].get(key) or "") + "".join(pieces)
        texts, thoughts, calls, kept = [], [], [], []
        for block in self._blocks:
            if block["type"] == "tool_use":
                name, id, text = block["name"], block.get("id") or "", block.get("partial_json")
                whole = block.get("input")
                calls.append(Call.parse(name, text, id) if text else whole_call(name, whole, id))
                kept.append({"type": "tool_use"})
            elif block["type"] == "text":
                texts.append(block["text"])
                kept += _text(block["text"])
            elif block["type"] in ("thinking", "redacted_thinking"):
                thoughts.append(block.get("thinking"))
                if block.get("signature") or block.get("data") or not self.model.at_provider:
                    kept.append(block)
        data = {"blocks": kept, "after": fingerprint(self.request)} if thoughts else {}
        return Reply(
            text="".join(texts),
            calls=tuple(calls),
            finish="length" if self._reason == "max_tokens" else "stop",
            reasoning="\n\n".join(filter(None, thoughts)),
            provider=self.model.remember(data),
        )


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []


class Anthropic(Remote):
    prefix = provider = "anthropic"
    reader = MessagesReader
    default_url = "https://api.anthropic.com"
    default_model = "claude-sonnet-5-6"
    key_variables = ("ANTHROPIC_API_KEY",)
    url_variable = "ANTHROPIC_BASE_URL"
    optional = ("top_p", "temperature", "stop_sequences", "cache_control")

    def check(self) -> None:
        budget, limit = self.options.reasoning_budget, self.options.max_output_tokens
        if budget and limit and budget >= limit:
            raise UsageError(
                "Thinking counts as output, so models.reasoning_budget must be less than "
                "models.max_output_tokens."
            )

    @property
    def needs_old_version(self) -> bool:
        """The present API has no sampling fields, and the clouds lack it for older models."""
        sampled = self.options.temperature is not None or self.options.top_p is not None
        return sampled or (not self.at_provider and self.family.is_before("anthropic", (4, 7)))

    def own_headers(self, key: str) -> dict[str, str]:
        version = {"anthropic-version": "2023-06-01" if self.needs_old_version else API_VERSION}
        return version | ({"x-api-key": key} if key else {})

    def route(self) -> str:
        return "/v1/messages"

    def fields(self, request: Request) -> Json:
        options = self.options
        thinking, effort = self._thinking()
        return {
            "model": self.name,
            "max_tokens": options.max_output_tokens or self._output_limit(),
            "system": request.system or None,
            "tools": [tool.schema() for tool in request.tools],
            "stream": self.stream or None,
            "stop_sequences": request.stop,
            "cache_control": {"type": "ephemeral"},
            "temperature": options.temperature,
            "top_p": options.top_p,
            "thinking": thinking,
            "output_config": {"effort": effort},
        }

    def _thinking(self) -> tuple[Json, str | None]:
        """The field `thinking`, and the effort."""
        options, family = self.options, self.family
        summarised = {"type": "adaptive", "display": "summarized"}
        by_default = family.maker == "anthropic" and family.reasons
        if options.reasoning_off:
            effort = None if options.reasoning_effort == "none" else options.reasoning_effort
            if not by_default or _CAN_DISABLE.search(family.name):
                return {"type": "disabled"}, effort
            if "sonnet" in family.name and family.version == (5, 5):
                return {"type": "between_tools"}, effort
            return summarised, effort or "low"
        if budget := options.reasoning_budget:
            return {"type": "enabled", "budget_tokens": budget}, options.reasoning_effort
        asked = by_default or options.reasoning_effort
        return summarised if asked else {}, options.reasoning_effort

    def _output_limit(self) -> int:
        """The API requires one. Thinking counts toward it, so it is the model's own maximum."""
        family, most = self.family, _USUAL_OUTPUT_TOKENS
        if family.is_before("anthropic", (3, 7)):
            most = 4096
        elif family.maker == "anthropic" and family.version >= (4, 5):
            most = 64_000 if family.version == (4, 5) else 128_000
        if not self.stream:
            most = min(most, _UNSTREAMED_OUTPUT_TOKENS)
        budget = self.options.reasoning_budget or 0
        return most if budget < most else budget + _ROOM_AFTER_BUDGET

    def model_turn(self, message: Message, request: Request) -> list[Json]:
        calls = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
            for call in message.calls
        ]
        # Thinking is bound to all before it, so it cannot go back after a compaction, or once
        # the instructions or tools have changed.
        kept = self.recall(message)
        bound = kept.get("after") == fingerprint(request)
        blocks = kept["blocks"] if bound else _text(message.text)
        blocks = refill(blocks, calls, lambda block: block["type"] == "tool_use")
        if not blocks or blocks[-1]["type"] not in ("text", "tool_use"):
            blocks += _text(NOTHING)
        return [{"role": "assistant", "content": blocks}]

    def our_turn(self, results: Sequence[Message], text: str) -> list[Json]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": result.calls[0].id,
                "content": result.text or NOTHING,
                "is_error": result.is_error,
            }
            for result in results
        ]
        return [{"role": "user", "content": blocks + _text(text) or _text(NOTHING)}]
