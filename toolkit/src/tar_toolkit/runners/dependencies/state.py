"""Tests in one process share what it remembers, so a function can reach tests that never enter it.

A cache hands one test's result to the next. And what one test leaves behind, the next one finds.
A pack with `NameRules` has its recorder follow caches. For the others they are found by name.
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
            if not outline.rules.names:
                if outline.rules.is_compiled:  # Its programs are the units, and share nothing.
                    continue
                self._caches_above(path, outline.functions[key], units)
            elif any(self._leaves_state(version, part, units) for version, part in versions):
                tests = self._record.tests_of(units)
                self._reached.add_suites({self._record.tests[test] for test in tests})
                if len(self._reached.tests) == len(self._record.tests):
                    raise Everything(f"{key[0]} in {path} changes what later tests find")

    def _leaves_state(self, outline: Outline, part: Part, units: set[int]) -> bool:
        """Whether it writes what outlives a test, or calls a function that does."""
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

    def _caches_above(self, path: str, part: Part, units: set[int]) -> None:
        """Go up through the callers, and take in the users of each that may keep a result."""
        reached, recorded = self._reached, self._recorded
        waiting, seen = [part.name], {(path, part.key)}
        while waiting:
            for other in recorded.having(name := waiting.pop()):
                if units.isdisjoint(reached.running(other)) or recorded.is_test(other):
                    continue
                if not (outline := recorded.outline(other)):
                    reached.add(reached.running(other))
                    continue
                lines = (line for line in outline.code_around().splitlines() if _CACHE.search(line))
                if any(name in words_in(line) for line in lines):  # It is wrapped in a cache.
                    reached.add(reached.running(other))
                for caller in outline.mentioning(name):
                    entered = reached.entering(other, [caller])
                    if (other, caller.key) not in seen and units & entered:
                        seen.add((other, caller.key))
                        waiting.append(caller.name)
                        reached.add(entered if _CACHE.search(outline.code_of(caller)) else ())
            if len(seen) > MAX_FUNCTIONS:
                raise Everything(f"more than {MAX_FUNCTIONS:,} functions lead to {part.key[0]}")


def _writes(outline: Outline, part: Part) -> bool:
    """Whether a function changes an object that belongs to a module or a class."""
    if not (rules := outline.rules.names):
        return False
    code = outline.code[part.body_start : part.node.end_byte]
    written = {found[found.lastindex or 0].decode() for found in rules.writes.finditer(code)}
    head = words_in(outline.code[part.declaration.head.start_byte : part.body_start])
    shared = (outline.top_names | dict(outline.bindings).keys()) - (head - {part.name})
    return not written.isdisjoint(shared | set(rules.shared_names))
