"""Which test files a change can reach.

A file is taken to depend on each file whose name it mentions as a word. That covers imports,
aliases and names in strings, across languages too, and errs towards running more. Each pack's
runner says what a file is called and what it mentions.
"""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase
from posixpath import basename

from tar_toolkit.languages import language_of
from tar_toolkit.runners import Runner, Runners


class Unsure(Exception):
    """The message says why everything must run."""


def reached(
    runners: Runners, changed: Collection[str], paths: Collection[str], tests: Collection[str]
) -> list[str]:
    """Those of the test files `tests` that depend on a changed file. Raises `Unsure`."""
    for path in changed:
        if path not in paths:
            raise Unsure(f"{path} was removed")
        if not (runner := runners.for_file(path)) or runner.names_of(path) is None:
            raise Unsure(f"any test may depend on {path}")
    graph = _Graph(runners, paths)
    found: set[str] = set()
    for path in changed:
        found |= (dependents := graph.dependents([path]))
        if dependents.isdisjoint(tests):
            raise Unsure(f"no known test leads to {path}")
    found |= graph.dependents(graph.dynamic)
    return sorted(found.intersection(tests))


class _Graph:
    def __init__(self, runners: Runners, paths: Collection[str]) -> None:
        self.dynamic: list[str] = []
        """The files that can reach any other."""
        self._mentioned_by: dict[str, list[str]] = {}
        self._runners: dict[str, Runner] = {}
        present = [runners.of(pack.name) for pack in dict.fromkeys(map(language_of, paths)) if pack]
        for path in paths:
            name = basename(path)
            readers = (r for r in present if any(fnmatchcase(name, p) for p in r.settings_files))
            if runner := runners.for_file(path) or next(readers, None):
                self._runners[path] = runner
                if (words := runner.mentions(path)) is None:
                    self.dynamic.append(path)
                    words = set(re.findall(r"\w+", runner.read(path)))
                for word in words:
                    self._mentioned_by.setdefault(word, []).append(path)

    def dependents(self, paths: list[str]) -> set[str]:
        found, waiting = set(paths), list(paths)
        seen: set[str] = set()
        while waiting:
            path = waiting.pop()
            if (names := self._runners[path].names_of(path)) is None:
                raise Unsure(f"{path} may depend on the change")
            for name in set(names) - seen:
                seen.add(name)
                waiting += (new := set(self._mentioned_by.get(name, ())) - found)
                found |= new
        return found
