"""Messages as lines, in both directions. The SDK reads a line of any length."""

import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from mcp import types
from pydantic_core import from_json

MAX_MESSAGE_BYTES = 16 << 20
TOO_LARGE = f"The message is past the limit of {MAX_MESSAGE_BYTES >> 20} MiB."
_EDGE = 512
_LAST_ID = re.compile(
    rb'[,{]\s*"id"\s*:\s*(\d+|"[^"\\]*")\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}\s*$'
)


class Overlong(NamedTuple):
    """The two ends of a line that is past the limit."""

    head: bytes
    tail: bytes | None
    """None when it passes the limit. It comes once more, with this, if it ever ends."""


async def lines(read: Callable[[], Awaitable[bytes]]) -> AsyncIterator[bytes | Overlong]:
    held, head = bytearray(), b""
    while (data := await read()) or held:
        *ends, rest = (data or b"\n").split(b"\n")
        for end in ends:
            held += end
            line = bytes(held)
            held.clear()
            if head or len(line) > MAX_MESSAGE_BYTES:
                yield Overlong(head or line[:_EDGE], line[-_EDGE:])
            elif line.strip():
                yield line
            head = b""
        held += rest
        if not head and len(held) > MAX_MESSAGE_BYTES:
            yield Overlong(head := bytes(held[:_EDGE]), None)
        if head:
            del held[:-_EDGE]


def refusal(head: bytes, tail: bytes, why: str) -> types.JSONRPCError:
    """An error for a message that cannot be read. With its id, nobody waits for it in vain."""
    id = None
    with suppress(ValueError, AttributeError):
        start = re.split(rb'"(?:params|result|error)"', head[:_EDGE])[0].rpartition(b",")[0]
        id = from_json(start + b"}").get("id")
    with suppress(ValueError):
        if id is None and (found := _LAST_ID.search(tail[-_EDGE:])):
            id = from_json(found[1])
    error = types.ErrorData(code=types.PARSE_ERROR, message=why)
    return types.JSONRPCError(jsonrpc="2.0", id=id if type(id) in (int, str) else None, error=error)
