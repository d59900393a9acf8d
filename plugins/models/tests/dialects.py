"""One reply as each API would send it, whole or streamed."""

import json
from dataclasses import dataclass

from .server import Response, sse, whole

SIGNATURE = "c2lnbmVk"


@dataclass
class Turn:
    """Called with a request, it answers in that request's API."""

    text: str = ""
    calls: tuple = ()
    """Each an id and the arguments of `add`, as a table or as text."""
    reasoning: str = ""
    cut: bool = False
    tokens: int = 1000

    def __call__(self, seen):
        path = seen.target.partition("?")[0]
        stream = "stream" in path or seen.body.get("stream")
        for end, write in _WRITERS.items():
            if path.endswith(end):
                return write(self, stream)
        raise AssertionError(f"no API has the path {path}")


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _pieces(text):
    return [text[at : at + 5] for at in range(0, len(text), 5)]


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def _chat(turn, stream):
    finish = "length" if turn.cut else "tool_calls" if turn.calls else "stop"
    usage = {
        "prompt_tokens": turn.tokens,
        "completion_tokens": 30,
        "prompt_tokens_details": {"cached_tokens": 200},
    }
    if not stream:
        calls = [
            {"id": id, "type": "function", "function": {"name": "add", "arguments": _json(given)}}
            for id, given in turn.calls
        ]
        message = {"content": turn.text, "reasoning_content": turn.reasoning, "tool_calls": calls}
        return whole({"choices": [{"message": message, "finish_reason": finish}], "usage": usage})
    events = [chunk(role="assistant", content=None)]
    events += [chunk(reasoning_content=piece) for piece in _pieces(turn.reasoning)]
    events += [chunk(content=piece) for piece in _pieces(turn.text)]
    for index, (id, given) in enumerate(turn.calls):
        events.append(chunk(tool_calls=[{"index": index, "id": id, "function": {"name": "add"}}]))
        for piece in _pieces(_json(given)):
            events.append(chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}]))
    return sse(*events, chunk(finish), {"choices": [], "usage": usage}, "[DONE]")


def _responses(turn, stream):
    items = []
    if turn.reasoning:
        summary = [{"type": "summary_text", "text": turn.reasoning}]
        items.append(
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}
        )
    if turn.text:
        items.append(
            {
                "type": "message",
                "id": "msg_1",
                "role": "assistant",
                "status": "completed",
                "phase": "commentary" if turn.calls else "final_answer",
                "content": [{"type": "output_text", "text": turn.text, "annotations": []}],
            }
        )
    for id, given in turn.calls:
        call = {"id": f"fc_{id}", "call_id": id, "name": "add", "arguments": _json(given)}
        items.append({"type": "function_call", **call})
    status = "incomplete" if turn.cut else "completed"
    response = {
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if turn.cut else None,
        "output": items,
        "usage": {
            "input_tokens": turn.tokens,
            "output_tokens": 30,
            "input_tokens_details": {"cached_tokens": 200},
        },
    }
    if not stream:
        return whole(response)
    return sse(
        {"type": "response.created", "response": {"status": "in_progress"}},
        *({"type": "response.output_text.delta", "delta": p} for p in _pieces(turn.text)),
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": f"response.{status}", "response": response},
    )


def _messages(turn, stream):
    reason = "max_tokens" if turn.cut else "tool_use" if turn.calls else "end_turn"
    usage = {"input_tokens": turn.tokens - 200, "cache_read_input_tokens": 200, "output_tokens": 1}
    blocks = []
    if turn.reasoning:
        blocks.append({"type": "thinking", "thinking": turn.reasoning, "signature": SIGNATURE})
    if turn.text:
        blocks.append({"type": "text", "text": turn.text})
    blocks += [{"type": "tool_use", "id": id, "name": "add", "input": a} for id, a in turn.calls]
    if not stream:
        usage |= {"output_tokens": 30}
        return whole({"type": "message", "content": blocks, "stop_reason": reason, "usage": usage})
    events = [{"type": "message_start", "message": {"usage": usage}}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        keys = [key for key in ("thinking", "signature", "text", "input") if key in block]
        start = block | {key: {} if key == "input" else "" for key in keys}
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        for key in keys:
            name, kind = ("partial_json", "input_json") if key == "input" else (key, key)
            for piece in _pieces(_json(block[key])):
                delta = {"type": f"{kind}_delta", name: piece}
                events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    end = {
        "type": "message_delta",
        "delta": {"stop_reason": reason},
        "usage": {"output_tokens": 30},
    }
    return sse(*events, end, {"type": "message_stop"})


def _gemini(turn, stream):
    parts = [{"text": turn.reasoning, "thought": True}] if turn.reasoning else []
    parts += [{"text": piece} for piece in _pieces(turn.text)]
    calls = [{"functionCall": {"id": id, "name": "add", "args": a}} for id, a in turn.calls]
    if turn.reasoning:
        calls = calls or [{"text": ""}]
        calls[0]["thoughtSignature"] = SIGNATURE
    usage = {
        "promptTokenCount": turn.tokens,
        "cachedContentTokenCount": 200,
        "candidatesTokenCount": 20,
        "thoughtsTokenCount": 10,
    }
    end = {"finishReason": "MAX_TOKENS" if turn.cut else "STOP"}
    if not stream:
        candidate = {"content": {"role": "model", "parts": parts + calls}, **end}
        return whole({"candidates": [candidate], "usageMetadata": usage})
    events = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts + calls]
    return sse(*events, {"candidates": [end], "usageMetadata": usage})


def _ollama(turn, stream):
    calls = [{"id": id, "function": {"name": "add", "arguments": a}} for id, a in turn.calls]
    end = {
        "done": True,
        "done_reason": "length" if turn.cut else "stop",
        "prompt_eval_count": turn.tokens,
        "prompt_eval_cached_count": 200,
        "eval_count": 30,
    }
    if not stream:
        message = {"content": turn.text, "thinking": turn.reasoning, "tool_calls": calls}
        return whole({"message": message, **end})
    messages = [{"thinking": piece} for piece in _pieces(turn.reasoning)]
    messages += [{"content": piece} for piece in _pieces(turn.text)]
    messages += [{"tool_calls": [call]} for call in calls]
    events = [*({"message": message, "done": False} for message in messages), end]
    lines = [json.dumps(event, ensure_ascii=False).encode() + b"\n" for event in events]
    return Response(lines, kind="application/x-ndjson")


_WRITERS = {
    "/chat/completions": _chat,
    "/responses": _responses,
    "/v1/messages": _messages,
    "awPredict": _messages,
    "enerateContent": _gemini,
    "/api/chat": _ollama,
}
PREFIXES = ["openai-chat", "openai", "anthropic", "gemini", "ollama"]
