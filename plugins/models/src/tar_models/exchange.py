"""One try at a request: send it, and read the response, streamed or not."""

import asyncio
import codecs
import ssl
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from time import monotonic
from typing import Any, cast

import httpx2 as httpx
from pydantic_core import from_json, to_json

from tarloop import ModelError, Reply, Usage, UsageError

from .api import Api, Json, Reader
from .failures import Misdirected, ServerSaid, Transient
from .seller import Proof
from .transport import BROKEN, CONNECT_TIMEOUT_S, described, is_unreachable, open_transport

MAX_REPLY_BYTES = 128 << 20
MAX_STREAM_LINES = 2_000_000
MAX_JSON_BYTES = 16 << 20
"""Of one event, or of a reply that is not streamed. Parsed, it can be thirty times as large."""
MAX_KEPT_DEPTH = 100
"""Of what goes back to the provider, so that a trace which holds it can still be read."""
MAX_TIMEOUTS = 24
"""A response may last this many times `timeout_s`, however often it says that it is alive."""
_MAX_COUNT = 10**12
_LINGER_S = 1
_TLS_ERRORS = (ssl.SSLError, ssl.SSLCertVerificationError, ssl.SSLEOFError)
"""The originals. A transport's subclasses lack their details."""
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError)


class Exchange:
    """Goes straight to the transport: a client would add cookies and redirects, both unwanted."""

    def __init__(self, model: Api) -> None:
        self._model = model
        try:
            self._url = httpx.URL(model.address.join(model.route()))
            self._transport = open_transport(self._url)
        except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:
            raise UsageError(
                f"Cannot use {model.address}. Check it, the proxy variables and SSL_CERT_FILE "
                f"({type(error).__name__})."
            ) from error
        self._headers = httpx.Headers({"host": self._url.netloc.decode(), **model.headers})
        seconds = model.options.timeout_s
        self._extensions = {
            "timeout": {"connect": CONNECT_TIMEOUT_S, "read": seconds, "write": seconds}
        }

    async def authorize(self, content: bytes) -> Proof:
        """What a login adds to this try. Raises `ModelError` if the login fails."""
        model = self._model
        if not (login := model.seller and model.seller.login):
            return Proof()
        try:
            async with asyncio.timeout(model.options.timeout_s):
                return await login.authorize(str(self._url), model.headers, content)
        except TimeoutError:
            raise ModelError(f"The login took over models.timeout_s. {login.fix}") from None

    async def send(self, content: bytes, proof: Proof, reader: Reader) -> Reply:
        """Raises `ServerSaid` with the server's error, or `Transient` if the exchange broke."""
        outgoing = httpx.Request(
            "POST",
            self._url,
            headers=self._headers,
            content=content,
            extensions=self._extensions,
        )
        outgoing.headers.update(proof.headers)
        try:
            # The transport's own clock starts only when the server has taken the whole request.
            async with asyncio.timeout(CONNECT_TIMEOUT_S + self._model.options.timeout_s):
                response = await self._transport.handle_async_request(outgoing)
            response.request = outgoing
        except BROKEN as error:
            raise self._broken(error) from error
        try:
            if response.is_informational:
                raise Transient(f"{self._model.address} switched to another protocol.")
            kind = response.headers.get("content-type", "")
            streams = response.status_code == 200 and ("event-stream" in kind or "ndjson" in kind)
            response.stream = _Bounded(response, streams, self._model.options.timeout_s)
            if streams:
                await self._read_stream(response, "ndjson" in kind, reader)
            else:
                await self._read_whole(response, kind, reader)
        finally:
            await response.aclose()
        return self._checked(lambda: _sound(reader.reply()).replace(usage=_usage(reader)))

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def _read_whole(self, response: httpx.Response, kind: str, reader: Reader) -> None:
        try:
            content = b"".join([piece async for piece in response.aiter_raw()])
        except BROKEN as error:
            raise self._broken(error) from error
        if response.status_code != 200:
            try:
                said = from_json(content)
            except ValueError:
                said = "a web page" if "html" in kind else content.decode(errors="replace")
            raise ServerSaid(said or "no reason", response.status_code, response.headers)
        if "html" in kind:
            raise ModelError(f"{self._model.address} serves web pages. Check --base-url.")
        self._checked(lambda: reader.take_whole(_parse(content, reader)))

    async def _read_stream(self, response: httpx.Response, by_line: bool, reader: Reader) -> None:
        on_text, done = reader.request.on_text, False
        events = _lines(response) if by_line else _server_events(response)
        async with aclosing(events):
            while True:
                try:
                    if done:  # Reading to the end keeps the connection fit for the next request.
                        async with asyncio.timeout(_LINGER_S):
                            async for _ in events:
                                pass
                    data = await anext(events, None)
                except BROKEN as error:
                    if reader.finished:
                        break
                    raise self._broken(error) from error
                if data is None:
                    break
                if data == "[DONE]":
                    done = True
                    reader.take_end()
                elif data.strip():
                    text = self._checked(lambda: reader.take(_parse(data, reader)))  # noqa: B023
                    reader.events += 1
                    if on_text and text and isinstance(text, str):
                        on_text(text)
                    done = reader.closed
        if not reader.finished and self._model.options.needs_finish_reason:
            raise Transient(
                f"The stream from {self._model.address} ended before the reply did. If this "
                "server never gives a finish reason, set models.needs_finish_reason to false."
            )

    def _checked[T](self, read: Callable[[], T]) -> T:
        try:
            return read()
        except _MALFORMED as error:
            raise Misdirected(
                f"{self._model.address} sent something that is not a reply of this API "
                f"({type(error).__name__}). Check --base-url and the model's prefix."
            ) from error

    def _broken(self, error: Exception) -> ModelError:
        model = self._model
        cause: BaseException | None = error
        while cause and type(cause) not in _TLS_ERRORS:
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return ModelError(
                f"The certificate of {model.address} is not trusted: {cause.verify_message}. "
                "To trust your own authority, add it to the system's store or name its file in "
                "SSL_CERT_FILE."
            )
        if is_unreachable(error):
            fix = "Check whether it speaks http:// or https://." if cause else model.start_fix
            return Misdirected(f"Cannot reach {model.address}: {described(error)}. {fix}")
        if isinstance(error, httpx.ProxyError):
            return Misdirected(f"The proxy refused: {error}. Check HTTPS_PROXY and NO_PROXY.")
        if isinstance(error, TimeoutError | httpx.TimeoutException):
            return Transient(
                f"{model.address} sent nothing for {model.options.timeout_s:g} s. "
                "If it is only slow, raise models.timeout_s."
            )
        return Transient(f"The connection to {model.address} broke: {described(error)}")


