"""Exact references: the language server is asked what each use of a name stands for.

Asking for a definition's references alone would miss, in silence, the files that the project's
settings keep from the server. So every use that we found by name is put to it, one by one.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tar_toolkit.checking import LanguageServer, Refused, Servers
from tar_toolkit.languages import language_of
from tar_toolkit.toolchains import Project, Toolchains
from tarloop import CannotCheck, Context

_SECONDS = 30


class Place(NamedTuple):
    """As the protocol counts: from 0, and in UTF-16 units."""

    path: str
    line: int
    character: int


Meanings = dict[Place, set[Place]]
"""Where each use is defined. Empty where the server cannot tell."""


class Resolver:
    """For a search's thread. The servers live in the event loop."""

    def __init__(self, ctx: Context, loop: asyncio.AbstractEventLoop) -> None:
        self._ctx, self._loop = ctx, loop

    def resolve(self, uses: Mapping[str, list[Place]], targets: set[Place]) -> Meanings:
        """The meaning of the uses, and of any that the server knows under another name."""
        return asyncio.run_coroutine_threadsafe(self._resolve(uses, targets), self._loop).result()

    async def _resolve(self, uses: Mapping[str, list[Place]], targets: set[Place]) -> Meanings:
        projects: dict[Project, list[str]] = {}
        meanings: Meanings = {}
        for path, places in uses.items():
            if language := language_of(path):
                owner = self._ctx.service(Toolchains).owner(path, language.name)
                projects.setdefault(owner, []).append(path)
            else:  # Such as a notebook, which no server is asked about.
                meanings |= {place: set() for place in places}
        try:
            async with asyncio.timeout(_SECONDS):
                for project, paths in projects.items():
                    async with self._ctx.service(Servers).language_server(project) as server:
                        for path in paths:
                            await _ask(server, uses[path], targets, meanings)
        except TimeoutError:
            raise CannotCheck(f"The language server took over {_SECONDS} s.") from None
        return meanings


async def _ask(
    server: LanguageServer, uses: list[Place], targets: set[Place], meanings: Meanings
) -> None:
    async with server.opened(uses[0].path):
        for use in uses:
            if use in targets:
                meanings[use] = {use}
                for other in await _places(server, "references", use):
                    meanings.setdefault(other, {use})
            else:
                found = await _places(server, "definition", use)
                meanings[use] = found or meanings.get(use, found)


async def _places(server: LanguageServer, question: str, place: Place) -> set[Place]:
    params = {
        "textDocument": {"uri": server.uri(place.path)},
        "position": {"line": place.line, "character": place.character},
        "context": {"includeDeclaration": False},
    }
    found: Any = None
    with suppress(Refused):
        found = await server.request(f"textDocument/{question}", params)
    return {
        Place(server.path(each["uri"]), **each["range"]["start"])
        for each in ([found] if isinstance(found, dict) else found or [])
    }
