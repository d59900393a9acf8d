"""A Chat Completions server on loopback that plays a script."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class ChatServer(ThreadingHTTPServer):
    """Answers by how many turns the request holds, so that any process can go on with a run.

    A step is a text, a (tool, arguments) pair, an HTTP status, or a function from the request to
    one of these. The last step repeats.
    """

    request_queue_size = 512

    def __init__(self, steps):
        super().__init__(("127.0.0.1", 0), Handler)
        self.steps, self.requests = list(steps), []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.flags = ["--model", "openai-chat:scripted", "--base-url", self.url]

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(request)
        turn = sum(message["role"] == "assistant" for message in request["messages"])
        step = self.server.steps[min(turn, len(self.server.steps) - 1)]
        step = step(request) if callable(step) else step
        message, status = {"role": "assistant", "content": step}, 200
        if isinstance(step, tuple):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            calls = [{"id": f"call_{turn}", "type": "function", "function": function}]
            message |= {"content": None, "tool_calls": calls}
        finish = "tool_calls" if "tool_calls" in message else "stop"
        body = {"id": "r", "object": "chat.completion", "created": 1, "model": "scripted"}
        body["choices"] = [{"index": 0, "message": message, "finish_reason": finish}]
        if isinstance(step, int):
            body, status = {"error": {"message": "Refused by the script."}}, step
        payload = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    def log_message(self, *_):
        pass


@pytest.fixture
def chat_server():
    servers = []

    def start(*steps):
        servers.append(server := ChatServer(steps))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
