"""A warm server, and the two things that every kind must do: start, and learn of changes."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import unquote_to_bytes

from tar_toolkit.languages import language_of
from tar_toolkit.sandbox import Process
from tar_toolkit.workspace import Changes, Workspace

from .installed import InstalledCode
from .rpc import Connection
from .sources import Files

_CREATED, _CHANGED, _DELETED = 1, 2, 3


@dataclass(frozen=True)
class Launch:
    """How to start a server. One that was started in any other way is replaced."""

    name: str
    root: Path
    argv: tuple[str | Path, ...]
    env: Mapping[str, str]
    readable: tuple[Path, ...]
    fingerprint: str
    options: Mapping[str, Any] = field(default_factory=dict)
    watched: tuple[Path, ...] = ()
    """Folders of code that the workspace's scan does not cover. An edit there replaces it."""
    module_path: tuple[Path, ...] = ()
    """The folders that settings and editable installs add to those where modules are sought."""


class Server:
    """A process that speaks JSON-RPC and stays warm. A subclass gives `start` and `update`."""

    settings_files: ClassVar[tuple[str, ...]] = ()
    """A change to a file of one of these names replaces the server."""

    def __init__(self, workspace: Workspace, launch: Launch, process: Process, files: Files):
        self.workspace = workspace
        self.launch = launch
        self.files = files
        """The files as the server last heard of them."""
        self.connection = Connection(launch.name, process, self.answer)
        self.request = self.connection.request
        self.installed: InstalledCode | None = None

    def is_outdated(self, changes: Changes, now: Files) -> bool:
        return any(path.rpartition("/")[2] in self.settings_files for path in changes.paths)

    async def start(self) -> None:
        raise NotImplementedError

    async def update(self, changes: Changes, before: Files) -> None:
        raise NotImplementedError

    def answer(self, method: str, params: Any) -> Any:
        return None

    async def aclose(self) -> None:
        if self.installed:
            self.installed.close()
        await self.connection.aclose()


class LanguageServer(Server):
    """Speaks the Language Server Protocol: file URIs, and UTF-16 columns from 0."""

    suffixes: ClassVar[tuple[str, ...]]
    """Those of the sources that it reads."""
    complaint = ""
    """The last error that it wanted shown to the user."""

    def options(self) -> Mapping[str, Any]:
        """What the server gets as its settings."""
        return self.launch.options

    def language_id(self, path: str) -> str:
        """The protocol's name for a file's language: by default its dialect, or its pack's name."""
        if not (pack := language_of(path)):
            return ""
        return next((name for name, own in pack.dialects.items() if path.endswith(own)), pack.name)

    def is_outdated(self, changes: Changes, now: Files) -> bool:
        # Told of a change, some servers still keep a file's old text if its time is the same.
        return super().is_outdated(changes, now) or any(
            Path(path).suffix in self.suffixes
            and self.files.stamps[path].mtime_ns == now.stamps[path].mtime_ns
            for path in changes.modified
        )

    async def start(self) -> None:
        uri = self.launch.root.as_uri()
        capabilities = {
            # Said so that the server relies on us, and does not watch the files by itself.
            "workspace": {"didChangeWatchedFiles": {"dynamicRegistration": True}},
            "textDocument": {"diagnostic": {}},
        }
        params = {
            "processId": None,
            "rootUri": uri,
            "workspaceFolders": [{"uri": uri, "name": self.launch.root.name}],
            "capabilities": capabilities,
            "initializationOptions": self.options(),
        }
        await self.request("initialize", params)
        self.connection.notify("initialized", {})

    async def update(self, changes: Changes, before: Files) -> None:
        old, new = before.tree.folders, self.files.tree.folders
        kinds = {
            _DELETED: [*changes.removed, *(() if old is new else sorted(old - new))],
            _CREATED: [*(() if old is new else sorted(new - old)), *changes.added],
            _CHANGED: changes.modified,
        }
        events = [
            {"uri": self.uri(path), "type": kind} for kind, paths in kinds.items() for path in paths
        ]
        if events:
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": events})

    def answer(self, method: str, params: Any) -> Any:
        if method == "window/showMessage" and params["type"] == 1:
            self.complaint = params["message"]
        if method == "workspace/configuration":
            return [self.options()] * len(params["items"])
        return None

    def uri(self, path: str | Path) -> str:
        return (self.workspace.root / path).as_uri()

    def path(self, uri: str) -> str:
        """Relative to the workspace, or absolute if outside it."""
        return self.workspace.relative(os.fsdecode(unquote_to_bytes(uri.removeprefix("file://"))))

    @asynccontextmanager
    async def opened(self, path: str | Path) -> AsyncIterator[None]:
        """Some requests are answered only for an open file."""
        document = {"uri": self.uri(path)}
        text = self.workspace.read_text(path)
        content = {
            "languageId": self.language_id(str(path)),
            "version": 1,
            "text": text,
        }
        self.connection.notify("textDocument/didOpen", {"textDocument": document | content})
        try:
            yield
        finally:
            self.connection.notify("textDocument/didClose", {"textDocument": document})

    async def pull(self, path: str) -> list[dict[str, Any]]:
        """One file's diagnostics."""
        params = {"textDocument": {"uri": self.uri(path)}}
        return list((await self.request("textDocument/diagnostic", params))["items"])
