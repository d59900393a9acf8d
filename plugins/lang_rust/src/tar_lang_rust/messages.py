"""Reads what Cargo prints with `--message-format=json`."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tar_toolkit.files import small_text

JSON = "--message-format=json"


class Problem(NamedTuple):
    """An error or a warning of the compiler or of Clippy, in one of the project's files."""

    path: str
    """From the folder in which Cargo ran."""
    line: int
    column: int
    is_error: bool
    code: str
    message: str


def _messages(output: str, reason: str) -> Iterator[dict[str, Any]]:
    for line in output.split("\n"):
        if line.startswith(f'{{"reason":"{reason}"'):
            with suppress(ValueError):
                yield json.loads(line)


def without_json(output: str) -> str:
    """What Cargo and the programs that it ran printed for people."""
    return "\n".join(line for line in output.split("\n") if not line.startswith('{"reason"'))


def problems(output: str) -> list[Problem]:
    """The distinct problems that have a place in the project, and not only in a dependency."""
    found = []
    for entry in _messages(output, "compiler-message"):
        said = entry["message"]
        span = next((span for span in said["spans"] if span["is_primary"]), None)
        label = span and span["label"]
        while span and _is_foreign(span) and span["expansion"]:  # To where the macro was used.
            span = span["expansion"]["span"]
        if span and not _is_foreign(span) and said["level"] in ("error", "warning"):
            place = os.path.normpath(span["file_name"]), span["line_start"], span["column_start"]
            code = said["code"]["code"] if said["code"] else ""
            message = f"{said['message']}: {label}" if label else said["message"]
            found.append(Problem(*place, said["level"] == "error", code, message))
    return list(dict.fromkeys(found))


def _is_foreign(span: dict[str, Any]) -> bool:
    """Cargo names the files of the workspace's own crates relatively."""
    return bool(span["file_name"].startswith(("/", "<")))


def has_built(output: str) -> bool:
    """Whether Cargo's build came to its end without an error."""
    return any(entry["success"] for entry in _messages(output, "build-finished"))


def program_sources(output: str) -> dict[str, str]:
    """By the file name of each program that was built, the absolute path of its first source."""
    artifacts = _messages(output, "compiler-artifact")
    return {
        os.path.basename(one["executable"]): one["target"]["src_path"]
        for one in artifacts
        if one["executable"]
    }


def compiled_files(output: str) -> set[str]:
    """The sources of each of the project's targets that compiled, as rustc recorded them."""
    found = set()
    for artifact in _messages(output, "compiler-artifact"):
        if "path+file:" not in artifact["package_id"]:
            continue
        for built in map(Path, artifact["filenames"]):
            is_script = "custom-build" in artifact["target"]["kind"]
            name = f"{built.stem.removeprefix('lib')}.d"
            for record in built.parent.glob("*.d") if is_script else [built.with_name(name)]:
                names = re.findall(r"^([^#\n].*):$", small_text(record), re.M)
                found |= {os.path.normpath(name.replace("\\ ", " ")) for name in names}
    return found
