"""What a commit changes, and the task that it would make."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tar_toolkit import languages
from tar_toolkit.git import git

from ..packs import language_of, support
from ..protection import is_protected
from ..task import Environment, Files, Solution, Task, Verification

MAX_SOURCES = 5
MAX_LINES = 200

_RUN_FOLDERS = ("test/", "tests/", "__tests__/")
_ASIDE = re.compile(r"(^|/)(docs?|examples?|benchmarks?|benches|fixtures?|testdata)/")
_TRAILER = re.compile(r"^([\w-]+-by|Change-Id|Cc):.*\n?", re.M | re.I)
_FIX = re.compile(r"\b(fix|bug|regress|crash|panic|incorrect|wrong|broken|avoid|prevent)", re.I)


def _is_runnable(path: str) -> bool:
    """Whether a file is one that its language's runner can be told to run."""
    if not (pack := languages.language_of(path)) or languages.matches(path, pack.test_settings):
        return False
    # Only the nearest folder counts: helpers and data lie deeper.
    nearest = "/".join(path.split("/")[-2:])
    in_folder = support(pack).tests_by_folder and languages.matches(nearest, _RUN_FOLDERS)
    return in_folder or languages.matches(path, pack.tests)


@dataclass(frozen=True)
class Commit:
    hash: str
    parent: str
    message: str
    lines: dict[str, int]
    """For each changed file, how many lines were added or removed."""
    added: frozenset[str]
    removed: frozenset[str]

    @property
    def sources(self) -> list[str]:
        code = (path for path in self.lines if language_of(path) and not _ASIDE.search(path))
        return [path for path in code if not is_protected(path)]

    @property
    def tests(self) -> list[str]:
        kept = (path for path in self.lines if path not in self.removed)
        return [path for path in kept if _is_runnable(path) and not _ASIDE.search(path)]

    @property
    def size(self) -> int:
        return sum(self.lines[path] for path in self.sources)

    @property
    def is_candidate(self) -> bool:
        """Whether it is a small, described change to both code and tests."""
        small = 0 < len(self.sources) <= MAX_SOURCES and self.size <= MAX_LINES
        return small and bool(self.tests) and bool(self.message)

    def task(self, url: str, environment: Environment, must_pass: tuple[str, ...] = ()) -> Task:
        name = re.sub(r"(/?\.git)?/*$", "", url).rpartition("/")[2]
        hidden = tuple(path for path in self.lines if is_protected(path))
        solution = tuple(path for path in self.lines if path not in hidden)
        return Task(
            id=f"{name}/{self.hash[:10]}".strip(),
            source=f"mined/{name}",
            description=f"Make the change that this commit message describes:\n\n{self.message}",
            category="repair" if _FIX.search(self.message) else "generation",
            difficulty="easy" if self.size <= 10 else "medium" if self.size <= 50 else "hard",
            language=language_of(max(self.sources, key=self.lines.__getitem__)) or "",
            codebase=Files(git=url, commit=self.parent),
            environment=environment,
            relevant=tuple(path for path in self.sources if path not in self.added),
            solution=Solution(git=url, commit=self.hash, paths=solution),
            verification=Verification(
                git=url,
                commit=self.hash,
                paths=hidden,
                select=tuple(self.tests),
                must_pass=must_pass,
                validated=True,
            ),
        )


def history(folder: Path, tip: str, count: int) -> Iterator[Commit]:
    """The newest commits that have one parent."""
    one_parent = ("--min-parents=1", "--max-parents=1", f"--max-count={count}")
    for name in git(folder, "rev-list", *one_parent, tip, "--").decode().split():
        yield read(folder, name)


def read(folder: Path, name: str) -> Commit:
    shown = git(folder, "rev-list", "-1", "--encoding=UTF-8", "--format=%P%n%B", name, "--")
    _, parents, message = shown.decode(errors="replace").split("\n", 2)
    options = ("-r", "-z", "--no-commit-id", "--no-renames", "--ignore-submodules")
    listed = git(folder, "diff-tree", *options, "--raw", "--numstat", name, "--")
    lines, states, fields = {}, {}, iter(os.fsdecode(listed).split("\0")[:-1])
    for field in fields:
        if field.startswith(":"):
            states[next(fields)] = field[-1]
        else:
            more, fewer, path = field.split("\t", 2)
            lines[path] = int(more) + int(fewer) if more.isdigit() else 0
    added, removed = (frozenset(p for p in states if states[p] == state) for state in "AD")
    message = _TRAILER.sub("", message).strip()
    return Commit(name, parents.partition(" ")[0], message, lines, added, removed)
