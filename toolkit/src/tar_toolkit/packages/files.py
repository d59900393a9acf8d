"""Reading the repository's manifests and locks, none of which is trusted."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tarloop import CannotCheck, Context, ToolError, clip

from ..languages import installed
from ..text import decode
from ..workspace import Workspace

MAX_MANIFEST_BYTES = 2_000_000
"""The largest manifest that is read."""
MAX_LOCK_BYTES = 20_000_000
"""The largest lock file that is read."""
MAX_NEEDS = 10_000
"""The most requirements that a project may have."""
MAX_PATTERNS = 1_000
_BRACES = re.compile(r"\{([^{}]*)\}")


class ManifestFiles:
    """The workspace's files. One that is outside it, secret or malformed is `CannotCheck`."""

    def __init__(self, ctx: Context) -> None:
        self._workspace = ctx.service(Workspace)
        self.root: Path = self._workspace.root

    def name(self, path: Path) -> str:
        """A path from the workspace's root, as results show it."""
        return path.relative_to(self.root).as_posix()

    def inside(self, path: Path) -> Path | None:
        """The real path, if it is one that we may read."""
        try:
            return self._workspace.resolve(str(path))
        except ToolError:
            return None

    def text(self, path: Path, limit: int = MAX_MANIFEST_BYTES) -> str:
        """Read a file of at most `limit` bytes. Raises CannotCheck, with the cause."""
        name = self.name(path)
        if not (real := self.inside(path)):
            raise CannotCheck(f"{name} is secret, or a link that loops or leaves the workspace.")
        if not os.path.isfile(real):
            raise CannotCheck(f"{name} is missing or is not a regular file.")
        try:
            if real.stat().st_size > limit:
                raise CannotCheck(f"{name} is over the limit of {limit:,} bytes.")
            return decode(real.read_bytes())
        except OSError as error:
            raise CannotCheck(f"{name} cannot be read: {error.strerror}.") from None

    def parse(
        self, path: Path, text: str, loads: Callable[[str], Any] | None = None
    ) -> dict[str, Any]:
        """Parse a file's text, and return the object that it holds.

        Args:
            loads: A parser that raises ValueError. The default is JSON's for a `.json` file, and
                TOML's for any other.

        Raises:
            CannotCheck: It is malformed.
        """
        try:
            document = (loads or (json.loads if path.suffix == ".json" else _load_toml))(text)
        except (ValueError, RecursionError) as error:
            raise CannotCheck(f"{self.name(path)} cannot be read: {error}") from None
        if not isinstance(document, dict):
            raise CannotCheck(f"{self.name(path)} must hold an object.")
        return document

    def load(self, path: Path, limit: int = MAX_MANIFEST_BYTES) -> dict[str, Any]:
        """Read and parse a JSON or TOML file. Raises CannotCheck, with the cause."""
        return self.parse(path, self.text(path, limit))

    @contextmanager
    def shaped(self, path: Path) -> Iterator[None]:
        """Around code that takes a document to have the shape that its format prescribes."""
        try:
            yield
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
            problem = (
                f"{error} is missing" if isinstance(error, KeyError) else clip(str(error), 200)
            )
            raise CannotCheck(f"{self.name(path)} has a malformed entry: {problem}.") from None

    def folders(self, base: Path, patterns: list[str], holding: str) -> list[Path]:
        """The folders that match one of these globs and hold such a file. Raises ValueError."""
        if not isinstance(patterns, list):
            raise ValueError("the workspace's members must be a list")
        found = set()
        for pattern in _expanded(patterns):
            if pattern.startswith("/") or "(" in pattern:
                raise ValueError(f"{pattern!r} is not a plain, relative glob")
            for folder in _matching(base, pattern.replace("\\", "/").split("/")):
                if os.path.lexists(folder / holding):
                    if not (real := self.inside(folder)):
                        raise ValueError(f"{pattern!r} names a secret or outside folder")
                    found.add(real)
        return sorted(found - {base})


def _expanded(patterns: list[str]) -> Iterator[str]:
    waiting = list(patterns)
    for pattern in waiting:
        if len(waiting) > MAX_PATTERNS or len(pattern) > MAX_PATTERNS:
            raise ValueError(f"the limit is {MAX_PATTERNS:,} globs, of as many characters each")
        if braces := _BRACES.search(pattern):
            before, after = pattern[: braces.start()], pattern[braces.end() :]
            waiting += [before + choice + after for choice in braces[1].split(",")]
        else:
            yield pattern


def _matching(base: Path, parts: list[str]) -> set[Path]:
    """Step by step, since `Path.glob` would walk all installed packages for a `**`."""
    skipped = {name for pack in installed() for name in pack.package_folders}
    folders = {base}
    for part in parts:
        if part == "**":
            for top in list(folders):
                for folder, inner, _ in os.walk(top):
                    inner[:] = [n for n in inner if n not in skipped and not n.startswith(".")]
                    folders.add(Path(folder))
        elif part not in ("", "."):
            found = (match for folder in folders for match in folder.glob(part))
            folders = {f.resolve() for f in found if f.name not in skipped and os.path.isdir(f)}
    return folders


def _load_toml(text: str) -> Any:
    import tomli  # Unlike tomllib it is compiled, reads TOML 1.1 and bounds nesting.

    return tomli.loads(text)
