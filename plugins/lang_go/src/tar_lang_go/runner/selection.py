"""Turns a job's selectors into packages and filters of names."""

import re
from collections.abc import Collection
from pathlib import Path

from tar_toolkit.runners import Job, escape_pattern, read_source

_TEST = re.compile(r"^[ \t]*func ((?:Test|Fuzz|Example)(?![a-z])\w*)\(", re.M)
_MAX_FILTER_BYTES = 120_000
"""Linux takes no argument of more than 128 KiB."""


def tests_in(job: Job, file: str) -> list[str]:
    """The names of the tests that a file defines."""
    return [name for name in _TEST.findall(read_source(job.ctx, file)) if name != "TestMain"]


class Selection:
    """What a job's selectors ask of `go test`."""

    def __init__(self, job: Job) -> None:
        self.trees: set[Path] = set()
        """The folders that are wanted with all below them, from the module's root."""
        self.names: dict[Path, set[str]] = {}
        """The tests that are wanted in each other package."""
        for selector in job.select or [job.suite.name]:
            file, _, name = selector.partition("::")
            path = job.ctx.workspace / file
            if path.is_dir():
                self.trees.add(path.relative_to(job.suite.root))
            else:
                names = self.names.setdefault(path.parent.relative_to(job.suite.root), set())
                names.update([name] if name else tests_in(job, file))
        for folder in list(self.names):
            if not self.trees.isdisjoint((folder, *folder.parents)):
                del self.names[folder]

    @property
    def patterns(self) -> list[str]:
        """The packages, as arguments of the go command."""
        return sorted(f"./{path}" for path in (*self.names, *(t / "..." for t in self.trees)))


def name_filter(names: Collection[str]) -> str:
    """The value of `-run` for these tests and subtests. If too long, one that takes them all."""
    paths = [list(map(escape_pattern, n.split("/"))) for n in sorted(names) if n.isprintable()]
    below: dict[tuple[str, ...], list[str]] = {}
    for *parents, last in paths:
        if not (parents and parents[0] in names):
            below.setdefault(tuple(parents), []).append(last)
    pattern = "|".join(
        "/".join(f"^({part})$" for part in (*parents, "|".join(lasts)))
        for parents, lasts in below.items()
    )
    return (pattern or "^$") if len(pattern.encode()) < _MAX_FILTER_BYTES else "."
