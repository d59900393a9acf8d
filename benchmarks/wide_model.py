"""A Chat Completions server on loopback that makes a task's calls in turn, and then answers."""

import json
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Calls = list[tuple[str, dict[str, Any]]]


class _Server(ThreadingHTTPServer):
    calls_for: Callable[[str], Calls]


class _Model(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        calls = self.server.calls_for(messages[1]["content"])
        message: dict[str, Any] = {"role": "assistant", "content": "Status: solved"}
        if (turn := sum(each["role"] == "assistant" for each in messages)) < len(calls):
            function = {"name": calls[turn][0], "arguments": json.dumps(calls[turn][1])}
            call = {"id": f"call_{turn}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def model(calls_for: Callable[[str], Calls]) -> Iterator[list[str]]:
    """The command's options for it."""
    with _Server(("127.0.0.1", 0), _Model) as server:
        server.calls_for = calls_for
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        yield ["--model=openai-chat:scripted", f"--base-url={url}"]
        server.shutdown()
