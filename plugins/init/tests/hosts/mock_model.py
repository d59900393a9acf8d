"""A scripted model on the loopback, in the wire formats of Anthropic, OpenAI and Gemini."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockModel(ThreadingHTTPServer):
    """Answers each request that offers tools with the next step of a script.

    The script is a generator. It yields a text or a `(tool, arguments)` call, and is sent what the
    host has added to the conversation since, as JSON text. After its end the answer is "Done."
    """

    def __init__(self, script):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.requests = script, []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def next_step(self, request, conversation):
        if not request.get("tools"):  # A host's side task, such as finding a title.
            return "{}"
        self.requests.append(request)
        own = [at for at, entry in enumerate(conversation) if is_models(entry)]
        news = (
            json.dumps(conversation[max(own, default=-1) + 1 :]) if len(self.requests) > 1 else None
        )
        try:
            return self.script.send(news)
        except StopIteration:
            return "Done."


def is_models(entry):
    return entry.get("role") in ("assistant", "model") or entry.get("type") == "function_call"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        if route not in FORMATS:
            return self.send_error(404)
        key, events = FORMATS[route]
        step = self.server.next_step(request, request[key])
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events(step, f"call_{len(self.server.requests)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def log_message(self, *_):
        pass


def anthropic(step, call_id):
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": call_id, "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{call_id}", "type": "message", "role": "assistant", "model": "mock"}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def responses(step, call_id):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "content": content}
    else:
        namespace, _, name = step[0].rpartition(".")
        item = {"type": "function_call", "call_id": call_id, "name": name}
        item |= {"arguments": json.dumps(step[1])} | ({"namespace": namespace} if namespace else {})
    yield {"type": "response.created", "response": {"id": call_id}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": call_id}}


def gemini(step, _):
    is_text = isinstance(step, str)
    part = {"text": step} if is_text else {"functionCall": {"name": step[0], "args": step[1]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


FORMATS = {
    "messages": ("messages", anthropic),
    "responses": ("input", responses),
    "streamGenerateContent": ("contents", gemini),
}
