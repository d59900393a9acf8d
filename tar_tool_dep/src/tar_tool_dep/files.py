"""Reading the repository's manifests and locks, none of which is trusted."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tar_toolkit.workspace import Workspace
from tarloop import CannotCheck, Context, ToolError, clip

MAX_MANIFEST_BYTES, MAX_LOCK_BYTES = 2_000_000, 20_000_000
MAX_NEEDS = 10_000
MAX_YAML_DEPTH, MAX_YAML_ITEMS = 50, 1_000_000
MAX_PATTERNS = 1_000
_BRACES = re.compile(r"\{([^{}]*)\}")


def decode(data: bytes) -> str:
    """Text as editors and PowerShell save it: UTF-8 or UTF-16, with or without a mark."""
    return data.decode(json.detect_encoding(data), errors="replace")


class Files:
    """The workspace's files. One that is outside it, secret or malformed is `CannotCheck`."""

    def __init__(self, ctx: Context) -> None:
        self._workspace = ctx.service(Workspace)
        self.root: Path = self._workspace.root

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def inside(self, path: Path) -> Path | None:
        """The real path, if it is one that we may read."""
        try:
            return self._workspace.resolve(str(path))
        except ToolError:
            return None

    def text(self, path: Path, limit: int = MAX_MANIFEST_BYTES) -> str:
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

    def parse(self, path: Path, text: str) -> dict[str, Any]:
        """A JSON, YAML or TOML document. Bun's JSON has trailing commas, which YAML allows."""
        try:
            if path.suffix == ".json":
                document = json.loads(text)
            elif path.suffix in (".yaml", ".yml") or path.name in ("yarn.lock", "bun.lock"):
                document = _yaml(text)
            else:
                import tomli  # Unlike tomllib it is compiled, reads TOML 1.1 and bounds nesting.

                document = tomli.loads(text)
        except (ValueError, RecursionError) as error:
            raise CannotCheck(f"{self.name(path)} cannot be read: {error}") from None
        if not isinstance(document, dict):
            raise CannotCheck(f"{self.name(path)} must hold an object.")
        return document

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
    """Step by step, since `Path.glob` would walk every node_modules for a `**`."""
    folders = {base}
    for part in parts:
        if part == "**":
            for top in list(folders):
                for folder, inner, _ in os.walk(top):
                    inner[:] = [n for n in inner if n != "node_modules" and not n.startswith(".")]
                    folders.add(Path(folder))
        elif part not in ("", "."):
            found = (match for folder in folders for match in folder.glob(part))
            folders = {f.resolve() for f in found if f.name != "node_modules" and os.path.isdir(f)}
    return folders


def _yaml(text: str) -> Any:
    """The last document, with every scalar as text. It is measured before it is built."""
    import yaml

    loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
    try:
        depth, scalars = 0, set()
        for number, event in enumerate(yaml.parse(text, loader)):
            if isinstance(event, yaml.ScalarEvent):
                scalars.add(event.anchor)
            elif isinstance(event, yaml.AliasEvent) and event.anchor not in scalars:
                raise ValueError("an alias may stand only for a single value")
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_YAML_DEPTH or number > MAX_YAML_ITEMS:
                raise ValueError(f"the limit is {MAX_YAML_ITEMS:,} items, {MAX_YAML_DEPTH} deep")
        return next(filter(None, reversed(list(yaml.load_all(text, loader)))), {})
    except yaml.MarkedYAMLError as error:  # Its own message quotes the line.
        line = f" (at line {error.problem_mark.line + 1})" if error.problem_mark else ""
        raise ValueError(f"{error.problem}{line}") from None
    except yaml.YAMLError:
        raise ValueError("it holds control characters") from None
