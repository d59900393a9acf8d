"""Finds, in a skipped test's source, the conditions under which it is skipped."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from tar_toolkit.runners import Failure

from .syntax import CALLS, FUNCTIONS, NAMES, STRINGS, Code, File, Part

_MEMBERS = ("attribute", "member_expression", "selector_expression")
_CHOICES = ("if_statement", "elif_clause", "ternary_expression")
_LEAVES = ("return_statement", "continue_statement")
_MAX_DEPTH = 4


@dataclass(frozen=True)
class Term:
    """One condition on the way to a skip."""

    part: Part
    wanted: bool | None
    """The truth value that leads to the skip. None if it cannot be told, as for a `try`."""


@dataclass(frozen=True)
class Guard:
    """A place that skips a test when all its terms hold. With no term, it always skips."""

    site: Part
    terms: tuple[Term, ...]


class Guards:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._find = cache(self._search)
        self._below: dict[tuple[Part, int], list[Guard]] = {}
        self._titled: dict[File, dict[str, list[Part]]] = {}

    def of(self, test: str, skip: Failure) -> list[Guard]:
        """The guards that may have skipped a test, given the reason and frames of its skip."""
        path, _, name = test.partition("::")
        if (file := self._code.file(path)) and file.rules.tests == "decorated":
            name = name.partition("[")[0]  # All its parameters share one answer.
        return self._find(path, name, skip)

    def _search(self, path: str, name: str, skip: Failure) -> list[Guard]:
        file = self._code.file(path)
        found = self._at_frames(skip.frames)
        if file and file.rules.tests == "decorated":
            found = found or self._of_decorated(file, name.split("::"), skip.message)
        elif file and file.rules.tests == "functions":
            functions = file.definitions.get(name.partition("/")[0], [])
            found = found or [g for d in functions for g in self._within(d.value)]
        elif file:
            found = self._of_titled(file, re.sub(r" \[\d+\]$", "", name).split(" > "))
        return found

    def _at_frames(self, frames: tuple[tuple[str, int], ...]) -> list[Guard]:
        """A skip that was raised or logged: each frame's statement lies on the way to it."""
        terms: list[Term] = []
        statement = None
        for path, line in frames:
            if not (file := self._code.file(path)):
                continue
            calls = (
                c for c in file.calls if c.node.start_point[0] < line <= c.node.end_point[0] + 1
            )
            if call := next(calls, None):
                statement = call
                terms += [*_conditions(call, _function_of(call)), *_passed_by(call)]
        if statement is None:
            return []
        inner = self._within(statement) or [Guard(statement, (Term(statement, None),))]
        return [Guard(guard.site, (*terms, *guard.terms)) for guard in inner]

    def _of_decorated(self, file: File, names: list[str], reason: str) -> list[Guard]:
        seeds = [
            d.value
            for d in file.definitions.get(file.rules.marks or "", ())
            if _applies(d.value, names)
        ]
        for name in (names[-1], *file.rules.set_up):
            seeds += (d.value for d in file.definitions.get(name, ()) if _applies(d.value, names))
        classes = [c for c in file.classes if _name(c) in names]
        for owner in (*seeds, *classes):
            if (outer := next(owner.ancestors())).kind == "decorated_definition":
                seeds += outer.children[:-1]
        found = [guard for seed in seeds for guard in self._within(seed)]
        if any(_gives(guard.site, reason) for guard in found):
            return found
        # A hook or a base class may have added the skip. Only its reason leads there.
        for other in (file, *self._code.related(file)):
            if reason and reason in other.text:
                sites = [
                    call for call in other.calls if _gives(call, reason) and _own(call) is not None
                ]
                found += (guard for site in sites for guard in self._from_elsewhere(site))
        return found

    def _from_elsewhere(self, site: Part) -> list[Guard]:
        """A skip that is not known to apply to the test, so that it cannot count as certain."""
        function = _function_of(site)
        guards = self._within(function) if function.kind in FUNCTIONS else self._within(site)
        ours = [guard for guard in guards if guard.site == site]
        return [guard for guard in ours if guard.terms]

    def _of_titled(self, file: File, titles: list[str]) -> list[Guard]:
        if file not in self._titled:
            self._titled[file] = {}
            for call in file.calls:
                if (title := _title(call)) is not None:
                    self._titled[file].setdefault(title, []).append(call)
        found, placed = [], False
        for title in titles:
            for call in self._titled[file].get(title, ()):
                if all(_title(outer) in (None, *titles) for outer in call.ancestors()):
                    placed = placed or title == titles[-1]
                    found += self._of_call(call, is_test=title == titles[-1])
        hooks = (c for c in file.calls if c.callee in file.rules.set_up)
        for hook in hooks:
            if all(_title(outer) in (None, *titles) for outer in hook.ancestors()):
                found += self._within(hook)
        if not placed and not found:  # Its title is computed, as under `test.each`.
            found = [guard for guard in self._within(file.root) if guard.terms]
            found = [
                Guard(g.site, (*g.terms, Term([*g.site.children, g.site][0], None))) for g in found
            ]
        return found

    def _of_call(self, call: Part, is_test: bool) -> list[Guard]:
        """The guards of one `describe` or `test`. The body of a group belongs to other tests."""
        seeds = [
            call.children[0],
            *(a for a in call.arguments if is_test or a.kind not in FUNCTIONS),
        ]
        around = _conditions(call, call.file.root, through_functions=True)
        inner = (guard for seed in seeds for guard in self._within(seed))
        return [Guard(guard.site, (*around, *guard.terms)) for guard in inner]

    def _within(self, top: Part, depth: int = 0) -> list[Guard]:
        """The skips in a part, and in the definitions of the names that it uses."""
        if (top, depth) in self._below:
            return self._below[top, depth]
        found = []
        for part in top.find(*CALLS, *_MEMBERS, *NAMES, "pair"):
            if (own := _own(part)) is not None:
                found.append(Guard(part, (*_conditions(part, top), *own)))
            elif part.kind in NAMES and depth < _MAX_DEPTH:
                values = [d.value for d in self._code.definitions(part) if not d.value.holds(part)]
                for value in values:
                    if inner := self._within(value, depth + 1):
                        terms = (*_conditions(part, top), *_passed_by(part))
                        terms += tuple(_conditions(value, _function_of(value)))
                        found += (Guard(g.site, (*terms, *g.terms)) for g in inner)
        if (
            top.kind in FUNCTIONS
        ):  # A skip that is only stored in a variable counts where it is used.
            found = [g for g in found if g.terms or not _is_stored(g.site, top)]
        self._below[top, depth] = found = list(dict.fromkeys(found))[:100]
        return found


