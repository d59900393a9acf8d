"""Streamable HTTP on loopback, for those who have the token."""

import asyncio
import os
import secrets
import socket
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import uvicorn
from mcp.server import Server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from tarloop import UsageError

from ..framing import MAX_MESSAGE_BYTES

HOST = "127.0.0.1"
TOKEN = "TARLOOP_MCP_TOKEN"


class Http:
    shared = True

    def __init__(self, port: int) -> None:
        self._given = os.environ.get(TOKEN, "").strip()
        self._token = self._given or secrets.token_hex(24)
        # Blanking out a short value wherever it occurs would garble results.
        self.secrets = [self._token] if len(self._token) >= 8 else []
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            why = os.strerror(error.errno or 0)
            raise UsageError(f"Cannot listen on port {port}: {why}. Pass --port.") from None
        # asyncio leaves it off for a socket that it is handed, which costs 40 ms a reply.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    async def serve(self, server: Server[Any]) -> None:
        # Given a loopback host, the SDK refuses any other in the Host and Origin headers.
        app = server.streamable_http_app(host=HOST, max_request_body_size=MAX_MESSAGE_BYTES)
        config = uvicorn.Config(
            _guarded(app, self._token),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        web = _Uvicorn(config)
        running = asyncio.create_task(web.serve([self._socket]))
        try:
            async with server.session_manager.run():
                self._announce()
                await asyncio.shield(running)
        finally:
            web.should_exit = True
            await running

    def _announce(self) -> None:
        url = f"http://{HOST}:{self._socket.getsockname()[1]}/mcp"
        token = f"the value of {TOKEN}" if self._given else self._token
        print(f"Serving MCP at {url}\nBearer token: {token}", file=sys.stderr, flush=True)


class _Uvicorn(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        """Signals are the command's, which has processes to end and a trace to close."""
        return nullcontext()


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    refusal = PlainTextResponse(
        "Send the server's token in the header `Authorization: Bearer TOKEN`.",
        status_code=401,
        headers={"WWW-Authenticate": "Bearer"},
    )

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        fits = secrets.compare_digest(given.strip().encode("latin-1"), os.fsencode(token))
        await (app if fits and scheme.lower() == "bearer" else refusal)(scope, receive, send)

    return guard
