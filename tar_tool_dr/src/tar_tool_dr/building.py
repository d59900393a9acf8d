"""From a source's files to its index. Run as a module, it builds them for another process."""

import gc
import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import Any

from tar_toolkit.docs import DocEntry, DocSource, DocsReader, SourceReader

from .index import Analysed, Index


@dataclass
class Memory:
    """What lets a source that changes be indexed again by reading only what changed."""

    parsed: dict[str, Any] = field(default_factory=dict)
    analysed: dict[tuple[DocEntry, str], Analysed] = field(default_factory=dict)


def build(
    docs: DocsReader,
    source: DocSource,
    files: Mapping[str, str],
    described: Callable[[], Any] = dict,
    memory: Memory | None = None,
    worded: bool = True,
) -> Index:
    reader = SourceReader(source.root, files, memory.parsed if memory else None)
    try:
        entries = docs.extract(source, reader, described)
    except RecursionError:
        raise ValueError("a name in it leads through hundreds of aliases or imports.") from None
    gap = described().get("gap", "")
    analysed = memory.analysed if memory else None
    return Index.build(entries, files, reader.uses, reader.unread, gap, analysed, worded)


def main() -> None:
    """Reads each job and then, when it is needed, what `describe` found. Writes its index.

    A job names its reader's class, so that this process need not look for the installed packs.
    """
    gc.disable()
    sys.setrecursionlimit(5000)
    for job in sys.stdin:
        reference, fields, files, worded = json.loads(job)
        source = DocSource(*(tuple(each) if isinstance(each, list) else each for each in fields))  # type: ignore[arg-type]
        described = cache(lambda: json.loads(sys.stdin.readline()))
        data = build(resolve_name(reference)(), source, files, described, None, worded).dumps()
        sys.stdout.buffer.writelines([len(data).to_bytes(8), data])
        sys.stdout.flush()
        gc.collect(0)


if __name__ == "__main__":
    main()
