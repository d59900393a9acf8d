"""Reads the TOML settings of a project's own tools."""

from pathlib import Path
from typing import Any, cast

from tarloop import CannotCheck

from ..files.peeking import small_text


def read_toml(path: Path) -> dict[str, Any]:
    """A TOML file's tables, or none if it is missing. Raises `CannotCheck` if it is not valid."""
    import tomli  # Few commands need it.

    if path.is_fifo():
        raise CannotCheck(f"{path.name} is a pipe, on which the checkers would wait for ever.")
    try:
        return tomli.loads(small_text(path))
    except (ValueError, RecursionError) as error:
        raise CannotCheck(f"{path.name} is not valid TOML: {error}.") from None


def setting[T](table: Any, kind: type[T], *keys: str) -> T | None:
    """The value under these keys of a settings file, if there is one.

    Raises:
        CannotCheck: The value is not of this kind.
    """
    for depth, key in enumerate(keys, 1):
        if (table := table.get(key)) is None:
            return None
        if not isinstance(table, wanted := kind if depth == len(keys) else dict):
            name = {"dict": "table", "str": "string"}.get(wanted.__name__, wanted.__name__)
            raise CannotCheck(
                f"In the project's settings, {'.'.join(keys[:depth])} must be a {name}."
            )
    return cast(T, table)