def _own(part: Part) -> list[Term] | None:
    """The terms that a skip has as its own arguments. None if the part is no skip."""
    rules = part.file.rules
    if part.kind == "pair":  # As in `{ skip: condition }`
        key, value = part.get("key"), part.get("value")
        return [Term(value, True)] if key and value and key.text == "skip" else None
    if part.kind in CALLS:
        word, arguments = part.callee.rpartition(".")[2], part.arguments
        if word in rules.skips_if and arguments:
            named = (a.get("value") for a in arguments if _name(a) == "condition")
            return [Term(next(filter(None, named), arguments[0]), rules.skips_if[word])]
        if word not in rules.skips:
            return None
        in_script = rules.tests == "titled"
        if in_script and arguments and not _is_titled(part) and arguments[0].kind not in STRINGS:
            return [Term(arguments[0], True)]  # As in `context.skip(condition)`
        return []
    outer = next(part.ancestors(), part)
    if outer.get("function") == part or (outer.kind in _MEMBERS and part.kind in NAMES):
        return [] if _is_titled(outer) and part.text.rpartition(".")[2] in rules.skips else None
    if part.kind == "identifier" and part.text in rules.skipped_tests:
        return []
    return [] if part.kind in _MEMBERS and part.children[-1].text == "skip" else None