class _Bounded(httpx.AsyncByteStream):
    """A response's bytes, up to the limits."""

    def __init__(self, response: httpx.Response, streams: bool, timeout_s: float) -> None:
        packing = response.headers.get("content-encoding", "").lower()
        if response.status_code == 200 and packing not in ("", "identity", "utf-8"):
            raise ModelError("The server compresses its replies, though it is asked not to.")
        self._stream: Any = response.stream
        self._streams, self._seconds = streams, MAX_TIMEOUTS * timeout_s

    async def __aiter__(self) -> AsyncGenerator[bytes]:
        limit = MAX_REPLY_BYTES if self._streams else MAX_JSON_BYTES
        size, lines, end = 0, 0, monotonic() + self._seconds
        text = codecs.getincrementaldecoder("utf-8")()
        async for piece in self._stream:
            if (size := size + len(piece)) > limit:
                raise ModelError(f"The server's response is over {limit >> 20} MiB.")
            if monotonic() > end:
                raise ModelError(
                    f"The server's response has not ended in {self._seconds:,g} s, "
                    f"{MAX_TIMEOUTS} times models.timeout_s."
                )
            if self._streams:
                if (lines := lines + max(map(piece.count, b"\r\n"))) > MAX_STREAM_LINES:
                    raise ModelError(f"The server's response is over {MAX_STREAM_LINES:,} lines.")
                try:  # httpx would put U+FFFD into the reply, and so into the files that it writes.
                    text.decode(piece)
                except UnicodeDecodeError:
                    raise Transient("The server's reply is not UTF-8.") from None
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _server_events(response: httpx.Response) -> AsyncGenerator[str]:
    response.encoding = "utf-8-sig"
    source = httpx.EventSource(response, max_event_size=None)  # `_Bounded` and `_parse` set limits.
    async with aclosing(cast("AsyncGenerator[httpx.ServerSentEvent]", aiter(source))) as events:
        async for event in events:
            yield event.data


async def _lines(response: httpx.Response) -> AsyncGenerator[str]:
    """Not `aiter_lines`, which also splits at U+2028, inside a JSON string."""
    held: list[bytes] = []
    async for piece in response.aiter_raw():
        *ends, rest = piece.split(b"\n")
        for end in ends:
            yield b"".join([*held, end]).decode(errors="replace")
            held.clear()
        held.append(rest)
    yield b"".join(held).decode(errors="replace")


def reported_usage(reader: Reader) -> Usage:
    """What the server said that a try had used before it failed. Nothing, if that is malformed."""
    with suppress(*_MALFORMED):
        return _usage(reader)
    return Usage()


def _usage(reader: Reader) -> Usage:
    """A count that cannot be true is unknown. It would upset the run's cost and its budget."""
    usage = reader.usage()
    if wrong := [name for name, n in vars(usage).items() if n and not 0 < n < _MAX_COUNT]:
        return usage.replace(**{name: None if name == "cost" else 0 for name in wrong})
    return usage


def _sound(reply: Reply) -> Reply:
    """The reply. Raises `ValueError` if a trace that held it could not be read."""
    if reply.provider:
        spare = 200 - MAX_KEPT_DEPTH  # The parser stops at 200.
        from_json(b"[" * spare + to_json(reply.provider) + b"]" * spare, allow_inf_nan=False)
    return reply


def _parse(data: str | bytes, reader: Reader) -> Json:
    if len(data) > MAX_JSON_BYTES:
        raise ModelError(f"An event of the server's response is over {MAX_JSON_BYTES >> 20} MiB.")
    try:
        event: Json = from_json(data, allow_inf_nan=False)
    except ValueError as error:
        raise Transient(f"The server's reply is cut or is not JSON: {error}.") from error
    reader.count(event)
    if event.get("error") or event.get("type") == "error":
        raise ServerSaid(event)
    return event
