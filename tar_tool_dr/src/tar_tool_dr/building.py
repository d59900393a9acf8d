"""From a source's files to its index. Run as a module, it builds them for another process."""

import gc
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from .entries import Entry
from .index import Analysed, Index
from .sources import Parsed, Reader, Source


@dataclass
class Memory:
    """What lets a source that changes be indexed again by reading only what changed."""

    parsed: dict[str, Parsed[Any]] = field(default_factory=dict)
    analysed: dict[tuple[Entry, str], Analysed] = field(default_factory=dict)


def part_of(source: Source, job: str) -> Any:
    """The module that does a job, `files` or `extract`, for a source's language."""
    name = "prose" if source.language == "docs" else f"{source.language}.{job}"
    return import_module(f"{__package__}.{name}")


def build(
    source: Source,
    files: Mapping[str, str],
    described: Callable[[], Any] = dict,
    memory: Memory | None = None,
    worded: bool = True,
) -> Index:
    reader = Reader(source.root, files, memory.parsed if memory else None)
    try:
        entries = part_of(source, "extract").extract(source, reader, described)
    except RecursionError:
        raise ValueError("a name in it leads through hundreds of aliases or imports.") from None
    gap = described().get("gap", "")
    analysed = memory.analysed if memory else None
    return Index.build(entries, files, reader.uses, reader.unread, gap, analysed, worded)


def main() -> None:
    """Reads each job and then, when it is needed, what importing showed. Writes its index."""
    gc.disable()
    sys.setrecursionlimit(5000)
    for job in sys.stdin:
        fields, files, worded = json.loads(job)
        source = Source(*(tuple(each) if isinstance(each, list) else each for each in fields))  # type: ignore[arg-type]
        described = cache(lambda: json.loads(sys.stdin.readline()))
        data = build(source, files, described, None, worded).dumps()
        sys.stdout.buffer.writelines([len(data).to_bytes(8), data])
        sys.stdout.flush()
        gc.collect(0)


if __name__ == "__main__":
    main()
