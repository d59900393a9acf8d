"""Chooses the httpx transport for the requests of one run, and sorts what it can fail with.

A direct connection uses aiohttp's, since httpx's own takes half as much CPU again for each step.
A proxy is left to httpx's own, which also speaks SOCKS.
"""

import os
import ssl
from functools import lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2 as httpx
from httpx_aiohttp.httpx2 import AiohttpTransport

CONNECT_TIMEOUT_S = 15
MAX_HEADER_BYTES = 64 << 10
MAX_HEADERS = 128
_IDLE_S = 50  # Gateways tend to forget a connection after a minute, without closing it.

BROKEN = (OSError, httpx.RequestError, aiohttp.ClientError, aiohttp.http.HttpProcessingError)
"""What a request can fail with on its way."""


def open_transport(url: httpx.URL) -> httpx.AsyncBaseTransport:
    """Direct, or through the proxy that the environment names."""
    tls = _tls(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"), url.scheme)
    if proxy := _proxy(url):
        return httpx.AsyncHTTPTransport(proxy=proxy, verify=tls)
    return AiohttpTransport(verify=tls, client=lambda: _session(tls))


def is_unreachable(error: Exception) -> bool:
    """Whether no connection could be made, as opposed to one that broke."""
    if isinstance(cause := error.__cause__, aiohttp.ClientError):
        return isinstance(cause, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    return isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)


def described(error: Exception) -> str:
    """One line that leaves out the URL, whose query may hold a key."""
    if isinstance(error, aiohttp.ClientResponseError):
        said = " ".join(error.message.split())[:100]
        limits = f"{MAX_HEADERS} headers of {MAX_HEADER_BYTES >> 10} KiB"
        return f"the response is not HTTP, or is past the limit of {limits} ({said})."
    cause = error.__cause__
    if isinstance(cause, aiohttp.ClientConnectorError):
        return str(cause.os_error)
    if isinstance(error, httpx.ConnectTimeout):
        return "no answer"
    if isinstance(cause, aiohttp.ServerDisconnectedError | aiohttp.ClientPayloadError):
        return "the server closed it too early."
    return str(error).partition("://")[0][:200]


def _session(tls: ssl.SSLContext) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(
        ssl=tls, limit=0, keepalive_timeout=_IDLE_S, resolver=aiohttp.ThreadedResolver()
    )
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        max_field_size=MAX_HEADER_BYTES,
        max_headers=MAX_HEADERS,
    )


@lru_cache(maxsize=4)
def _tls(file: str | None, folder: str | None, scheme: str) -> ssl.SSLContext:
    """Trusts `file`, `folder` or the system's store. Shared, since loading certificates is slow."""
    return (
        httpx.create_ssl_context() if scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    )


def _proxy(url: httpx.URL) -> str | None:
    if url.host in ("localhost", "127.0.0.1", "::1"):  # To a proxy these would mean itself.
        return None
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
