"""The loop benchmark's model: it calls a tool as often as the task says. Prints its port."""

import asyncio
import json
import re
import time
from typing import Any


def answer(request: bytes) -> bytes:
    """Counts the results by their mark instead of parsing, so that the server is no bottleneck."""
    wanted = re.search(rb"Search (\d+) times", request)
    assert wanted
    done = request.count(b"@@found")
    message: dict[str, Any] = {"role": "assistant", "content": f"={done},{time.monotonic()}"}
    if more := done < int(wanted[1]):
        function = {"name": "search", "arguments": json.dumps({"query": f"n{done}", "limit": 5})}
        call = {"id": f"call_{done}", "type": "function", "function": function}
        message |= {"content": "Looking.", "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if more else "stop"}
    tokens = len(request) // 4
    usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
    head = {
        "id": f"r{time.monotonic_ns()}",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
    }
    return json.dumps(head | {"choices": [choice], "usage": usage}).encode()


async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            size = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            assert size
            body = answer(await reader.readexactly(int(size[1])))
            head = (
                f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            )
            writer.write(f"{head}\r\n\r\n".encode() + body)
    except asyncio.IncompleteReadError, ConnectionError:
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(converse, "127.0.0.1", 0, backlog=1024, limit=1 << 20)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
