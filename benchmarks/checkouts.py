"""A folder of prepared checkouts, as the benchmarks on real histories take it.

Each checkout is clean, has its dependencies installed, and is described by a NAME.json beside it:

    {"name": "owner/shop", "language": "python", "path": "shop", "head": "4f41a8e...",
     "command": ".venv/bin/python -m pytest", "checks": [".venv/bin/mypy"],
     "commits": ["4f41a8e...", "02cfc1b..."],
     "wrong": [{"patch": "shop.wrong/01.patch", "why": "..."}]}

Paths are relative to the folder. `commits` has the newest first, and the patches apply to `head`.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Checkout:
    """One project."""

    name: str
    language: str
    root: Path
    head: str
    command: str
    checks: list[str]
    commits: list[str]
    wrong: list[Path]

    @property
    def pack(self) -> str:
        """The name of its language's pack."""
        return "node" if self.language in ("typescript", "javascript") else self.language

    def git(self, *words: str | Path) -> str:
        """Run git in it, and return what that prints."""
        return subprocess.check_output(["git", *words], cwd=self.root, text=True)

    @contextmanager
    def at(self, commit: str, patch: Path | None = None) -> Iterator[None]:
        """Check out a commit, with a patch on top, and go back to `head` afterwards."""
        if self.git("status", "--porcelain"):
            sys.exit(f"{self.root} has changes, which would be lost.")
        self.git("checkout", "-q", "--detach", commit)
        try:
            if patch:
                self.git("apply", patch)
            yield
        finally:
            self.git("checkout", "-q", "--force", "--detach", self.head)
            self.git("clean", "-fdq")

    def verify(self, home: Path, *words: str) -> tuple[int, dict[str, Any], float]:
        """Run `tarloop verify`, with its state and caches in `home`.

        Returns:
            Its exit code, its document, and the seconds that it took.
        """
        own = {"TARLOOP_STATE_DIR": str(home / "state"), "TARLOOP_CACHE_DIR": str(home / "cache")}
        command = [str(Path(sys.executable).with_name("tarloop")), "verify", "--json", *words]
        started = time.perf_counter()
        done = subprocess.run(command, cwd=self.root, env=os.environ | own, capture_output=True)
        seconds = time.perf_counter() - started
        if not done.stdout:
            raise RuntimeError(done.stderr.decode())
        return done.returncode, json.loads(done.stdout), seconds

    def time(self, command: str) -> float:
        """Return how long a line for the shell takes in it, whatever its exit code."""
        started = time.perf_counter()
        subprocess.run(command, shell=True, cwd=self.root, capture_output=True)
        return time.perf_counter() - started


def read_checkouts(folder: Path, names: Sequence[str] = ()) -> Iterator[Checkout]:
    """Yield those with these NAMEs, or else all. Raises FileNotFoundError for an unknown one."""
    folder = folder.resolve()
    for file in [folder / f"{name}.json" for name in names] or sorted(folder.glob("*.json")):
        about = json.loads(file.read_text())
        yield Checkout(
            about["name"],
            about["language"],
            folder / about["path"],
            about["head"],
            about["command"],
            about.get("checks", []),
            about["commits"],
            [folder / one["patch"] for one in about.get("wrong", [])],
        )
