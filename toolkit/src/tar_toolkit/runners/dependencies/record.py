"""The record: which tests ran each place and read each path, in one state of the files."""

import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ...files import read_cache, write_cache
from ..ids import file_of, selectors

FORMAT = 1
MAX_BYTES = 256 << 20
READ = -1
"""In place of a line: the path was opened, looked for or listed."""
LOADED = -2
"""In place of a line: code outside the file's functions ran."""

Places = dict[int, list[int]]
"""For each line of one file, the numbers of the units that ran it."""


class Unit(NamedTuple):
    """The tests that some footprints have in common."""

    tests: list[str]
    is_shared: bool


class KnownSuite(NamedTuple):
    """A suite of the whole run."""

    name: str
    language: str | None
    languages: list[str]
    """The packs that observed it. None did if it is empty."""
    knows_reads: bool
    files_unknown: bool


@dataclass
class Record:
    """Each path's places are packed apart, so that a change unpacks only what it touches."""

    files: Mapping[str, str]
    """The content ids of the snapshot that it is of."""
    environment: str = ""
    ignored: dict[str, str] | None = None
    """The stamps of the ignored files. None if there were too many."""
    suites: list[KnownSuite] = field(default_factory=list)
    tests: dict[str, int] = field(default_factory=dict)
    """The number of each test's suite, in the order in which the tests ran."""
    seconds: dict[str, float] = field(default_factory=dict)
    whole_seconds: float = 0
    due: set[str] = field(default_factory=set)
    """The tests and files that an earlier change reached, and that have not run since."""
    failing: set[str] = field(default_factory=set)
    units: list[Unit] = field(default_factory=list)
    unseen: set[str] = field(default_factory=set)
    """The tests that did something that was not observed."""
    leaving: set[str] = field(default_factory=set)
    """The tests that left their process changed for later ones."""
    packed: dict[str, bytes] = field(default_factory=dict)

    def places(self, path: str) -> Places:
        """What ran in a file, and who read it."""
        if not (packed := self.packed.get(path)):
            return {}
        return dict(json.loads(zlib.decompress(packed)))

    def put(self, path: str, places: Places) -> None:
        """Replace what is known of a path."""
        if kept := [(line, units) for line, units in places.items() if units]:
            self.packed[path] = zlib.compress(json.dumps(kept, separators=(",", ":")).encode(), 1)
        else:
            self.packed.pop(path, None)

    @cached_property
    def by_file(self) -> dict[str, list[str]]:
        """The tests of each file. Call `tests_changed` after a change to `tests`."""
        found = defaultdict(list)
        for test in self.tests:
            found[file_of(test)].append(test)
        return dict(found)

    def tests_changed(self) -> None:
        """Forget what was derived from `tests`."""
        vars(self).pop("by_file", None)

    def selected(self, chosen: Iterable[str]) -> set[str]:
        """The known tests among these ids, and below these files, folders and groups."""
        found: set[str] = set()
        others = set()
        for selector in set(chosen):
            if selector in self.by_file:
                found.update(self.by_file[selector])
            elif selector in self.tests:
                found.add(selector)
            else:
                others.add(selector)
        paths = {file_of(selector) for selector in others}
        for file, tests in self.by_file.items() if others else ():
            if not paths.isdisjoint(selectors(file)):
                found.update(test for test in tests if not others.isdisjoint(selectors(test)))
        return found

    def tests_of(self, units: Collection[int]) -> set[str]:
        """The known tests that these units stand for."""
        return self.selected(test for number in units for test in self.units[number].tests)

    def save(self, path: Path) -> None:
        """Write it in one step. One that is too large is not kept."""
        head = {
            "files": self.files if isinstance(self.files, dict) else dict(self.files),
            "environment": self.environment,
            "ignored": self.ignored,
            "suites": self.suites,
            "tests": self.tests,
            "seconds": [round(self.seconds.get(test, 0), 4) for test in self.tests],
            "whole_seconds": self.whole_seconds,
            "due": list(self.due),
            "failing": list(self.failing),
            "units": self.units,
            "unseen": list(self.unseen),
            "leaving": list(self.leaving),
            "sizes": {name: len(packed) for name, packed in self.packed.items()},
        }
        data = b"".join([json.dumps(head).encode(), b"\n", *self.packed.values()])
        write_cache(path, data if len(data) <= MAX_BYTES else b"")

    @classmethod
    def load(cls, path: Path) -> Record | None:
        """What `save` wrote, or None if the file is missing or damaged."""
        line, _, rest = read_cache(path).partition(b"\n")
        try:
            head = json.loads(line)
            packed, start = {}, 0
            for name, size in head.pop("sizes").items():
                packed[name], start = rest[start : start + size], start + size
            head["seconds"] = dict(zip(head["tests"], head["seconds"], strict=True))
            head["suites"] = [KnownSuite(*suite) for suite in head["suites"]]
            head["units"] = [Unit(*unit) for unit in head["units"]]
            sets = {key: set(head[key]) for key in ("due", "failing", "unseen", "leaving")}
            return cls(**head | sets, packed=packed)
        except AttributeError, KeyError, TypeError, ValueError:
            return None