def _conditions(part: Part, top: Part, through_functions: bool = False) -> list[Term]:
    """What must hold for the program to get from the start of `top` to the part."""
    terms: list[Term] = []
    inner = part
    for outer in () if part == top else part.ancestors():
        condition = outer.get("condition")
        if (
            outer.kind in _CHOICES
            and condition
            and inner not in (condition, outer.get("initializer"))
        ):
            terms.append(Term(condition, inner == outer.get("consequence")))
        elif outer.kind == "conditional_expression" and inner != outer.children[1]:
            terms.append(Term(outer.children[1], inner == outer.children[0]))
        elif outer.kind == "try_statement" and inner != outer.children[0]:
            terms.append(Term(outer.children[0], None))
        elif outer.kind in ("block", "statement_block", "statement_list"):
            terms += _earlier_exits(outer, inner)
        elif outer.kind in ("binary_expression", "boolean_operator") and inner == outer.get(
            "right"
        ):
            terms.append(Term(outer.children[0], None))
        elif outer.kind.startswith(("for_", "while_")) or outer.kind.endswith(
            ("_case", "case_clause")
        ):
            terms.append(Term(outer.get("right") or outer.children[0], None))
        elif outer.callee.endswith("param") or (
            outer.kind in FUNCTIONS and outer != top and not through_functions
        ):
            terms.append(Term(outer.children[0], None))  # It may be about another case or subtest.
        if outer == top:
            break
        inner = outer
    return terms


def _earlier_exits(block: Part, statement: Part) -> Iterator[Term]:
    """After `if ready: return`, the rest of the block runs only if that was false."""
    for earlier in block.children:
        if earlier == statement:
            return
        if earlier.kind in ("if_statement", "try_statement") and earlier.find(*_LEAVES):
            condition, body = earlier.get("condition"), earlier.get("consequence")
            plain = body and not body.find("if_statement") and body.find(*_LEAVES)
            yield Term(condition, False) if condition and plain else Term(earlier, None)


def _passed_by(part: Part) -> list[Term]:
    """A helper's arguments are evidence too, as in `require_env(t, "DATABASE_URL")`."""
    for call in (part, *part.ancestors()):
        if call.kind in CALLS:
            is_helper = not _is_titled(call) and _own(call) is None
            called = call == part or call.children[0].holds(part)
            given = call.arguments if is_helper and called else []
            return [Term(argument, None) for argument in given if argument.find(*STRINGS)]
    return []


def _function_of(part: Part) -> Part:
    return next((outer for outer in part.ancestors() if outer.kind in FUNCTIONS), part.file.root)


def _is_stored(site: Part, function: Part) -> bool:
    stores = ("assignment", "variable_declarator")
    return any(outer.kind in stores and function.holds(outer) for outer in site.ancestors())


def _name(part: Part) -> str:
    name = part.get("name")
    return name.text if name else ""


def _applies(part: Part, names: list[str]) -> bool:
    """Whether it is at the top of its module, or in the test's own class."""
    return all(_name(o) in names for o in part.ancestors() if o.kind == "class_definition")


def _gives(site: Part, reason: str) -> bool:
    return any(string.string == reason for string in site.find(*STRINGS))


def _is_titled(call: Part) -> bool:
    """Whether it has the form `test("title", () => {})`."""
    arguments = call.arguments if call.kind == "call_expression" else []
    return call.file.rules.tests == "titled" and any(a.kind in FUNCTIONS for a in arguments[1:])


def _title(call: Part) -> str | None:
    """A title that is written out, and not computed."""
    first = call.arguments[0] if call.kind in CALLS and call.arguments else None
    title = first.string if first else None
    fixed = title is not None and "${" not in title and ".each" not in call.callee
    return (
        title
        if fixed and (_is_titled(call) or (len(call.arguments) == 1 and _is_bare(call)))
        else None
    )


def _is_bare(call: Part) -> bool:
    """Such as `it("comes later")` and `test.todo("later")`, which have no body."""
    return call.callee.partition(".")[0] in call.file.rules.bare_tests
