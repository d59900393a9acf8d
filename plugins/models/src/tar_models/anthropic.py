"""`anthropic:`, over the Messages API."""

from collections.abc import Sequence

from tarloop import Call, ContextOverflow, Message, Reply, Request, Usage

from .api import NOTHING, Api, Finish, Json, Reader, fingerprint, given, refill, whole_call
from .failures import Transient
from .remote import Remote

_FINISHES: dict[str, Finish] = {"max_tokens": "length", "refusal": "refusal"}
_DELTAS = ("text", "partial_json", "thinking", "signature")


class MessagesReader(Reader):
    def __init__(self, model: Api, request: Request) -> None:
        super().__init__(model, request)
        self._blocks: list[Json] = []
        self._places: dict[object, int] = {}
        """Where the newest block with each index is. Some gateways use one index for all."""
        self._pieces: dict[tuple[int, str], list[str]] = {}
        self._usage: Json = {}
        self._reason = ""

    def take(self, event: Json) -> str | None:
        match given(event, "type", ""):
            case "message_start":
                self._count(event["message"])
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
                self._count(event)
                self._reason = event["delta"].get("stop_reason") or self._reason
                self.finished = bool(self._reason)
            case "message_stop":
                self.closed = True
        return None

    def take_whole(self, body: Json) -> None:
        self._blocks = [*body["content"]]
        self.begin(len(self._blocks))
        self._reason = body.get("stop_reason") or ""
        self._count(body)

    def _count(self, holder: Json) -> None:
        """The counts are running totals."""
        self._usage |= {key: value for key, value in (holder.get("usage") or {}).items() if value}

    def reply(self) -> Reply:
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
        usage = self._usage
        read = usage.get("cache_read_input_tokens", 0)
        written = usage.get("cache_creation_input_tokens", 0)
        return Reply(
            text="".join(texts),
            calls=tuple(calls),
            finish=_FINISHES.get(self._reason, "stop"),
            reasoning="\n\n".join(filter(None, thoughts)),
            provider=self.model.remember(data),
            usage=Usage(
                input_tokens=usage.get("input_tokens", 0) + read + written,
                output_tokens=usage.get("output_tokens", 0),
                cache_read_tokens=read,
                cache_write_tokens=written,
                reasoning_tokens=usage.get("output_tokens_details", {}).get("thinking_tokens") or 0,
            ),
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

    def own_headers(self, key: str) -> dict[str, str]:
        # The present version of the API has no sampling fields.
        sampled = self.options.temperature is not None or self.options.top_p is not None
        version = {"anthropic-version": "2023-06-01" if sampled else "2026-10-21"}
        return version | ({"x-api-key": key} if key else {})

    def route(self) -> str:
        return "/v1/messages"

    def fields(self, request: Request) -> Json:
        options = self.options
        thinking: Json = {}
        if options.reasoning_budget == 0 or options.reasoning_effort == "none":
            thinking = {"type": "disabled"}
        elif options.reasoning_budget:
            thinking = {"type": "enabled", "budget_tokens": options.reasoning_budget}
        elif options.reasoning_effort:
            thinking = {"type": "adaptive", "display": "summarized"}
        effort = None if options.reasoning_effort == "none" else options.reasoning_effort
        return {
            "model": self.name,
            "max_tokens": options.max_output_tokens,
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

    def model_turn(self, message: Message, request: Request) -> list[Json]:
        calls = [
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
            for call in message.calls
        ]
        # Thinking is bound to all before it, so it cannot go back after a compaction, or once
        # the instructions or tools have changed.
        kept = self.recall(message)
        bound = kept and kept["after"] == fingerprint(request)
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
