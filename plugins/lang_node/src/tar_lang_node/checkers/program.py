"""One tsconfig's program in a warm compiler. It checks again only what an edit can reach."""

import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any

from tar_toolkit.checking import Refused

from .compiler import Problem
from .imports import Reach, private_names

Request = Callable[[str, Any], Awaitable[Any]]

_MODES = (0, 1, 99)  # A module is resolved in no mode, as CommonJS or as an ES module.
_MAX_SIGNATURES = 8


class Program:
    """Files are named absolutely. `reach` has every source outside installed packages."""

    def __init__(self, request: Request, reach: Mapping[str, Reach]) -> None:
        self._request = request
        self._reach = reach
        self.handle: dict[str, int] = {}
        self.options: dict[str, Any] = {}
        self.files: frozenset[str] = frozenset()
        self._imports: dict[str, set[str]] = {}
        self._resolved: dict[tuple[str, str, str], set[str]] = {}
        self._general: list[Problem] = []
        self._syntax: list[Problem] | None = None
        self._problems: dict[str, list[Problem]] = {}
        self._dirty: set[str] | None = None
        """The files to check again. None is all of them."""

    async def ask(self, method: str, files: Iterable[str] | None = None) -> Any:
        chosen = {} if files is None else {"files": sorted(files)}
        return await self._request(method, self.handle | chosen) or []

    async def list_files(self) -> bool:
        """Whether they are other files than before."""
        before, self.files = self.files, frozenset(await self.ask("getSourceFileNames"))
        return before != self.files

    def forget(self) -> None:
        self._dirty, self._syntax, self._imports, self._resolved = None, None, {}, {}

    async def signatures(self, files: Iterable[str]) -> dict[str, str]:
        """The declarations of those of a few files for which they say all that importers see."""
        wanted = [name for name in files if name in self.files and not self._reach[name].hides]
        found = {}
        if self._dirty is not None and len(wanted) <= _MAX_SIGNATURES:
            for name in wanted:
                emitted = await self.ask("getDeclarationEmit", [name])
                texts = [
                    file["text"]
                    for file in emitted["outputFiles"] or ()
                    if not file["fileName"].endswith(".map")
                ]
                if texts and not emitted["diagnostics"]:
                    found[name] = "".join(texts)
        return found

    async def edited(self, before: Mapping[str, Reach], signatures: Mapping[str, str]) -> None:
        """Take in an edit to these files, given what they and their declarations were."""
        names = [name for name in before if name in self.files]
        if not names:
            return
        self._syntax = None
        for name in names:
            self._imports.pop(name, None)
        if (
            await self.list_files()
            or self._dirty is None
            or self._general
            or any(reach.is_unread for reach in self._reach.values())
            or any(before[n].is_global or self._reach[n].is_global for n in names)
            or any(before[n].features != self._reach[n].features for n in names)
        ):
            self._dirty = None
            return
        now = await self.signatures(name for name in names if name in signatures)
        same = {name for name, text in now.items() if text == signatures[name]}
        reached = await self.dependents(name for name in names if name not in same)
        if private := private_names("".join(now[name] for name in same)):
            local = self.files & self._reach.keys()
            peeking = [name for name in local if private & self._reach[name].quoted]
            reached |= await self.dependents(peeking)
        # An error's wording may rest on more of another file than its declarations.
        self._dirty |= reached | same | self._problems.keys()

    async def dependents(self, files: Iterable[str]) -> set[str]:
        """These files, and those that may depend on them."""
        found = set(files) & self.files
        if not found:
            return found
        if any(reach.is_unread for reach in self._reach.values()):
            return set(self.files)
        await self._resolve()
        importers = defaultdict(list)
        for name, imported in self._imports.items():
            for other in imported:
                importers[other].append(name)
        waiting = list(found)
        while waiting:
            name = waiting.pop()
            if name not in self._reach or self._reach[name].is_global:
                return set(self.files)
            waiting += (other for other in importers[name] if other not in found)
            found.update(importers[name])
        return found

    async def _resolve(self) -> None:
        """Files of one kind in one folder resolve a name alike, so it is asked for once."""
        todo = (self.files & self._reach.keys()) - self._imports.keys()
        uses = {
            name: [
                (os.path.dirname(name), os.path.splitext(name)[1], specifier)
                for specifier in self._reach[name].specifiers
            ]
            for name in todo
        }
        users = defaultdict(list)
        for name, keys in uses.items():
            for key in keys:
                if not self._resolved.get(key):
                    users[key].append(name)
        # A name that only stands in a comment is not resolved, so then its other users are asked.
        for part in (slice(1), slice(1, None)):
            asked = [(key, name) for key in users for name in users[key][part]]
            answers = iter(await self._batch([(name, key[2]) for key, name in asked]))
            for key, _ in asked:
                self._resolved.setdefault(key, set()).update(next(answers))
            users = defaultdict(list, {k: v for k, v in users.items() if not self._resolved[k]})
        for name, keys in uses.items():
            self._imports[name] = {other for key in keys for other in self._resolved[key]}

    async def _batch(self, imports: Sequence[tuple[str, str]]) -> list[set[str]]:
        requests = [
            {
                "method": "getResolvedModule",
                "params": self.handle | {"file": file, "moduleName": specifier, "mode": mode},
            }
            for file, specifier in imports
            for mode in _MODES
        ]
        found: list[set[str]] = [set() for _ in imports]
        for start in range(0, len(requests), 3_000):
            page = requests[start : start + 3_000]
            responses = (await self._request("batchRequests", {"requests": page}))["responses"]
            if len(responses) != len(page) or any(one.get("error") for one in responses):
                raise Refused("tsc did not resolve the imports.")
            for index, response in enumerate(responses, start):
                if response.get("result"):
                    found[index // len(_MODES)].add(response["result"]["resolvedFileName"])
        return found

    async def check(self) -> tuple[list[Problem], list[Problem]]:
        """The syntax errors, and the others. Like tsc, it checks no types until those are gone."""
        if self._syntax is None:
            self._syntax = _problems(await self.ask("getSyntacticDiagnostics"))
        found = _problems(await self.ask("getConfigFileParsingDiagnostics"))
        if self._syntax:
            return self._syntax, found
        found += _problems(await self.ask("getProgramDiagnostics"))
        dirty = self._dirty
        if dirty is not None and len(dirty) * 2 > len(self.files & self._reach.keys()) > 8:
            dirty = None  # All at once, it uses every core.
        if dirty is None or dirty:
            fresh = _problems(await self.ask("getSemanticDiagnostics", dirty))
            if self.options.get("declaration") or self.options.get("composite"):
                fresh += _problems(await self.ask("getDeclarationDiagnostics", dirty))
            if dirty is None:
                self._general, self._problems = (
                    _problems(await self.ask("getGlobalDiagnostics")),
                    {},
                )
            for name in dirty or ():
                self._problems.pop(name, None)
            for problem in fresh:
                self._problems.setdefault(problem.file, []).append(problem)
            self._general += self._problems.pop("", [])
        self._dirty = set()
        return [], [*found, *self._general, *(p for own in self._problems.values() for p in own)]


def _problems(items: Iterable[dict[str, Any]]) -> list[Problem]:
    return [
        Problem(
            item.get("fileName", ""),
            item.get("startPosition", {}).get("line", 0) + 1,
            item.get("startPosition", {}).get("character", 0) + 1,
            f"TS{item['code']}",
            _text(item, "\n  "),
        )
        for item in items
        if item["category"] == 1
    ]


def _text(item: dict[str, Any], indent: str) -> str:
    chain = (indent + _text(link, f"{indent}  ") for link in item.get("messageChain") or ())
    return str(item["text"]) + "".join(chain)
