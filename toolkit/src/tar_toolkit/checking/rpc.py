"""JSON-RPC over a sandboxed process's pipes, framed as language servers frame it."""

import asyncio
import itertools
import json
from collections.abc import Callable
from typing import Any

from pydantic_core import from_json

from tar_toolkit.sandbox import Process
from tarloop import CannotCheck

_MAX_MESSAGE = 256 * 2**20


class ServerDied(CannotCheck):
    """The process ended, or wrote something that is not JSON-RPC."""


class Refused(CannotCheck):
    """The server answered a request with an error."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class Connection:
    """`answer` gets the server's own requests and notifications, and returns the result."""

    def __init__(self, name: str, process: Process, answer: Callable[[str, Any], Any]) -> None:
        self.name = name
        self.process = process
        self.timeout_s: float | None = None
        """How long a request may wait for its answer."""
        self._answer = answer
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[dict[str, Any] | None]] = {}
        self._reader = asyncio.create_task(self._read())

    async def usable(self) -> bool:
        return not self._reader.done() and not await self.process.stale()

    def notify(self, method: str, params: Any) -> None:
        self._send({"method": method, "params": params})

    async def request(self, method: str, params: Any = None) -> Any:
        number, reply = next(self._ids), None
        if not self._reader.done():
            self._waiting[number] = waiting = asyncio.get_running_loop().create_future()
            try:
                self._send({"id": number, "method": method, "params": params})
                reply = await asyncio.wait_for(waiting, self.timeout_s)
            except TimeoutError:
                raise CannotCheck(
                    f"{self.name} gave no answer in {self.timeout_s:g} s, and was ended. "
                    "The next call starts it again."
                ) from None
            finally:
                del self._waiting[number]
        if reply is None:
            await asyncio.sleep(0.05)  # Its last words come through another pipe.
            raise ServerDied(f"{self.name} crashed. {self.process.errors.strip()[-400:]}".strip())
        if error := reply.get("error"):
            problem = str(error.get("message"))[:400]
            raise Refused(f"{self.name} failed: {problem}", error.get("code", 0))
        return reply.get("result")

    async def aclose(self) -> None:
        self._reader.cancel()
        await self.process.aclose()

    def _send(self, message: dict[str, Any]) -> None:
        if not self._reader.done():
            body = json.dumps({"jsonrpc": "2.0", **message}).encode()
            self.process.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    async def _read(self) -> None:
        try:
            while True:
                message = await self._receive()
                if "method" in message:
                    result = self._answer(message["method"], message.get("params"))
                    if "id" in message:
                        self._send({"id": message["id"], "result": result})
                elif (waiting := self._waiting.get(message["id"])) and not waiting.done():
                    waiting.set_result(message)
        except EOFError, OSError, ValueError, LookupError, TypeError, asyncio.LimitOverrunError:
            pass  # Each waiting request reports it.
        finally:
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result(None)

    async def _receive(self) -> Any:
        header = await self.process.stdout.readuntil(b"\r\n\r\n")
        size = int(header.lower().partition(b"content-length:")[2].split()[0])
        if size > _MAX_MESSAGE:
            raise ValueError(size)
        return from_json(await self.process.stdout.readexactly(size))
