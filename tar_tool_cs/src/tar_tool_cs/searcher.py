"""The service behind cs: it keeps the files in step with the workspace, and runs a mode."""

import threading
from asyncio import AbstractEventLoop
from functools import partial
from importlib import import_module

from tar_toolkit.workspace import Tree, Workspace
from tarloop import Context, Result, ToolError

from . import SearchSettings
from .answers import MAX_LIMIT, MAX_QUERY, Answer, render
from .documents import Documents
from .index import Index
from .scope import Scope
from .snippets import snippets

_KEPT_BYTES = 512 << 20
_OTHER_LINES = 1_000  # Room for the verdict, the account and the advice.

_UNLISTED = Tree({}, {}, frozenset(), frozenset(), frozenset(), frozenset())

# Each mode's module is imported on first use, with the engine that only it needs.
_MODES = {
    "text": ("text", "search"),
    "regex": ("expressions", "search"),
    "files": ("filenames", "search"),
    "def": ("symbols", "search"),
    "outline": ("symbols", "outline"),
    "refs": ("references", "search"),
    "ast": ("structure", "search"),
}


class Searcher:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._workspace = workspace = ctx.service(Workspace)
        self._documents = Documents(str(workspace.root), 0 if ctx.toolbox.one_shot else _KEPT_BYTES)
        self._index = Index(ctx.settings.cache_dir, workspace.origin)
        self._room = ctx.settings.max_result_chars - _OTHER_LINES
        self._lock = threading.Lock()

    def search(
        self, query: str, mode: str, path: str, limit: int | None, loop: AbstractEventLoop
    ) -> Result:
        if mode == "outline":
            path = self._outlined(query.strip(), path)
        elif not (query if mode in ("text", "regex") else query.strip()) and mode != "files":
            raise ToolError("The query is empty. Mode files lists paths; outline shows a file.")
        if len(query) > MAX_QUERY:
            raise ToolError(f"The query is over {MAX_QUERY:,} characters. Search for a part.")
        if limit is not None and limit < 1:
            raise ToolError("`limit` must be 1 or more.")
        sources_only = mode not in ("text", "regex", "files")
        with self._lock:
            one_shot = self._ctx.toolbox.one_shot
            is_one_file = one_shot and mode != "refs" and self._workspace.resolve(path).is_file()
            tree = _UNLISTED if is_one_file else self._workspace.scan(last=one_shot)
            self._documents.update(tree, self._workspace.sees_mapped_writes)
            scope = Scope(self._workspace, tree, self._documents, self._index, path, sources_only)
        if mode == "refs" and self._ctx.settings.section(SearchSettings).exact_references:
            from .resolving import Resolver

            scope.resolver = Resolver(self._ctx, loop)
        module, function = _MODES[mode]
        answer: Answer = getattr(import_module(f".{module}", __package__), function)(scope, query)
        answer.hits = map(scope.with_cell, answer.hits)
        account = partial(scope.account, query)
        code = partial(snippets, scope, query) if mode in ("text", "regex", "def") else None
        return render(answer, account, code, limit and min(limit, MAX_LIMIT), self._room)

    def _outlined(self, query: str, path: str) -> str:
        """The file may come as the query, as `path`, or as a name in the folder `path`."""
        if not path:
            return query
        inside = f"{path}/{query}"
        if query and self._workspace.resolve(inside).exists():
            return inside
        return query if query.startswith(path) else path
