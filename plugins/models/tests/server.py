"""A loopback HTTP server that can misbehave."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass, field

from tarloop import tool


@tool(effects="read")
async def add(a: int, b: int = 0) -> int:
    """Add two numbers."""
    return a + b


def of_type(run, kind):
    return [event for event in run.events if event.type == kind]


def results(run):
    return [event.result.text for event in of_type(run, "call_finished")]


def notices(run):
    return " ".join(event.text for event in of_type(run, "notice"))


@dataclass
class Seen:
    target: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


@dataclass
class Response:
    pieces: list
    status: int = 200
    kind: str = "application/json"
    headers: dict = field(default_factory=dict)
    end: str = "clean"
    """Or `hang up` in mid-body, `stall` there, `silence` from the start, or `close` afterwards."""


@dataclass
class Raw:
    """Bytes with their own HTTP. The client reads each piece before the next is sent."""

    pieces: list
    close: bool = True


def whole(body, status=200, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response([json.dumps(body, ensure_ascii=False).encode()], status, headers=named)


def error(status, message="no", headers=None, **fields):
    return whole({"error": {"message": message, **fields}}, status, **headers or {})


def sse(*events):
    lines = (e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in events)
    return Response([f"data: {line}\n\n".encode() for line in lines], kind="text/event-stream")


class Server:
    """Each response is a `Response`, or a function from the request to one. The last repeats."""

    def __init__(self, responses):
        self.responses = list(responses)
        self.requests = []
        self.connections = 0
        self._tasks = set()

    async def handle(self, reader, writer):
        self.connections += 1
        self._tasks.add(asyncio.current_task())
        try:
            with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                while await self._answer(reader, writer):
                    pass
        finally:
            writer.close()

    async def _answer(self, reader, writer):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {k.lower(): v for k, v in (line.split(": ", 1) for line in lines)}
        raw = await reader.readexactly(int(headers.get("content-length", 0)))
        self.requests.append(seen := Seen(first.split()[1], headers, raw))
        response = self.responses.pop(0) if len(self.responses) > 1 else self.responses[0]
        while callable(response):
            response = response(seen)
        if isinstance(response, Raw):
            for piece in response.pieces:
                writer.write(piece)
                await writer.drain()
                await asyncio.sleep(0)
            return not response.close
        if response.end != "silence":
            sent = {"content-type": response.kind, "transfer-encoding": "chunked"}
            head = "".join(f"{k}: {v}\r\n" for k, v in (sent | response.headers).items())
            chunks = b"".join(b"%x\r\n%b\r\n" % (len(p), p) for p in response.pieces if p)
            last = b"0\r\n\r\n" if response.end in ("clean", "close") else b""
            writer.write(f"HTTP/1.1 {response.status} X\r\n{head}\r\n".encode() + chunks + last)
        if response.end in ("stall", "silence"):
            await reader.read()
        return response.end == "clean"

    async def aclose(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks)

    async def idle(self):
        """Wait until every client has gone."""
        await asyncio.wait(self._tasks)
