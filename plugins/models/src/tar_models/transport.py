"""An httpx transport that holds one connection, for the requests of one run.

A run sends one request at a time, so httpx's own would only cost: its pool, its streams and its
parser take more CPU than the rest of a step. Here llhttp reads the responses.
"""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator
from functools import lru_cache
from time import monotonic
from typing import cast
from urllib.request import getproxies, proxy_bypass

import httptools
import httpx

CONNECT_TIMEOUT_S = 15
MAX_HEAD_BYTES = 256 << 10
"""Of headers, or whatever else comes with no part of a body."""
_IDLE_S = 50  # Gateways tend to forget a connection after a minute, without closing it.

BROKEN = (OSError, httpx.RequestError)
"""What a request can fail with on its way."""


class Unreachable(OSError):
    """No connection could be made."""


def open_transport(url: httpx.URL) -> httpx.AsyncBaseTransport:
    """Direct, or through the proxy that the environment names."""
    tls = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"), url.scheme)
    if proxy := _proxy(url):
        return httpx.AsyncHTTPTransport(proxy=proxy, verify=tls or False)
    return _Direct(url, tls)


@lru_cache(maxsize=4)
def _tls(file: str | None, folder: str | None, scheme: str) -> ssl.SSLContext | None:
    """Shared, since loading certificates is slow. httpx reads the two variables itself."""
    return httpx.create_ssl_context() if scheme == "https" else None


def _proxy(url: httpx.URL) -> str | None:
    if url.host in ("localhost", "127.0.0.1", "::1"):  # To a proxy these would mean itself.
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class _Direct(httpx.AsyncBaseTransport):
    def __init__(self, url: httpx.URL, tls: ssl.SSLContext | None) -> None:
        self._place = url.raw_host.decode(), url.port or (443 if tls else 80)
        self._first_line = b"POST %b HTTP/1.1\r\n" % url.raw_path
        self._tls = tls
        self._socket: _Socket | None = None

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not self._socket or not self._socket.is_ready():
            await self.aclose()
            self._socket = await self._connect()
        lines = [b"%b: %b\r\n" % header for header in request.headers.raw]
        data = b"".join(
            [self._first_line, *lines, b"\r\n", *cast(httpx.ByteStream, request.stream)]
        )
        return await self._socket.send(data, request.extensions["timeout"]["read"]).response()

    async def _connect(self) -> "_Socket":
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                return (await loop.create_connection(_Socket, *self._place, ssl=self._tls))[1]
        except OSError as error:
            raise Unreachable(str(error) or "no answer") from error

    async def aclose(self) -> None:
        if self._socket:
            self._socket.transport.abort()


class _Socket(asyncio.Protocol):
    """Bytes that no request waits for end the connection, so they never pile up."""

    _answer: "_Answer | None" = None
    _idle_since = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def is_ready(self) -> bool:
        return not self.transport.is_closing() and monotonic() < self._idle_since + _IDLE_S

    def send(self, data: bytes, patience_s: float) -> "_Answer":
        self._answer = _Answer(self, patience_s)
        if self.transport.is_closing():
            self._answer.end()
        else:
            self.transport.write(data)
        return self._answer

    def release(self, reusable: bool) -> None:
        self._answer, self._idle_since = None, monotonic()
        # A server may answer before it has read the whole request.
        if not reusable or self.transport.get_write_buffer_size():
            self.transport.abort()

    def data_received(self, data: bytes) -> None:
        if not (self._answer and self._answer.feed(data)):
            self.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._answer:
            self._answer.end(clean=exc is None)


class _Answer(httpx.AsyncByteStream):
    """One response as it arrives. llhttp calls the `on_` methods."""

    def __init__(self, socket: _Socket, patience_s: float) -> None:
        self._socket, self._patience_s = socket, patience_s
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # They endanger only those who pass messages on.
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        self._status = self._head_bytes = 0
        self._headers: list[tuple[bytes, bytes]] = []
        self._pieces: list[bytes] = []
        self._whole = self._reusable = False
        self._fault: OSError | None = None
        self._waiter: asyncio.Future[None] | None = None

    def feed(self, data: bytes) -> bool:
        """Whether the bytes were welcome."""
        if self._whole or self._fault:
            return False
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._fault = OSError(f"the response is not HTTP ({error}).")
        if self._head_bytes > MAX_HEAD_BYTES:
            self._fault = OSError(f"the headers are over {MAX_HEAD_BYTES >> 10} KiB.")
        self._wake()
        return not self._fault

    def end(self, clean: bool = False) -> None:
        """The connection is gone, which also ends a body that states no length."""
        framed = {b"content-length", b"transfer-encoding"} & {n.lower() for n, _ in self._headers}
        self._whole |= bool(clean and self._status and not framed and not self._fault)
        self._fault = self._fault or OSError("the server closed it too early.")
        self._wake()

    def on_message_begin(self) -> None:
        if self._whole:
            raise ValueError("a second response")
        self._headers.clear()  # Those of an interim response.

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._status:
            self._headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        self._status = status if status >= 200 else 0

    def on_body(self, piece: bytes) -> None:
        self._head_bytes = 0
        self._pieces.append(piece)

    def on_message_complete(self) -> None:
        self._whole, self._reusable = bool(self._status), self._parser.should_keep_alive()

    async def response(self) -> httpx.Response:
        try:
            while not self._status:
                await self._more()
        except BaseException:
            await self.aclose()
            raise
        return httpx.Response(self._status, headers=self._headers, stream=self)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._pieces or not self._whole:
            if self._pieces:
                data = b"".join(self._pieces)
                self._pieces.clear()
                yield data
            else:
                await self._more()

    async def aclose(self) -> None:
        self._socket.release(self._whole and self._reusable)
        del self._parser  # It refers to us, so both would wait for the garbage collector.

    async def _more(self) -> None:
        if self._fault:
            raise self._fault
        loop = asyncio.get_running_loop()
        self._waiter = loop.create_future()
        timer = loop.call_later(self._patience_s, self._time_out)
        try:
            await self._waiter
        finally:
            timer.cancel()

    def _time_out(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_exception(TimeoutError())

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
