"""`openai-chat:`, for any server of Chat Completions: vLLM, llama.cpp, OpenRouter, Azure..."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from tarloop import Call, Message, Reply, Request, Tool, Usage

from .api import NOTHING, Api, Finish, Json, Reader, given
from .failures import ServerSaid
from .remote import Remote

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "model_length": "length",
    "max_tokens": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
}
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_JOINED = {"reasoning.text": "text", "reasoning.summary": "summary"}
_MAX_GUESSES = 20
_REASONING = ("reasoning_content", "reasoning")


def function_tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.input_schema}
    return {"type": "function", "function": function}


def split_thinking(text: str) -> tuple[str, str]:
    """The reasoning that a server left in the text between tags, and the rest."""
    if not text.lstrip().startswith("<think>"):
        return "", text
    thinking, _, rest = text.partition("<think>")[2].partition("</think>")
    return thinking.strip(), rest.lstrip()


def _is_signed(block: Json) -> bool:
    return "signature" in block or "data" in block


def _why_refused(choice: Json) -> str:
    """The finish reason, in the upstream provider's word if a gateway gives it, and any filters."""
    results = choice.get("content_filter_results") or {}
    filters = [
        name for name, one in results.items() if isinstance(one, dict) and one.get("filtered")
    ]
    reason = choice.get("native_finish_reason") or choice["finish_reason"]
    return f"The reason: {', '.join([str(reason), *filters])}."


@dataclass(slots=True)
class _Draft:
    """A call, while its pieces arrive."""

    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: Any = None
    guesses: int = 0

    def ends_before(self, more: str) -> bool:
        """Whether a piece that repeats a name, and has no id, is another call's."""
        if not (self.arguments and self.arguments[-1].rstrip()[-1:] in "}"):
            return False
        if more.lstrip()[:1] not in "{" or self.guesses == _MAX_GUESSES:  # Each reads all again.
            return False
        self.guesses += 1
        return not Call.parse("", "".join(self.arguments)).problem


class ChatReader(Reader):
    def __init__(self, model: Api, request: Request) -> None:
        super().__init__(model, request)
        self._text: list[str] = []
        self._reasoning: dict[str, list[str]] = {}
        self._details: list[tuple[Json, list[str]]] = []
        self._calls: list[_Draft] = []
        self._open: dict[object, _Draft] = {}
        self._finish: Finish | None = None
        self._usage: Json = {}
        self._thinking: list[tuple[Json, list[str]]] = []
        self._refusal: list[str] = []
        self._why_refused = ""

    def count(self, event: Json) -> None:
        self._usage = event.get("usage") or self._usage

    def usage(self) -> Usage:
        usage = self._usage
        cached = usage.get("prompt_tokens_details") or {}
        output = usage.get("completion_tokens_details") or {}
        written = cached.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
        return Usage(
            input_tokens=usage.get("prompt_tokens") or 0,
            output_tokens=usage.get("completion_tokens") or 0,
            cache_read_tokens=cached.get("cached_tokens") or 0,
            cache_write_tokens=written or 0,
            reasoning_tokens=output.get("reasoning_tokens") or 0,
            cost=cost if isinstance(cost := usage.get("cost"), int | float) else None,
        )

    def take(self, event: Json) -> str | None:
        choices: list[Json] = given(event, "choices", [])
        if not choices:
            return None
        return self._take_choice(choices[0], given(choices[0], "delta", {}), whole=False)

    def take_end(self) -> None:
        self.finished = bool(self._finish)

    def take_whole(self, body: Json) -> None:
        choice = body["choices"][0]
        self._take_choice(choice, choice["message"], whole=True)

    def _take_choice(self, choice: Json, part: Json, whole: bool) -> str:
        if reason := choice.get("finish_reason"):
            if reason in _BROKEN_OFF:
                raise ServerSaid(choice.get("error") or f"the reply was broken off ({reason})")
            self._finish = _FINISHES.get(reason, self._finish or "stop")
            self._why_refused = _why_refused(choice)
        pieces: list[Json] = given(part, "tool_calls", [])
        for piece in pieces:
            self._take_call(piece, whole)
        for name in _REASONING:
            if part.get(name):
                self._reasoning.setdefault(name, []).append(part[name])
        for detail in part.get("reasoning_details") or ():
            self._take_detail(detail, whole)
        for block in part.get("thinking_blocks") or ():
            self._take_thinking(block)
        if isinstance(blocks := part.get("content"), list):
            text = "".join(block["text"] for block in blocks if block.get("type") == "text")
        else:
            text = given(part, "content", "")
        # A reason speaks only for what came before it.
        self.finished = bool(reason) or (self.finished and not (pieces or text))
        if part.get("refusal"):
            text, self._finish = part["refusal"], "refusal"
            self._refusal.append(text)
        self._text.append(text)
        return text

    def _take_call(self, piece: Json, whole: bool) -> None:
        function: Json = given(piece, "function", {})
        id, name, more = piece.get("id"), given(function, "name", ""), function.get("arguments")
        if not isinstance(more, str):
            more = "" if more in (None, {}) else to_json(more).decode()
        draft = None if whole else self._open.get(piece.get("index"))
        # Some servers give every call the index 0, or none. A new id or name then starts a call.
        if not draft or (
            name and draft.name and (id != draft.id if id else draft.ends_before(more))
        ):
            self.begin()
            draft = self._open[piece.get("index")] = _Draft()
            self._calls.append(draft)
        if name and draft.name and name != draft.name:
            raise ValueError("one call has two names")
        draft.id = draft.id or id or ""
        draft.name = draft.name or name
        draft.extra = piece.get("extra_content") or draft.extra
        if more:
            draft.arguments.append(more)

    def _take_detail(self, detail: Json, whole: bool) -> None:
        """OpenRouter streams a block of reasoning in pieces, and takes it back joined."""
        last, pieces = self._details[-1] if self._details else ({}, [])
        key = _JOINED.get(detail.get("type", ""))
        if whole or not key or any(last.get(k) != detail.get(k) for k in ("type", "index")):
            self.begin()
            self._details.append((detail, []))
        else:
            pieces.append(detail.pop(key, None) or "")
            last |= {name: value for name, value in detail.items() if value}

    def _take_thinking(self, piece: Json) -> None:
        """LiteLLM streams one of Claude's blocks in pieces, of which the last has the signature."""
        if not self._thinking or _is_signed(self._thinking[-1][0]):
            self.begin()
            self._thinking.append(({}, []))
        block, texts = self._thinking[-1]
        texts.append(piece.get("thinking") or "")
        block |= {name: value for name, value in piece.items() if value and name != "index"}

    def reply(self) -> Reply:
        if self._finish == "refusal":
            return Reply(text="".join(self._refusal) or self._why_refused, finish="refusal")
        kept: Json = {name: "".join(pieces) for name, pieces in self._reasoning.items()}
        thinking, text = split_thinking("".join(self._text))
        reasoning = next(iter(kept.values()), thinking)
        for detail, pieces in self._details:
            if pieces:
                key = _JOINED[detail["type"]]
                detail[key] = (detail.get(key) or "") + "".join(pieces)
            kept.setdefault("reasoning_details", []).append(detail)
        for block, texts in self._thinking:
            if _is_signed(block):
                text_field = {} if "data" in block else {"thinking": "".join(texts)}
                kept.setdefault("thinking_blocks", []).append(block | text_field)
        data: Json = {"fields": kept} if kept else {}
        if any(draft.extra for draft in self._calls):
            data["extras"] = [draft.extra for draft in self._calls]
        return Reply(
            text=text,
            calls=tuple(Call.parse(d.name, "".join(d.arguments), d.id) for d in self._calls),
            finish=self._finish or "stop",
            reasoning=reasoning,
            provider=self.model.remember(data),
        )


