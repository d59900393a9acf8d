"""The hosts that a package manager uses when no setting names any. Each is asked for its own."""

import asyncio
import hashlib
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlsplit

from ..files.storing import read_cache, write_cache
from ..languages import PackageIndex, installed
from .relay import CONNECT_S, Address, Relay, address

_PAGE_BYTES = 1 << 20
Ask = Callable[[list[str]], Awaitable[str]]
"""Runs a command in the sandbox, and gives its output."""


def manager(argv: list[str]) -> str:
    """The name of the package manager that a command runs, as a program or as a module."""
    return argv[2] if argv[1:2] == ["-m"] and argv[2:] else os.path.basename(argv[0])


def package_indexes() -> list[PackageIndex]:
    """What the installed language packs say of their package managers."""
    return [index for pack in installed() for index in pack.sandbox.indexes]


def index_of(program: str) -> PackageIndex | None:
    return next((index for index in package_indexes() if index.program == program), None)


class Defaults:
    """Asks only when a host is wanted that no setting names, and keeps the answers in `folder`."""

    def __init__(self, argv: list[str], folder: Path, ask: Ask) -> None:
        self._manager, self._program, self._ask = manager(argv), argv[0], ask
        identity = ascii((self._manager, self._program, os.stat(self._program).st_ctime_ns))
        self._record = folder / hashlib.sha256(identity.encode()).hexdigest()[:16]
        self._turn = asyncio.Lock()
        self._refused: set[Address] = set()

    async def admit(self, relay: Relay, wanted: Address) -> bool:
        if not (index := index_of(self._manager)) or not index.default_hosts:
            return False
        async with self._turn:
            known = read_cache(self._record).decode().split()
            if wanted in self._refused or wanted in map(address, known):
                return wanted not in self._refused
            question, pattern = index.default_hosts
            urls = re.findall(pattern, await self._ask([self._program, *question]))
            if index.file_hosts and wanted[1] == 443 and urls and wanted not in map(address, urls):
                urls += await _file_hosts(relay, urls[0], *index.file_hosts)
            write_cache(self._record, " ".join({*urls, *known}).encode())
            if wanted not in map(address, urls):
                self._refused.add(wanted)
            return wanted not in self._refused


async def _file_hosts(relay: Relay, index: str, name: str, pattern: str) -> set[str]:
    """Some indexes keep their files on a host that only their pages name. Reads one page."""
    import ssl

    parts, page = urlsplit(index), b""
    with suppress(OSError):
        async with asyncio.timeout(CONNECT_S):
            reader, writer = await relay.tunnel((parts.hostname or "", parts.port or 443))
            with closing(writer):
                await writer.start_tls(ssl.create_default_context(), server_hostname=parts.hostname)
                start = f"GET {parts.path.rstrip('/')}/{name} HTTP/1.1\r\nHost: {parts.netloc}\r\n"
                writer.write(f"{start}Accept: text/html\r\nConnection: close\r\n\r\n".encode())
                while len(page) < _PAGE_BYTES and (data := await reader.read(_PAGE_BYTES)):
                    page += data
    return set(re.findall(pattern, page.decode("latin-1")))
