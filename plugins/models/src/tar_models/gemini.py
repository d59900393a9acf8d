"""`gemini:`, over the Gemini API's generateContent."""

from collections.abc import Sequence
from urllib.parse import quote

from tarloop import Call, Message, ModelError, Reply, Request, Usage

from .api import NOTHING, Api, Finish, Json, Reader, given, refill, whole_call
from .failures import Transient
from .remote import Remote

_FINISHES: dict[str, Finish] = {
    "": "stop",
    "STOP": "stop",
    "MAX_TOKENS": "length",
    "CONTINUATION": "length",
}
_MISHAPS = ("MALFORMED_", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "OTHER", "FINISH_REASON_")
_LEAST_PRO_BUDGET = 128
_UNSIGNED = "skip_thought_signature_validator"
"""The documented signature for a call that Gemini did not make."""


class GeminiReader(Reader):
    def __init__(self, model: Api, request: Request) -> None:
        super().__init__(model, request)
        self._parts: list[Json] = []
        self._usage: Json = {}
        self._reason = ""
        self._explanation = ""

    def count(self, event: Json) -> None:
        self._usage = event.get("usageMetadata") or self._usage

    def usage(self) -> Usage:
        usage = self._usage
        thoughts = usage.get("thoughtsTokenCount", 0)
        return Usage(
            input_tokens=usage.get("promptTokenCount", 0),
            output_tokens=usage.get("candidatesTokenCount", 0) + thoughts,
            cache_read_tokens=usage.get("cachedContentTokenCount", 0),
            reasoning_tokens=thoughts,
        )

    def take(self, event: Json) -> str | None:
        candidate = (given(event, "candidates", list[Json]()) or [{}])[0]
        feedback = event.get("promptFeedback") or {}
        if blocked := feedback.get("blockReason"):
            self._reason = f"a blocked prompt, {blocked}"
        said = candidate.get("finishMessage") or feedback.get("blockReasonMessage")
        self._explanation = said or self._explanation
        self._reason = candidate.get("finishReason") or self._reason
        self.finished = bool(self._reason)
        parts: list[Json] = given(given(candidate, "content", {}), "parts", [])
        self.begin(sum("functionCall" in part for part in parts))
        self._parts += parts
        return _text(parts, thought=False)

    def take_whole(self, body: Json) -> None:
        self.take(body)
        if not self.finished and not self._parts:
            raise ValueError("no candidate")

    def reply(self) -> Reply:
        if self._reason.startswith(_MISHAPS):
            raise Transient(f"The model's reply ended with {self._reason}.")
        if self._reason == "MISSING_THOUGHT_SIGNATURE":
            raise ModelError("Gemini misses a thought signature in the history. Start a new run.")
        if not (finish := _FINISHES.get(self._reason)):
            said = f"The reason: {self._reason}. {self._explanation}"
            return Reply(text=said.strip(), finish="refusal")
        calls = []
        kept: list[Json] = []
        for part in self._parts:
            if call := part.get("functionCall"):
                calls.append(whole_call(call["name"], call.get("args"), call.get("id")))
                kept.append(part | {"functionCall": {}})
            elif part.get("text") or part.get("thoughtSignature"):
                kept.append(part)
        signed = any("thoughtSignature" in part for part in kept)
        return Reply(
            text=_text(kept, thought=False),
            calls=tuple(calls),
            finish=finish,
            reasoning=_text(kept, thought=True),
            provider=self.model.remember({"parts": kept} if signed else {}),
        )


def _text(parts: list[Json], thought: bool) -> str:
    return "".join(part.get("text", "") for part in parts if bool(part.get("thought")) == thought)


class Gemini(Remote):
    prefix = "gemini"
    provider = "gcp.gemini"
    reader = GeminiReader
    default_url = "https://generativelanguage.googleapis.com"
    default_model = "gemini-4-hydrogen"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    history_field = "contents"
    optional = ("generationConfig.thinkingConfig.includeThoughts",)

    def own_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key} if key else {}

    def route(self) -> str:
        method = "streamGenerateContent?alt=sse" if self.stream else "generateContent"
        return f"/v1beta/models/{quote(self.name.removeprefix('models/'), safe='')}:{method}"

    def fields(self, request: Request) -> Json:
        options = self.options
        declared = [
            {
                "name": tool.name,
                "description": tool.description,
                "parametersJsonSchema": {
                    k: v for k, v in tool.input_schema.items() if k != "$schema"
                },
            }
            for tool in request.tools
        ]
        return {
            "systemInstruction": {"parts": [{"text": request.system}]} if request.system else None,
            "tools": [{"functionDeclarations": declared}] if declared else None,
            "generationConfig": {
                "maxOutputTokens": options.max_output_tokens,
                "stopSequences": request.stop,
                "temperature": options.temperature,
                "topP": options.top_p,
                "seed": options.seed,
                "thinkingConfig": self._thinking(),
            },
        }

    def _thinking(self) -> Json:
        options, family = self.options, self.family
        if not options.reasoning_off:
            level = options.reasoning_effort
            return {
                "thinkingLevel": level and level.upper(),
                "thinkingBudget": options.reasoning_budget,
                "includeThoughts": self.reasons or None,
            }
        if not family.reasons:
            return {"thinkingBudget": options.reasoning_budget}
        if not family.is_before("google", (3, 0)):  # The lowest level that all of them have.
            return {"thinkingLevel": "LOW", "includeThoughts": True}
        if "-pro" in family.name:
            return {"thinkingBudget": _LEAST_PRO_BUDGET, "includeThoughts": True}
        return {"thinkingBudget": 0}

    def _id(self, call: Call) -> Json:
        """Older models have no ids, and Vertex refuses them there."""
        return {} if self.family.is_before("google", (3, 0)) else {"id": call.id}

    def model_turn(self, message: Message, request: Request) -> list[Json]:
        calls = [
            {"functionCall": {**self._id(call), "name": call.name, "args": call.arguments}}
            for call in message.calls
        ]
        kept = self.recall(message).get("parts") or (
            [{"text": message.text}] if message.text else []
        )
        parts = refill(kept, calls, lambda part: "functionCall" in part)
        if first := next((part for part in parts if "functionCall" in part), None):
            first.setdefault("thoughtSignature", _UNSIGNED)
        return [{"role": "model", "parts": parts or [{"text": NOTHING}]}]

    def our_turn(self, results: Sequence[Message], text: str) -> list[Json]:
        answers = [
            {
                "functionResponse": {
                    **self._id(result.calls[0]),
                    "name": result.calls[0].name,
                    "response": {"error" if result.is_error else "output": result.text},
                }
            }
            for result in results
        ]
        # The turn that answers calls may hold nothing else.
        return [
            {"role": "user", "parts": parts}
            for parts in (answers, text and [{"text": text}])
            if parts
        ]
