"""`ollama:`, over Ollama's own API. Its /v1 can neither size the window nor refuse to cut."""

import os
import re
from collections.abc import Sequence
from typing import Self

from tarloop import Call, Message, Reply, Request, Settings, Usage

from .api import NOTHING, Api, Json, Reader, given, whole_call
from .chat import function_tool, split_thinking
from .remote import Remote


class OllamaReader(Reader):
    def __init__(self, model: Api, request: Request) -> None:
        super().__init__(model, request)
        self._text: list[str] = []
        self._thinking: list[str] = []
        self._calls: list[Call] = []
        self._last: Json = {}

    def count(self, event: Json) -> None:
        self._last = event

    def usage(self) -> Usage:
        return Usage(
            input_tokens=self._last.get("prompt_eval_count") or 0,
            output_tokens=self._last.get("eval_count") or 0,
            cache_read_tokens=self._last.get("prompt_eval_cached_count") or 0,
        )

    def take(self, event: Json) -> str | None:
        message: Json = given(event, "message", {})
        self._text.append(given(message, "content", ""))
        self._thinking.append(message.get("thinking") or "")
        for call in given(message, "tool_calls", list[Json]()):
            self.begin()
            name, arguments = call["function"]["name"], call["function"].get("arguments")
            self._calls.append(whole_call(name, arguments, call.get("id")))
        self.finished = self.closed = given(event, "done", False)
        return self._text[-1]

    def take_whole(self, body: Json) -> None:
        self.take(body | {"message": body["message"]})

    def reply(self) -> Reply:
        thinking = "".join(self._thinking)
        tagged, text = split_thinking("".join(self._text))
        return Reply(
            text=text,
            calls=tuple(self._calls),
            finish="length" if self._last.get("done_reason") == "length" else "stop",
            reasoning=thinking or tagged,
            provider=self.model.remember({"thinking": thinking} if thinking else {}),
        )


class Ollama(Remote):
    prefix = provider = "ollama"
    reader = OllamaReader
    default_url = "https://ollama.com"
    key_variables = ("OLLAMA_API_KEY",)
    model_fix = "Fetch it with `ollama pull`."
    window_fix = "Raise models.context_window, which is sent as num_ctx, or upgrade Ollama."
    start_fix = "Start it with `ollama serve`, or check OLLAMA_HOST and --base-url."

    @classmethod
    def create(cls, name: str, settings: Settings, api_key: str | None) -> Self:
        base = (settings.base_url or "").rstrip("/").removesuffix("/v1")
        return super().create(name, settings.override(base_url=base or None), api_key)

    @classmethod
    def usual_url(cls) -> str:
        host = os.environ.get("OLLAMA_HOST", "").strip()
        if "://" in host:
            return host
        name, slash, path = host.partition("/")
        port = "" if re.search(r":\d+$", name) else ":11434"
        name = re.sub(r"^(?:0\.0\.0\.0|\[::\])?(?=:|$)", "127.0.0.1", name)
        return f"http://{name}{port}{slash}{path}"

    def route(self) -> str:
        return "/api/chat"

    def fields(self, request: Request) -> Json:
        options = self.options
        return {
            "model": self.name,
            "tools": [function_tool(tool) for tool in request.tools],
            "stream": self.stream,
            "think": options.reasoning_effort != "none" and options.reasoning_effort,
            "truncate": False,
            "shift": False,
            # No stop strings: they would replace those with which the model ends its turn.
            "options": {
                "num_ctx": options.context_window,
                "num_predict": options.max_output_tokens,
                "temperature": options.temperature,
                "top_p": options.top_p,
                "seed": options.seed,
            },
        }

    def opening(self, request: Request) -> list[Json]:
        return [{"role": "system", "content": request.system}] if request.system else []

    def model_turn(self, message: Message, request: Request) -> list[Json]:
        entry: Json = {"role": "assistant", "content": message.text}
        if thinking := self.recall(message).get("thinking"):
            entry["thinking"] = thinking
        if not message.calls:
            return [entry | {"content": message.text or NOTHING}]
        entry["tool_calls"] = [
            {"id": call.id, "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
        return [entry]

    def our_turn(self, results: Sequence[Message], text: str) -> list[Json]:
        entries = [
            {
                "role": "tool",
                "tool_name": result.calls[0].name,
                "tool_call_id": result.calls[0].id,
                "content": result.text,
            }
            for result in results
        ]
        return [*entries, {"role": "user", "content": text}] if text else entries
