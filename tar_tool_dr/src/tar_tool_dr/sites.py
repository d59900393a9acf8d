"""Documentation sites that the user lists, by Sphinx inventory or llms.txt."""

import asyncio
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import urljoin, urlsplit

from pydantic import AfterValidator, BeforeValidator, NonNegativeFloat, PositiveFloat

from tar_toolkit.docs import DocEntry, DocSource
from tar_toolkit.text import decode
from tarloop import Context, Section, in_thread

from .index import Index
from .prose import sections
from .readers import PROSE
from .store import Store

_BYTES = 30_000_000
_TIMEOUT_S = 20
_RETRY_S = 60
_OBJECT = re.compile(r"(.+?) (\w+):(\S+) -?\d+ (\S*) (.*)")
_LINK = re.compile(r"\s*[-*] \[([^\]]+)\]\(([^)\s]+)\):? *(.*)")
_KINDS = {"attribute": "property", "data": "variable", "exception": "class"}


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.path.endswith((".inv", ".txt")):
        raise ValueError("give the http(s) address of an objects.inv or an llms.txt")
    return url


def _absolute(folder: Path) -> Path:
    """A relative one could lead into whichever repository is the current folder."""
    if not (folder := folder.expanduser()).is_absolute():
        raise ValueError("give the folder's whole path")
    return folder


def _split(value: object) -> object:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else value


class DocsSettings(Section):
    """A workspace can set none of these."""

    table = "dr"

    sites: Annotated[
        tuple[Annotated[str, AfterValidator(_address)], ...], BeforeValidator(_split)
    ] = ()
    refresh_s: NonNegativeFloat = 86_400
    """How long a fetched site is used before it is fetched again."""
    wait_s: PositiveFloat = 45
    """How long a call waits for indexes before it answers from those that are ready."""
    embedding_model: Annotated[Path, AfterValidator(_absolute)] | None = None
    """The folder of an embedding model that helps to rank the answers to a question."""


class Sites:
    """A service."""

    def __init__(self, ctx: Context) -> None:
        self.settings = ctx.settings.section(DocsSettings)
        self._store = Store(ctx.settings.cache_dir)
        self._held: dict[str, Index] = {}
        self._slow: dict[str, tuple[float, str]] = {}

    async def open(self) -> tuple[list[tuple[DocSource, Index]], list[str]]:
        """Each site's index, and a sentence on each that could not be fetched."""
        shelf, gaps = [], []
        results = await asyncio.gather(*map(self._one, self.settings.sites))
        for url, (index, problem) in zip(self.settings.sites, results, strict=True):
            if index:
                facts = index.files
                shelf.append(
                    (DocSource(PROSE, facts["name"], facts["version"], "site", _shown(url)), index)
                )
            if problem:
                used = "An older copy was searched." if index else "It was not searched."
                gaps.append(f"Cannot fetch {_shown(url)}: {problem}. {used}")
        return shelf, gaps

    async def _one(self, url: str) -> tuple[Index | None, str]:
        index = self._held.get(url) or await in_thread(lambda: self._store.load(url))
        if index:
            self._held[url] = index
            if time.time() - float(index.files["fetched"]) < self.settings.refresh_s:
                return index, ""
        until, problem = self._slow.get(url, (0, ""))
        if time.monotonic() < until:
            return index, problem
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                final, data = await _fetch(url)
            self._held[url] = index = await in_thread(
                lambda: _index(_shown(url), _shown(final), data)
            )
        except TimeoutError:
            self._slow[url] = time.monotonic() + _RETRY_S, f"no answer in {_TIMEOUT_S} s"
            return index, self._slow[url][1]
        except (ValueError, zlib.error) as error:
            return index, str(error)
        await in_thread(lambda: self._store.save(url, self._held[url].dumps()))
        return index, ""


def _shown(url: str) -> str:
    """The address without its password or query, which may be a token."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


async def _fetch(url: str) -> tuple[str, bytes]:
    """The address that answered, and its content."""
    import httpx

    try:
        async with httpx.AsyncClient(timeout=None) as client:
            request = client.build_request("GET", url)
            for _ in range(5):
                response = await client.send(request, stream=True)
                if not response.next_request:
                    break
                await response.aclose()
                here, there = request.url, response.next_request.url
                upgrade = (there.scheme, there.host, there.port) == ("https", here.host, None)
                if not upgrade and (there.scheme, there.netloc) != (here.scheme, here.netloc):
                    raise ValueError(f"it leads to {_shown(str(there))}, which is not listed")
                request = response.next_request
            if response.status_code != 200:
                raise ValueError(f"status {response.status_code}")
            data = bytearray()
            async for chunk in response.aiter_bytes():
                data += chunk
                if len(data) > _BYTES:
                    raise ValueError(f"it has over {_BYTES:,} bytes")
            return str(request.url), bytes(data)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ValueError(str(error) or type(error).__name__) from None


def _index(listed: str, url: str, data: bytes) -> Index:
    facts = {"name": urlsplit(url).netloc, "version": "", "fetched": str(time.time())}
    if listed.endswith(".inv"):
        *header, packed = data.split(b"\n", 4)
        if len(header) < 4 or not header[0].startswith(b"# Sphinx inventory version 2"):
            raise ValueError("it is not a Sphinx inventory of version 2")
        for key, line in zip(("name", "version"), header[1:], strict=False):
            facts[key] = line.decode(errors="replace").partition(":")[2].strip() or facts[key]
        unpacker = zlib.decompressobj()
        text = unpacker.decompress(packed, _BYTES).decode(errors="replace")
        if not unpacker.eof:
            raise ValueError(f"it is cut short, or unpacks to over {_BYTES:,} bytes")
        entries = list(_inventory(url, text))
    else:
        text = decode(data)
        if text.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
            raise ValueError("it is a web page, not an llms.txt")
        entries = list(_llms(url, text))
    return Index.build(entries, facts, {}, {})


def _inventory(url: str, text: str) -> Iterator[DocEntry]:
    for line in text.split("\n"):
        if len(line) < 1000 and (found := _OBJECT.fullmatch(line)):
            name, domain, kind, target, title = found.groups()
            target = urljoin(url, target.removesuffix("$") + name * target.endswith("$"))
            if domain == "std":
                yield DocEntry(name if title == "-" else title, "section", path=target)
            else:
                yield DocEntry(name, _KINDS.get(kind, kind), path=target)


def _llms(url: str, text: str) -> Iterator[DocEntry]:
    """Its links with their notes, and its own prose. The pages that it links to are not fetched."""
    lines = text.split("\n")
    for at, line in enumerate(lines):
        if found := _LINK.fullmatch(line.rstrip()):
            yield DocEntry(found[1], "section", doc=found[3], path=urljoin(url, found[2]))
            lines[at] = ""
    yield from (entry._replace(line=0) for entry in sections(url, "\n".join(lines), True))
