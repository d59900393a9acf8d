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
_COMPILED = "tarloop-compiled-files"


class Problem(NamedTuple):
    """An error or a warning of the compiler or of Clippy, in one of the project's files."""

    path: str
    """From the folder in which Cargo ran."""
    line: int
    column: int
    is_error: bool
    code: str
    message: str

    @property
    def is_lint(self) -> bool:
        """Whether the code would compile if this were allowed."""
        return bool(self.code) and not re.fullmatch(r"E\d+", self.code)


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


_BUILT_IN = ("", "deps/", "build/*/*/out/", "../build/*/*/out/")
"""Where an output really is, from the folder of Cargo's link to it. From Rust 1.100, in `build`."""


class Artifact(NamedTuple):
    """Something that Cargo built from sources in a folder, and not from a registry's."""

    manifest: str
    """The absolute path of its package's Cargo.toml."""
    root: str
    """The absolute path of its first source."""
    kinds: list[str]
    is_test: bool
    program: str | None
    """The path of its executable, if it is one."""
    file: Path
    """One of its outputs."""

    def inputs(self) -> set[str]:
        """Each file that rustc read for it: absolute, or from the folder in which Cargo ran."""
        names = (re.findall(r"^([^#\n].*):$", small_text(one), re.M) for one in self._records())
        return {os.path.normpath(name.replace("\\ ", " ")) for some in names for name in some}

    def _records(self) -> list[Path]:
        """rustc's dep-info lies beside its output, to which Cargo may have made a link."""
        folder, stem = self.file.parent, self.file.stem
        if "custom-build" in self.kinds:
            return list(folder.glob("*.d"))
        if not self.program:
            stem = stem.removeprefix("lib")
        if re.search(r"-[0-9a-f]{16}$", stem):
            return [folder / f"{stem}.d"]
        pattern = f"{stem.replace('-', '?')}*.d"
        records = (one for place in _BUILT_IN for one in folder.glob(place + pattern))
        return [one for one in records if self._is_described_by(one)]

    def _is_described_by(self, record: Path) -> bool:
        name = record.stem if self.program else f"lib{record.stem}{self.file.suffix}"
        output = record.with_name(name)
        return output != self.file and _time_and_size(output) == _time_and_size(self.file)


def _time_and_size(path: Path) -> tuple[int, int] | None:
    """They are the same for a link and, where Cargo cannot link, for its copy."""
    with suppress(OSError):
        return (status := path.stat()).st_mtime_ns, status.st_size
    return None


def artifacts(output: str) -> list[Artifact]:
    """What Cargo built, or found fresh, of the packages that it takes from folders."""
    return [
        Artifact(
            one["manifest_path"],
            one["target"]["src_path"],
            one["target"]["kind"],
            one["profile"]["test"],
            one["executable"],
            Path(one["executable"] or one["filenames"][0]),
        )
        for one in _messages(output, "compiler-artifact")
        if "path+file:" in one["package_id"] and one["filenames"]
    ]


def program_sources(output: str) -> dict[str, str]:
    """By the file name of each program that was built, the absolute path of its first source."""
    return {os.path.basename(one.program): one.root for one in artifacts(output) if one.program}


def with_compiled_files(output: str) -> str:
    """The output and a message for `compiled_files`, made before another build can change them."""
    files = sorted({path for artifact in artifacts(output) for path in artifact.inputs()})
    message = json.dumps({"reason": _COMPILED, "files": files}, separators=(",", ":"))
    return f"{output}\n{message}\n" if files else output


def compiled_files(output: str) -> set[str]:
    """The sources of each of the project's targets that compiled, as rustc recorded them."""
    return {path for message in _messages(output, _COMPILED) for path in message["files"]}
