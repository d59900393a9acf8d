"""The record by which a language pack describes a grammar."""

import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from tarloop import CannotCheck, Context, explain

from .patterns import PatternSyntax
from .positions import Positions
from .rules import DefinitionRule
from .semantics import Semantics

if TYPE_CHECKING:
    import tree_sitter


class SyntaxProblem(NamedTuple):
    """Where a source stops parsing, and why."""

    line: int
    column: int
    message: str


@dataclass(frozen=True, kw_only=True, eq=False)
class Syntax:
    """A tree-sitter grammar, and what its kinds of node mean.

    A pack's `syntax` capability is one of these, or a tuple if its files need several grammars.
    """

    name: str
    """The language as ast-grep and notebooks name it, in lower case."""
    grammar: str
    """The function of the grammar's wheel that returns it, as `"module:function"`."""
    definitions: Mapping[str, str | DefinitionRule]
    """For each kind of node that defines something, the kind of definition. The node's `name` or
    `declarator` field must name it. Where that is too simple, give a `DefinitionRule`."""
    containers: Mapping[str, str] = field(default_factory=dict)
    """For each kind of node that adds members to a type defined elsewhere, the field with it."""
    decorators: tuple[str, ...] = ()
    """The kinds of node that stand before a definition, as its siblings, and belong to it."""
    prose: tuple[str, ...] = ("comment", "line_comment", "block_comment", "string_content")
    """The kinds of node in which a name is no reference. They must not hold one another."""
    keywords: tuple[str, ...] = ()
    """The words that stand before a name that is being defined. They order and suggest results."""
    suffixes: tuple[str, ...] = ()
    """Those of the files that it reads. By default, all of the pack's."""
    patterns: PatternSyntax | None = field(default_factory=PatternSyntax)
    """None if ast-grep does not know the language."""
    generated: tuple[str, ...] = ()
    """Files that tools write, in the syntax of .gitignore. Search results show them last."""
    semantics: Semantics | None = None
    """Without it, `verify` compares the files as text, and can only undo a change."""

    real_parser: Callable[[Context, str, bytes], Awaitable[SyntaxProblem | None]] | None = None
    """Asks the project's own parser, in the sandbox, about a path's proposed content. It returns
    the first problem or None, and raises `CannotCheck` if that parser is not there to ask. Only
    its answer can refuse an edit, since a grammar may lag its language."""
    quick_parser: Callable[[bytes], SyntaxProblem | None] | None = None
    """Used in place of the grammar to decide whether `real_parser` needs to be asked."""
    may_define: Callable[[bytes, str], bool] = field(default=lambda source, name: True)
    """Whether a source is worth parsing for a name. False only if it surely does not define it."""
    simplify: Callable[[bytes], bytes] | None = None
    """Blanks out what the grammar is known to lack, moving no other byte. It is given only a
    source that did not parse."""
    skip: Callable[[bytes], Iterable[tuple[int, int]]] | None = None
    """Gives the start and end, in order, of bytes that the grammar is slow on and need not read.
    Each span lies within one token, whose text still holds it."""

    def parse(self, source: bytes) -> tree_sitter.Tree:
        """Return a source's tree, errors and all. Raises `CannotCheck` if the wheel is missing."""
        import tree_sitter

        parser = tree_sitter.Parser(self._language)  # It is cheap, and threads must not share one.
        if self.skip and (skipped := list(self.skip(source))):
            parser.included_ranges = _ranges_between(skipped, source)
        tree = parser.parse(source)
        if self.simplify and tree.root_node.has_error:
            simpler = self.simplify(source)
            return tree if simpler == source else parser.parse(simpler)
        return tree

    def nodes(
        self, root: tree_sitter.Node, kinds: tuple[str, ...], depth: int | None = None
    ) -> list[tree_sitter.Node]:
        """Return the nodes of these kinds in `root`, down to `depth` if given, in no order."""
        import tree_sitter

        if (query := _query(self._language, kinds)) is None:
            return []
        cursor = tree_sitter.QueryCursor(query)
        if depth:
            cursor.set_max_start_depth(depth)
        return cursor.captures(root).get("it", [])

    def roles(self, root: tree_sitter.Node) -> dict[str, list[tree_sitter.Node]]:
        """Return the nodes in `root` that the query of `semantics` captures, by role."""
        import tree_sitter

        return tree_sitter.QueryCursor(self._roles).captures(root)

    def first_error(self, source: bytes) -> SyntaxProblem | None:
        """Return the grammar's first objection to a source, or None.

        A grammar is more lenient than a compiler, and may also reject what a compiler accepts.
        """
        node = self.parse(source).root_node
        if not node.has_error:
            return None
        while inner := next((child for child in node.children if child.has_error), None):
            node = inner
        return SyntaxProblem(*Positions(source).of(node), "syntax error")

    @cached_property
    def version(self) -> str:
        """A key for caches, which changes whenever what is found in the same bytes might."""
        rules = self.definitions.items()
        table = {kind: rule for kind, rule in rules if isinstance(rule, str)}
        code = [*(rule for _, rule in rules if not isinstance(rule, str)), self.simplify]
        modules = {__name__, "tree_sitter", self.grammar.partition(":")[0]}
        modules |= {function.__module__ for function in code if function}
        folders = sorted({folder for folder in map(_folder_of, modules) if folder})
        files = sorted(path for folder in folders for path in folder.glob("*.*"))
        stamps = [(stat.st_size, stat.st_mtime_ns) for stat in map(os.stat, files)]
        statements = self.patterns and self.patterns.statements
        kinds = (
            table,
            self.containers,
            self.decorators,
            self.prose,
            statements and statements.blocks,
        )
        return f"{self.grammar} {kinds} {folders} {stamps}"

    @cached_property
    def _roles(self) -> tree_sitter.Query:
        import tree_sitter

        return tree_sitter.Query(self._language, self.semantics.roles if self.semantics else "")

    @cached_property
    def _language(self) -> tree_sitter.Language:
        import tree_sitter

        try:
            return tree_sitter.Language(resolve_name(self.grammar)())
        except (ImportError, AttributeError, ValueError) as error:
            raise CannotCheck(f"The {self.name} grammar cannot load: {explain(error)}") from error


def _folder_of(module: str) -> Path | None:
    """Where a module's code is. It is not imported."""
    spec = sys.modules[module].__spec__ if module in sys.modules else find_spec(module)
    return Path(spec.origin).parent if spec and spec.origin else None


@cache
def _query(language: tree_sitter.Language, kinds: tuple[str, ...]) -> tree_sitter.Query | None:
    """Kinds that the grammar lacks are left out, so that related grammars can share a table."""
    import tree_sitter

    choices = " ".join(f"({kind})" for kind in kinds if language.id_for_node_kind(kind, True))
    return tree_sitter.Query(language, f"[{choices}] @it") if choices else None


def _ranges_between(skipped: list[tuple[int, int]], source: bytes) -> list[tree_sitter.Range]:
    import tree_sitter

    edges = [0, *(edge for span in skipped for edge in span), len(source)]
    points, row = [(0, 0)], 0
    for before, edge in pairwise(edges):
        row += source.count(b"\n", before, edge)
        points.append((row, edge - source.rfind(b"\n", 0, edge) - 1))
    return [
        tree_sitter.Range(points[at], points[at + 1], edges[at], edges[at + 1])
        for at in range(0, len(edges), 2)
    ]
