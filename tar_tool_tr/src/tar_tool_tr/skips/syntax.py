"""Syntax trees of a project's files, and what their names refer to."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import TYPE_CHECKING

from tar_toolkit.languages import language_of
from tar_toolkit.runners import Runners, SkipRules, read_source
from tar_toolkit.syntax import Syntax, syntax_of
from tarloop import Context

if TYPE_CHECKING:
    from tree_sitter import Node

# Kinds of node. Grammars share most of these names, and one that lacks a kind has no such node.
CALLS = ("call", "call_expression")
STRINGS = ("string", "template_string", "interpreted_string_literal", "raw_string_literal")
NAMES = ("identifier", "property_identifier", "field_identifier")
FUNCTIONS = (
    *("function_definition", "function_declaration", "method_declaration", "method_definition"),
    *("lambda", "arrow_function", "function_expression", "func_literal"),
)
_BINDINGS = (
    *("assignment", "named_expression", "variable_declarator", "assignment_expression"),
    *("short_var_declaration", "assignment_statement", "var_spec", "const_spec"),
)
_MAX_REACHED = 200


@dataclass(frozen=True)
class Part:
    """A node of a syntax tree, with its file."""

    file: File
    node: Node

    @property
    def kind(self) -> str:
        return self.node.type

    @property
    def text(self) -> str:
        return (self.node.text or b"").decode(errors="replace")

    @property
    def children(self) -> list[Part]:
        return [Part(self.file, n) for n in self.node.named_children if n.type != "comment"]

    @property
    def arguments(self) -> list[Part]:
        """Those of a call."""
        arguments = self.get("arguments")
        return arguments.children if arguments else []

    @property
    def callee(self) -> str:
        """The text of the function that a call calls."""
        function = self.get("function") if self.kind in CALLS else None
        return function.text if function else ""

    @property
    def string(self) -> str | None:
        """What is between the quotes, if this is a string."""
        return self.text.lstrip("rbfuRBFU").strip("\"'`") if self.kind in STRINGS else None

    def get(self, *fields: str) -> Part | None:
        """The first of these fields that it has. Each grammar has its own names for them."""
        node = next(filter(None, map(self.node.child_by_field_name, fields)), None)
        return Part(self.file, node) if node else None

    def ancestors(self) -> Iterator[Part]:
        """What holds it, the nearest first."""
        node = self.node
        while parent := node.parent:
            node = parent
            yield Part(self.file, node)

    def holds(self, other: Part) -> bool:
        ours, theirs = self.node, other.node
        inside = ours.start_byte <= theirs.start_byte and theirs.end_byte <= ours.end_byte
        return inside and self.file is other.file

    def find(self, *kinds: str) -> list[Part]:
        """The nodes of these kinds in it, itself included, in the order of the source."""
        nodes = self.file.syntax.nodes(self.node, kinds)
        return [Part(self.file, node) for node in sorted(nodes, key=lambda n: n.start_byte)]


@dataclass(frozen=True)
class Definition:
    statement: Part
    """A function, or an assignment."""
    value: Part
    position: int | None = None
    """Which of several results the name takes, as in `value, found := ...`."""

    @cached_property
    def scope(self) -> Part | None:
        """The function that it is local to."""
        return next((part for part in self.statement.ancestors() if part.kind in FUNCTIONS), None)


@dataclass(eq=False)
class File:
    path: str
    syntax: Syntax
    rules: SkipRules
    text: str = field(repr=False)

    @cached_property
    def root(self) -> Part:
        return Part(self, self.syntax.parse(self.text.encode()).root_node)

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"[\w$]+", self.text))

    @cached_property
    def calls(self) -> list[Part]:
        return self.root.find(*CALLS)

    @cached_property
    def classes(self) -> list[Part]:
        return self.root.find("class_definition")

    @cached_property
    def definitions(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for function in self.root.find(*FUNCTIONS):
            if name := function.get("name"):
                found.setdefault(name.text, []).append(Definition(function, function))
        for binding in self.root.find(*_BINDINGS):
            target, value = binding.get("left", "name"), binding.get("right", "value")
            if target and value:
                if target.kind in ("attribute", "member_expression"):  # As in `cls.url = ...`.
                    target = target.children[-1]
                names = target.find(*NAMES, "shorthand_property_identifier_pattern")
                several = len(names) > 1 or target.kind == "object_pattern"
                for at, name in enumerate(names):
                    definition = Definition(binding, value, at if several else None)
                    found.setdefault(name.text, []).append(definition)
        return found


class Code:
    """The workspace's source files, each parsed at most once."""

    def __init__(self, ctx: Context, paths: Collection[str]) -> None:
        self._ctx, self._paths = ctx, paths
        self._files: dict[str, File | None] = {}
        self._related: dict[File, list[File]] = {}
        self._definitions: dict[Part, list[Definition]] = {}
        self._from_related = cache(self._search_related)

    def file(self, path: str) -> File | None:
        """None for a file that is missing, secret or in a language with no rules for skips."""
        if path not in self._files:
            syntax, rules = syntax_of(path), self._rules(path)
            text = read_source(self._ctx, path) if syntax and rules else ""
            self._files[path] = (
                File(path, syntax, rules, text) if syntax and rules and text else None
            )
        return self._files[path]

    def related(self, file: File) -> list[File]:
        """The files from which names can come, such as those that it imports."""
        if file not in self._related:
            modules = file.rules.imports(file.path, file.text)
            paths = (p for name in modules for p in self._by_name.get(name, ())[:50])
            others = filter(None, map(self.file, dict.fromkeys(paths)))
            self._related[file] = [other for other in others if other is not file]
        return self._related[file]

    def definitions(self, name: Part) -> list[Definition]:
        """Where a name may have got its value. This goes by spelling and scope, not by types."""
        if name not in self._definitions:
            self._definitions[name] = self._look_up(name)
        return self._definitions[name]

    def reach(self, parts: list[Part]) -> list[Part]:
        """These parts, and the definitions of all the names that they use, however indirectly."""
        reached, waiting = dict.fromkeys(parts), list(parts)
        while waiting and len(reached) < _MAX_REACHED:
            for name in waiting.pop(0).find(*NAMES):
                for definition in self.definitions(name):
                    if (part := _with_context(definition)) not in reached:
                        reached[part] = None
                        waiting.append(part)
        return list(reached)

    def _look_up(self, name: Part) -> list[Definition]:
        word, parent = name.text, next(name.ancestors(), name)
        if parent.get("name", "key") == name:  # It is being defined, or it names an argument.
            return []
        own = name.file.definitions.get(word, [])
        if parent.get("attribute", "property", "field") == name:
            if not parent.text.startswith(("self.", "cls.", "this.")):
                own = [d for d in own if not d.scope and d.value.kind in FUNCTIONS]
            elif own:
                return own
        if local := [d for d in own if d.scope and d.scope.holds(name)]:
            earlier = [d for d in local if d.statement.node.end_byte <= name.node.start_byte]
            return earlier[-1:] if name.file.rules.reuses_names else earlier
        if any(not d.scope for d in own):
            return [d for d in own if not d.scope or name.file.rules.assigns_outer_names]
        return self._from_related(name.file, word)

    def _search_related(self, file: File, word: str) -> list[Definition]:
        others = (other for other in self.related(file) if word in other.words)
        return [d for other in others for d in other.definitions.get(word, ()) if not d.scope]

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        """The source files under each ending of their paths, such as `db` and `tests/db`."""
        found: dict[str, list[str]] = {}
        for path in self._paths:
            rules = self._rules(path)
            parts = ["", *rules.module_of(path).split("/")] if rules else []
            for at in range(len(parts)):  # With a slash first, it is the whole path.
                found.setdefault("/".join(parts[at:]), []).append(path)
        return found

    def _rules(self, path: str) -> SkipRules | None:
        pack = language_of(path)
        return self._ctx.service(Runners).of(pack.name).skip_rules if pack else None


def _with_context(definition: Definition) -> Part:
    """A flag that is set in a `try` or an `if` depends on the rest of that statement."""
    for part in definition.statement.ancestors():
        if part.kind in FUNCTIONS or definition.value.kind in FUNCTIONS:
            break
        if part.kind in ("try_statement", "if_statement"):
            return part
    return definition.statement
