"""A resolver's only way out: an HTTP proxy of ours that admits the index's hosts alone."""

import asyncio
import base64
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import closing
from fnmatch import fnmatchcase
from urllib.parse import SplitResult, unquote, urlsplit

from .ports import Link, join, pump
from .settings import grant

CONNECT_S = 30
Address = tuple[str, int]
_REQUEST = re.compile(rb"(CONNECT|GET|HEAD) ([!-~]+) HTTP/1\.[01]\r\n")
_OF_ONE_HOP = re.compile(rb"^(connection|keep-alive|proxy-[\w-]+):.*\n", re.I | re.M)
_HOST = re.compile(r"[\w.:-]{1,253}", re.ASCII)


def address(url: str) -> Address | None:
    """Of a URL, or of a host with or without a port. The host may be a pattern."""
    try:
        parts = urlsplit(url if "://" in url else f"https://{url}")
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return None
    return (parts.hostname, port) if parts.hostname else None


def is_loopback(host: str) -> bool:
    return host in ("localhost", "127.0.0.1", "::1")


class Relay:
    def __init__(
        self,
        admitted: set[Address],
        proxies: dict[str, str],
        defaults: Callable[[Relay, Address], Awaitable[bool]],
    ) -> None:
        """`proxies` has the user's by scheme, "all" and "no". `defaults` admits further hosts."""
        self._admitted, self._proxies, self._defaults = admitted, proxies, defaults
        self.login = f"tarloop:{os.urandom(12).hex()}"
        """Under Landlock the relay listens on the host's loopback, where others could reach it."""
        self.refused: str | None = None
        self.unreached: str | None = None

    async def serve(self, inner: Link) -> None:
        head = await _head(inner[0])
        if base64.b64encode(self.login.encode()) not in head:
            inner[1].write(_answer(b"407 Log in\r\nProxy-Authenticate: Basic"))
            return
        request = _REQUEST.match(head)
        url = request[2].decode() if request else ""
        tunnel = head.startswith(b"CONNECT")
        wanted = address(url) if tunnel or url.startswith("http://") else None
        if not request or not wanted or not _HOST.fullmatch(wanted[0]):
            inner[1].write(_answer(b"400 Bad Request"))
        elif not await self._admits(wanted):
            inner[1].write(_answer(b"403 Forbidden"))
        else:
            try:
                outer = await (self.tunnel(wanted) if tunnel else self._ask(wanted, request, head))
            except OSError:
                inner[1].write(_answer(b"502 Bad Gateway"))
                return
            with closing(outer[1]):
                if tunnel:
                    inner[1].write(b"HTTP/1.1 200 OK\r\n\r\n")
                    await join(inner, outer)
                else:  # The client must not use this connection for another host.
                    inner[1].write(_last(await _head(outer[0])))
                    await pump(outer[0], inner[1])

    async def pass_on(self, wanted: Address, inner: Link) -> None:
        """For an index on the loopback, where Go uses no proxy."""
        await join(inner, await self.tunnel(wanted))

    async def _admits(self, wanted: Address) -> bool:
        host, port = wanted
        named = any(port == number and fnmatchcase(host, name) for name, number in self._admitted)
        if named or await self._defaults(self, wanted):
            return True
        cause = f"refused {_shown(wanted)}, which your index settings do not name"
        self.refused = self.refused or grant(cause, f'hosts = ["{_shown(wanted)}"]')
        return False

    async def tunnel(self, wanted: Address) -> Link:
        link, proxy = await self._dial(wanted, "https")
        if proxy:
            target = _shown(wanted, always_port=True).encode()
            start = b"CONNECT %s HTTP/1.1\r\nHost: %s\r\n" % (target, target)
            link[1].write(start + _login(proxy) + b"\r\n")
            try:
                if (status := (await _head(link[0]))[9:12]) != b"200":
                    raise OSError(f"your proxy answered {status.decode(errors='replace')}")
            except BaseException as error:
                link[1].close()
                self._failed(wanted, error)
                raise
        return link

    async def _ask(self, wanted: Address, request: re.Match[bytes], head: bytes) -> Link:
        link, proxy = await self._dial(wanted, "http")
        target = request[2] if proxy else b"/" + request[2][7:].partition(b"/")[2]
        start = b"%s %s HTTP/1.1\r\n" % (request[1], target)
        link[1].write(_last(start + head[request.end() :], _login(proxy) if proxy else b""))
        return link

    async def _dial(self, wanted: Address, scheme: str) -> tuple[Link, SplitResult | None]:
        """A link to the host, or else to the user's HTTP proxy, which is given too."""
        try:
            async with asyncio.timeout(CONNECT_S):
                if not (url := self._proxy(wanted, scheme)):
                    return await asyncio.open_connection(*wanted, happy_eyeballs_delay=0.25), None
                if url.startswith("socks"):
                    return await _through_socks(url, wanted), None
                if not (proxy := address(url)):
                    raise OSError("your proxy's address is not valid")
                secure = url.startswith("https://") or None
                return await asyncio.open_connection(*proxy, ssl=secure), urlsplit(url)
        except (OSError, UnicodeError) as error:
            self._failed(wanted, error)
            raise OSError from error

    def _proxy(self, wanted: Address, scheme: str) -> str | None:
        url = self._proxies.get(scheme) or self._proxies.get("all")
        if not url or is_loopback(wanted[0]):
            return None
        from urllib import request

        if request.proxy_bypass_environment(_shown(wanted, True), self._proxies):  # type: ignore[attr-defined]
            return None
        return url if "://" in url else f"http://{url}"

    def _failed(self, wanted: Address, error: BaseException) -> None:
        number = getattr(error, "errno", None) or 0
        why = os.strerror(number) if number > 1 else str(error) or "it did not answer in time"
        self.unreached = f"Cannot reach {_shown(wanted)} ({why}), so nothing was checked."


async def _through_socks(url: str, wanted: Address) -> Link:
    from python_socks import ProxyError
    from python_socks.async_.asyncio import Proxy

    try:
        proxy = Proxy.from_url(re.sub(r"^(socks\d)[ah]", r"\1", url), rdns=True)
        return await asyncio.open_connection(sock=await proxy.connect(*wanted))
    except ProxyError, ValueError:
        raise OSError("your SOCKS proxy did not connect") from None


async def _head(reader: asyncio.StreamReader) -> bytes:
    try:
        return await reader.readuntil(b"\r\n\r\n")
    except asyncio.IncompleteReadError, asyncio.LimitOverrunError:
        raise OSError("the answer is not HTTP") from None


def _last(head: bytes, more: bytes = b"") -> bytes:
    """The head of a message after which its connection ends."""
    return _OF_ONE_HOP.sub(b"", head)[:-2] + more + b"Connection: close\r\n\r\n"


def _answer(status: bytes) -> bytes:
    return b"HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % status


def _login(proxy: SplitResult) -> bytes:
    if not proxy.username:
        return b""
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return b"Proxy-Authorization: Basic %s\r\n" % base64.b64encode(pair.encode())


def _shown(wanted: Address, always_port: bool = False) -> str:
    host = f"[{wanted[0]}]" if ":" in wanted[0] else wanted[0]
    return host if wanted[1] == 443 and not always_port else f"{host}:{wanted[1]}"
