"""Shortens long output, and keeps the whole where later commands can read it."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

from tar_toolkit.files import replace_file
from tar_toolkit.sandbox import Sandbox
from tarloop import printable

VARIABLE = "SH_OUTPUT"
SHOWN_CHARS = 8_000
KEPT_OUTPUTS = 20
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def folder_for(sandbox: Sandbox) -> Path:
    """The workspace's kept outputs. They lie beside its cache, and are evicted with that."""
    folder = sandbox.cache.with_suffix(".sh")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def plain(output: str) -> str:
    """The output without colours, and with what else a terminal would act on spelt out."""
    return printable(_COLOUR.sub("", output)).rstrip("\n")


def shorten(output: str, folder: Path, max_result_chars: int) -> str:
    """The output if it is short. Otherwise its start and end, and how to read the rest."""
    room = min(SHOWN_CHARS, max_result_chars * 3 // 4)
    if len(output) <= room:
        return output
    head, tail = output[: room // 2], output[-(room // 2) :]
    head, tail = head.rpartition("\n")[0] or head, tail.partition("\n")[2] or tail
    first = output.count("\n", 0, len(head) + 1) + 1
    last = output.count("\n", 0, len(output) - len(tail) - 1) + 1
    lines = f"Lines {first}-{last} are" if first < last else f"Line {first} is"
    try:
        how = f"Read on with: sed -n {first},{min(last, first + 99)}p {_store(output, folder)}"
    except OSError as error:
        how = f"The rest could not be kept: {error.strerror}."
    return f"{head}\n[{lines} cut. {how}]\n{tail}"


def _store(output: str, folder: Path) -> str:
    """Named by its content, so that the same command gives the same result."""
    data = f"{output}\n".encode()
    name = hashlib.sha256(data).hexdigest()[:8]
    replace_file(folder / name, data)
    with suppress(OSError):  # Another process may be doing the same.
        for old in sorted(folder.iterdir(), key=lambda path: -path.stat().st_mtime)[KEPT_OUTPUTS:]:
            old.unlink()
    return f"${VARIABLE}/{name}"
