"""Files of records: TOML, JSON Lines, or a JSON list."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from pydantic import ValidationError

from tarloop import UsageError

MAX_FILE_BYTES = 1 << 30
MAX_RECORD_CHARS = 16 << 20
"""Of a line, or of a TOML file."""
MAX_LIST_CHARS = 128 << 20


def records[R](path: Path, make: Callable[[Any], R]) -> Iterator[R]:
    """What `make` gives for each record. Its `ValueError` is reported with the record's place."""
    where = str(path)
    try:
        if path.exists() and not path.is_file():
            raise ValueError("it is not a regular file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ValueError(f"it is past the limit of {MAX_FILE_BYTES:,} bytes")
        with path.open(encoding="utf-8-sig") as file:
            start = file.read(4096)
            if "\0" in start:
                raise UnicodeError
            file.seek(0)
            if path.suffix.lower() == ".toml":
                yield make(parse_toml(_whole(file, MAX_RECORD_CHARS)))
            elif start.lstrip().startswith("["):
                for number, item in enumerate(json.loads(_whole(file, MAX_LIST_CHARS)), 1):
                    where = f"item {number} of {path}"
                    yield make(item)
            else:
                for number, line in enumerate(
                    iter(partial(file.readline, MAX_RECORD_CHARS), ""), 1
                ):
                    where = f"{path}:{number}"
                    if len(line) == MAX_RECORD_CHARS:
                        raise ValueError(f"it is past the limit of {MAX_RECORD_CHARS:,} characters")
                    if line.strip():
                        yield make(_row(line))
    except ValidationError as error:
        found = error.errors(include_input=False)[:8]
        said = (f"{'.'.join(map(str, e['loc']))[:200] or 'record'}: {e['msg']}." for e in found)
        raise UsageError(f"In {where}: {' '.join(said)}") from None
    except UnicodeError:
        raise UsageError(f"Cannot read {path}: it is not text in UTF-8. Save it as that.") from None
    except RecursionError:
        raise UsageError(f"Cannot read {where}: it is nested too deeply.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot read {where}: {error}") from None


def parse_toml(text: str) -> dict[str, Any]:
    import tomli  # The standard library's copy takes minutes over a key with many dots.

    return tomli.loads(text)


def _whole(file: TextIO, limit: int) -> str:
    if len(text := file.read(limit + 1)) > limit:
        raise ValueError(f"it is past the limit of {limit:,} characters")
    return text


def _row(line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        said = f"{error.msg}, column {error.pos + 1}"
        raise ValueError(f"each line must be one whole JSON object ({said}).") from None
