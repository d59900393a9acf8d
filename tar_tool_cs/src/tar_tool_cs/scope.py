"""The files that one search covers, and the account of those that it left out."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from copy import copy
from difflib import get_close_matches
from functools import partial
from typing import TYPE_CHECKING, Any

from stringzilla import contains  # type: ignore[import-not-found, unused-ignore]

from tar_toolkit.languages import installed, language_of, titles
from tar_toolkit.syntax import Definition, Syntax, find_definitions, fully_read, syntax_of
from tar_toolkit.text import count
from tar_toolkit.workspace import Tree, Workspace
from tarloop import ToolError, printable

from .answers import Hit
from .documents import MAX_BYTES, Document, Documents, sources_among
from .globs import is_glob, matcher
from .index import Index

if TYPE_CHECKING:
    from .resolving import Resolver

MAX_MARKS = 1_000_000
"""A syntax tree takes up to 400 bytes for each. Code has one in ten bytes, and data one in two."""
_NOT_MARKS = bytes(set(range(256)) - set(b"()[]{},;.:=+-*/<>&|!?\n"))
_MAX_NAMED_BYTES = 256 << 20


class Scope:
    def __init__(
        self,
        workspace: Workspace,
        tree: Tree,
        documents: Documents,
        index: Index,
        path: str,
        sources_only: bool,
    ) -> None:
        self._tree, self._store, self._index = tree, documents, index
        self._sources_only = sources_only
        self._limit = MAX_BYTES
        self._left_out: dict[str, set[str]] = {}
        self._partly_read: set[str] = set()
        self._has_read = False
        self._in_scope: Callable[[str], bool] = lambda path: True
        self.resolver: Resolver | None = None
        """Set where the user's settings ask for exact references."""
        self.where = ""
        """The file, folder or glob. Empty for the whole workspace."""
        self.documents = documents.sources if sources_only else documents.all
        chosen, notebooks = documents.all, documents.notebooks
        if (relative := workspace.relative(workspace.resolve(path))) != ".":
            chosen = self._choose(workspace, relative, path)
            self.documents = sources_among(chosen) if sources_only else chosen
            notebooks = [each for each in chosen if each.code]
        self._notebooks = {
            each.path: each for each in (sources_among(notebooks) if sources_only else notebooks)
        }
        self._others = len(chosen) - len(self.documents)
        if self._others and not self.documents:
            for pack in filter(None, (language_of(each.path) for each in chosen)):
                pack.load("syntax")  # Its error names what the pack lacks.
            raise ToolError(
                f"This mode reads {_languages('and')}, and {self.where or 'the workspace'} has "
                "none. Use mode text or regex."
            )

    def _choose(self, workspace: Workspace, relative: str, path: str) -> list[Document]:
        self.where, real = relative, workspace.root / relative
        if real.is_file():  # Whoever names a file wants it searched, even if ignored or large.
            self._limit, self._in_scope = _MAX_NAMED_BYTES, lambda path: False
            return [self._store.by_path.get(relative) or Document(relative, None)]
        if relative in self._tree.folders:
            folder = f"{relative}/"
            self._in_scope = lambda path: path.startswith(folder)
            return [each for each in self._store.all if each.path.startswith(folder)]
        if real.is_dir():
            raise ToolError(
                f"{relative} is ignored or holds installed packages, so cs does not search it. "
                "Name one file in it as `path`, or use dr for a package."
            )
        if not is_glob(path):
            name, known = real.name, [*self._tree.folders, *self._tree.files]
            close = sorted(each for each in known if f"/{each}".endswith(f"/{name}"))[:3]
            close = close or get_close_matches(relative, known, cutoff=0.8)
            advice = f"Did you mean {', '.join(close)}?" if close else "Mode files finds paths."
            raise ToolError(f"There is no file or folder {path}. {advice}")
        self.where = path.removeprefix(f"{workspace.root}/")
        self._in_scope = fits = matcher(self.where)
        if not (chosen := [each for each in self._store.all if fits(each.path)]):
            raise ToolError(f"No file fits {path}. `*` stays in one folder; `**/` is any folders.")
        return chosen

    def everywhere(self) -> Scope:
        """All the source files, whatever `path` was. It keeps an account of its own."""
        wider = copy(self)
        wider.documents, wider._left_out = self._store.sources, {}
        return wider

    def containing(self, needle: bytes) -> Iterator[tuple[Document, bytes]]:
        self._has_read = True
        for document in self.documents:
            content = document.content
            if content is None:
                loaded = self._store.load(document, self._limit)
                if isinstance(loaded, str):
                    self.leave_out(document, loaded)
                    continue
                content = loaded
            if not needle or contains(content, needle):
                yield document, content

    def aside(self, paths: set[str]) -> Scope:
        """Return a scope of only these files. What it misses stays out of this one's account."""
        narrower = copy(self)
        narrower.documents = [each for each in self.documents if each.path in paths]
        narrower._left_out, narrower._partly_read = {}, set()
        return narrower

    def can_parse(self, document: Document, content: bytes) -> bool:
        if len(content) > MAX_MARKS and len(content.translate(None, _NOT_MARKS)) > MAX_MARKS:
            self.leave_out(document, f"with over {MAX_MARKS:,} punctuation marks to parse")
            return False
        return True

    def parsed(
        self,
        document: Document,
        content: bytes,
        kind: str,
        compute: Callable[[bytes, Syntax], list[Any]],
        stored: bool = True,
    ) -> list[Any]:
        """What `compute` gives for a source file: from memory, else from the index, else anew."""
        syntax = document.syntax
        assert syntax
        if document.parsed and kind in document.parsed:
            return document.parsed[kind]
        anew, key = partial(compute, content, syntax), f"{kind} {document.path}"
        value: list[Any] = self._index.get(key, syntax.version, content, anew) if stored else anew()
        if content is document.content:
            document.parsed = {**(document.parsed or {}), kind: value}
        return value

    def definitions(self, document: Document, content: bytes) -> list[Definition]:
        """Return what a source defines."""
        if not self.can_parse(document, content):
            return []
        is_whole, rows = self.parsed(document, content, "definitions", _definitions)
        if not is_whole:
            self._partly_read.add(document.path)
        return list(map(Definition._make, rows))

    def leave_out(self, document: Document, reason: str) -> None:
        if reason not in self._left_out:
            self._left_out[reason] = set()
        self._left_out[reason].add(document.path)

    def with_cell(self, hit: Hit) -> Hit:
        """Return a hit, which names its cell if it is in a notebook."""
        notebook = self._notebooks.get(hit.path)
        if notebook and notebook.cells and hit.line:
            hit.detail["cell"] = number = bisect_right(notebook.cells, hit.line)
            hit.note = "; ".join(filter(None, [f"cell {number}", hit.note]))
        return hit

    def account(self, query: str) -> tuple[str, dict[str, Any]]:
        """What was searched for a query and what was not, as a sentence and as data."""
        tree, reasons = self._tree, dict(self._left_out)
        searched = len(self.documents) - len(set().union(*reasons.values()))
        bytecode = tuple(name for pack in installed() for name in pack.bytecode_folders)
        for reason, paths in {
            "ignored": (
                f"{path}/" if path in tree.left_out else path
                for path in tree.ignored
                if not path.endswith(bytecode)
            ),
            "unlistable": (f"{path}/" for path in tree.unreadable),
            "linked": tree.links,
        }.items():
            if inside := set(filter(self._in_scope, paths)):
                reasons[reason] = inside
        parts = [_describe(reason, paths) for reason, paths in reasons.items()]
        if self._others:
            parts.append(f"{self._others:,} not in {_languages('or')}")
        amount = count(searched, "source file" if self._sources_only else "file")
        where = f" in {self.where}" if self.where else ""
        text = f"Searched {amount}{where}." + (f" Left out: {'; '.join(parts)}." if parts else "")
        if self._partly_read:
            broken = _describe("that did not fully parse", self._partly_read)
            text += f" Definitions may be missed in {broken}."
        if not query.isascii() and (odd := {d.path for d in self.documents if not d.is_utf8}):
            text += f" Only ASCII can be found in {_describe('not saved as UTF-8', odd)}."
        if self._has_read and not self._sources_only:
            text += self._about_notebooks(set().union(*self._left_out.values()))
        left_out = {reason: len(paths) for reason, paths in reasons.items()}
        left_out |= {"other languages": self._others} if self._others else {}
        return printable(text).replace("\n", "\\n"), {"searched": searched, "left_out": left_out}

    def _about_notebooks(self, left_out: set[str]) -> str:
        searched = self._notebooks.keys() - left_out
        broken = {path for path in searched if self._notebooks[path].cells is None}
        whole = count(len(searched - broken), "notebook")
        text = f" Only cells were searched in {whole}, not outputs." if searched - broken else ""
        if broken:
            text += f" Searched as plain text: {_describe('not valid as a notebook', broken)}."
        return text


def _languages(conjunction: str) -> str:
    """The languages that can be parsed, as in "A, B or C"."""
    if not installed("syntax"):
        return "a language with an installed pack"
    return f" {conjunction} ".join(titles("syntax").rsplit(", ", 1))


def _definitions(content: bytes, syntax: Syntax) -> list[Any]:
    tree = syntax.parse(content)
    return [fully_read(tree), find_definitions(content, syntax, tree)]


def _describe(reason: str, paths: set[str]) -> str:
    notable = list(filter(syntax_of, paths)) if reason == "binary" else paths
    named = sorted(notable, key=lambda path: (path.count("/"), path))[:2]
    more = ", ..." if len(paths) > len(named) else ""
    return f"{len(paths):,} {reason}" + (f" ({', '.join(named)}{more})" if named else "")
