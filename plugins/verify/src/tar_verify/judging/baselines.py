"""What the checks gave on earlier versions, kept between processes."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from tar_toolkit.files import read_cache, write_cache
from tarloop import Context

FORMAT = 4
_IN_MEMORY = 8
_KEPT_S = 86_400
"""Tests may depend on what no key holds, such as the date or a database."""


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Baselines:
    """A service. Nothing here ever stands in for a check of the final files."""

    def __init__(self, ctx: Context) -> None:
        self._folder = ctx.settings.cache_dir / f"verify-v{FORMAT}"
        self._recent: dict[str, tuple[float, Any]] = {}

    def get[T](self, key: str, kind: type[T]) -> T | None:
        if key not in self._recent:
            with suppress(OSError, ValueError):
                path = self._folder / key
                value = _adapter(kind).validate_json(read_cache(path))
                self._remember(key, path.stat().st_mtime, value)
        made, found = self._recent.get(key, (0, None))
        return found if time.time() - made < _KEPT_S else None

    def put(self, key: str, value: object) -> None:
        self._remember(key, now := time.time(), value)
        with suppress(OSError, ValueError):
            write_cache(self._folder / key, _adapter(type(value)).dump_json(value))
            for entry in os.scandir(self._folder):
                if now - entry.stat().st_mtime > _KEPT_S:
                    os.unlink(entry)

    def _remember(self, key: str, made: float, value: object) -> None:
        self._recent[key] = made, value
        if len(self._recent) > _IN_MEMORY:
            del self._recent[next(iter(self._recent))]