class Chat(Remote):
    prefix = "openai-chat"
    provider = "openai"
    reader = ChatReader
    optional = (
        "stop",
        "stream_options",
        "temperature",
        "top_p",
        "seed",
        "reasoning_effort",
        "cache_control",
    )
    renamed = {"max_tokens": "max_completion_tokens"}  # noqa: RUF012
    window_fix = (
        "Enlarge the server's window (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size; "
        "vLLM: --max-model-len), or give its size as models.context_window."
    )

    def own_headers(self, key: str) -> dict[str, str]:
        if azure := self.address.is_azure:
            self.provider = "azure.ai.openai"
        # An Entra token, which is a JWT, goes as a bearer there too.
        return {"api-key": key} if azure and key and "." not in key else super().own_headers(key)

    def route(self) -> str:
        return "/chat/completions"

    def fields(self, request: Request) -> Json:
        options = self.options
        return {
            "model": self.name,
            "tools": [function_tool(tool) for tool in request.tools],
            "stream": self.stream or None,
            "stream_options": {"include_usage": self.stream or None},
            "stop": request.stop,
            "max_tokens": options.max_output_tokens,
            "temperature": options.temperature,
            "top_p": options.top_p,
            "seed": options.seed,
            "reasoning_effort": options.reasoning_effort,
            "cache_control": self.cache_control(),
        }

    def opening(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system else []

    def model_turn(self, message: Message, request: Request) -> list[Json]:
        kept = self.recall(message)
        entry = {"role": "assistant", "content": message.text, **kept.get("fields", {})}
        if not message.calls:
            return [entry | {"content": message.text or NOTHING}]
        calls = entry["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": to_json(call.arguments).decode()},
            }
            for call in message.calls
        ]
        for call, extra in zip(calls, kept.get("extras", ()), strict=False):
            if extra:
                call["extra_content"] = extra
        return [entry]

    def our_turn(self, results: Sequence[Message], text: str) -> list[Json]:
        entries = [
            {"role": "tool", "tool_call_id": result.calls[0].id, "content": result.text}
            for result in results
        ]
        return [*entries, {"role": "user", "content": text}] if text else entries
