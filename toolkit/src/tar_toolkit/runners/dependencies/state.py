"""Tests in one process share what it remembers, so a function can reach tests that never enter it.

A cache hands one test's result to the next. And what one test leaves behind, the next one finds.
"""

import re

from .edits import Edit
from .outline import Outline, Part, words_in
from .reached import Everything, Reached
from .sources import Recorded

MAX_FUNCTIONS = 2_000
"""Of the callers that are searched for a cache."""
_CACHE = re.compile(rb"cach(e|ing)|memo(?!ry)|lazy|once|singleton", re.I)


class State:
    """Adds to `reached`, or raises `Everything`."""

    def __init__(self, reached: Reached, recorded: Recorded) -> None:
        self._reached, self._recorded, self._record = reached, recorded, reached.record

    def follow(self, path: str, edit: Edit) -> None:
        """Follow the changed functions of a source."""
        outline = self._recorded.outline(path)
        assert outline
        for key in {*edit.bodies, *edit.heads} & outline.functions.keys():
            units = self._reached.entering(path, [outline.functions[key]])
            if not units or len(self._reached.tests) == len(self._record.tests):
                continue
            versions = [(version, version.functions[key]) for version in (edit.old, edit.new)]
            if any(self._leaves_state(version, part, units) for version, part in versions):
                tests = self._record.tests_of(units)
                self._reached.add_suites({self._record.tests[test] for test in tests})
                if len(self._reached.tests) == len(self._record.tests):
                    raise Everything(f"{key[0]} in {path} changes what later tests find")
            else:
                self._caches_above(path, outline, outline.functions[key], units)

    def _leaves_state(self, outline: Outline, part: Part, units: set[int]) -> bool:
        """Whether it writes what outlives a test, or calls a function that does."""
        if not outline.rules.names:
            return False
        if _writes(outline, part):
            return True
        code = outline.code[part.body_start : part.node.end_byte]
        for name in words_in(b" ".join(re.findall(rb"(\w+)\(", code))):
            for path in self._recorded.defining(name):
                other = self._recorded.outline(path)
                for called in other.mentioning(name) if other else ():
                    if (
                        other
                        and called.name == name
                        and _writes(other, called)
                        and not _CACHE.search(other.code_of(called))
                        and units & self._reached.entering(path, [called])
                    ):
                        return True
        return False

    def _caches_above(self, path: str, outline: Outline, part: Part, units: set[int]) -> None:
        """Go up through the callers, and take in the users of each that may keep a result."""
        reached = self._reached
        waiting, seen = [(path, outline, part)], {(path, part.key)}
        while waiting:
            path, outline, part = waiting.pop()
            keeps = bool(_CACHE.search(outline.code_of(part))) or _writes(outline, part)
            if keeps:
                reached.add(reached.entering(path, [part]))
            # What wraps a function can answer in its place, so the callers are all that is seen.
            head = outline.code[part.node.start_byte : part.declaration.head.start_byte]
            is_wrapped = bool(_CACHE.search(head))
            name = _called_as(outline, part)
            for other in self._recorded.having(name):
                if not (is_wrapped or units & reached.running(other)):
                    continue
                if not is_wrapped and other != path and self._recorded.is_test(other):
                    text = self._recorded.texts[other]
                    if text and not _CACHE.search(text):
                        continue
                if not (theirs := self._recorded.outline(other)):
                    reached.add(reached.running(other))
                    continue
                if is_wrapped or (keeps and name in words_in(theirs.code_around())):
                    reached.add(reached.entering(other, theirs.mentioning(name)))
                for caller in theirs.mentioning(name):
                    if (other, caller.key) not in seen and units & reached.entering(
                        other, [caller]
                    ):
                        seen.add((other, caller.key))
                        waiting.append((other, theirs, caller))
            if len(seen) > MAX_FUNCTIONS:
                raise Everything(f"more than {MAX_FUNCTIONS:,} functions lead to {part.key[0]}")


def _called_as(outline: Outline, part: Part) -> str:
    """A method that is called implicitly, such as a constructor, goes by its class's name."""
    rules = outline.rules.names
    is_implicit = rules and part.owner and rules.implicit.fullmatch(part.name)
    return part.owner if is_implicit else part.name


def _writes(outline: Outline, part: Part) -> bool:
    """Whether a function changes an object that belongs to a module or a class."""
    if not (rules := outline.rules.names):
        return False
    code = outline.code[part.body_start : part.node.end_byte]
    written = {found[found.lastindex or 0].decode() for found in rules.writes.finditer(code)}
    head = words_in(outline.code[part.declaration.head.start_byte : part.body_start])
    shared = (outline.top_names | dict(outline.bindings).keys()) - (head - {part.name})
    return not written.isdisjoint(shared | set(rules.shared_names))
