"""The files of a git revision or of the index, as git stores them."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tarloop import CannotCheck, ToolError

from ..git import git
from ..workspace import Stamp

SUBMODULE = 0o160000
_BATCH_BYTES = 64 << 20
_INDEXED = r"(?m)^\d+ (\w+) 0\t([^\0]+)\0 +ctime: (\d+):(\d+)\n.*\n.*\n.*\n +size: (\d+)\t"


class Blob(NamedTuple):
    mode: int
    name: str
    size: int


def in_revision(root: Path, revision: str) -> dict[str, Blob]:
    """The revision's files. Raises a `ToolError` that says what to fetch, if it is not there."""
    try:
        name = git(root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{object}}")
    except ToolError, ValueError:  # A NUL cannot be passed to git.
        raise ToolError(_why_missing(root, revision)) from None
    try:
        return _in_tree(root, name.decode().strip())
    except (ToolError, CannotCheck) as error:
        raise ToolError(
            f"Cannot read the files of {revision[:200]!r}. If this is a partial clone, run "
            f"`git fetch --refetch --no-filter origin`. {error}"
        ) from None


def _why_missing(root: Path, revision: str) -> str:
    """Raises `ToolError` outside a repository."""
    is_shallow = git(root, "rev-parse", "--is-shallow-repository").strip() == b"true"
    if not revision.strip():
        cause = (
            "The revision is empty, as when `git merge-base` finds no common commit or a variable "
            "is not set. To compare with HEAD, leave the base out."
        )
    elif re.fullmatch("0{7,}", revision):
        cause = (
            "The revision is all zeros, which CI gives for a branch's first push. Name the commit "
            "that the branch started from: `git merge-base origin/main HEAD` prints it."
        )
    else:
        cause = f"git knows no revision {revision[:200]!r} in {root}."
    history = "This clone is shallow: run `git fetch --unshallow origin`. " if is_shallow else ""
    return (
        f"{cause} {history}To fetch a branch such as main, run "
        "`git fetch origin +main:refs/remotes/origin/main`."
    )


@lru_cache(maxsize=2)
def _in_tree(root: Path, tree: str) -> dict[str, Blob]:
    rows = _rows(git(root, "ls-tree", "-r", "-z", tree))
    return _sized(root, {path: (mode, name) for path, (mode, _, name) in rows})


def in_index(root: Path) -> dict[str, Blob]:
    # `git commit -a` and `git commit PATH` give their hooks an index of their own.
    index = os.environ.get("GIT_INDEX_FILE", "")
    rows = _rows(git(root, "ls-files", "-s", "-z", index=index if os.path.isabs(index) else ""))
    if unmerged := [path for path, (_, _, stage) in rows if stage != "0"]:
        raise ToolError(f"{unmerged[0]} has a merge conflict. Resolve it and stage the file.")
    return _sized(root, {path: (mode, name) for path, (mode, name, _) in rows})


def unchanged_in_index(root: Path, stamps: Mapping[str, Stamp]) -> dict[str, Blob]:
    """The blobs of the files that git last looked at when they had these stamps.

    A filter or line endings may still make a blob differ from its file, and then its size does.
    """
    try:
        listed = os.fsdecode(git(root, "ls-files", "-s", "-z", "--debug"))
    except ToolError:
        return {}
    return {
        path: Blob(stamp.mode, name, stamp.size)
        for name, path, seconds, rest, size in re.findall(_INDEXED, listed)
        if (stamp := stamps.get(path)) and not stamp.check
        if (int(seconds) * 10**9 + int(rest), int(size)) == (stamp.ctime_ns, stamp.size)
    }


def read_unconverted(root: Path, blobs: dict[str, Blob]) -> Iterator[dict[str, bytes]]:
    """As `read_blobs`, without those that git holds at another size."""
    stored = _sized(root, {path: (f"{blob.mode:o}", blob.name) for path, blob in blobs.items()})
    return read_blobs(root, {path: blob for path, blob in blobs.items() if stored[path] == blob})


def _rows(output: bytes) -> list[tuple[str, list[str]]]:
    rows = (row.partition("\t") for row in os.fsdecode(output).split("\0") if row)
    return [(path, fields.split()) for fields, _, path in rows]


def _sized(root: Path, found: dict[str, tuple[str, str]]) -> dict[str, Blob]:
    names = "".join(f"{name}\n" for _, name in found.values()).encode()
    sizes = git(root, "cat-file", "--batch-check=%(objectsize)", stdin=names).splitlines()
    blobs = {}
    for (path, (mode, name)), size in zip(found.items(), sizes, strict=True):
        if {"", ".", "..", ".git"} & set(path.lower().split("/")):
            raise ToolError(f"git lists the path {path!r}, which cannot be checked out.")
        if not size.isdigit() and int(mode, 8) != SUBMODULE:
            raise CannotCheck(f"This clone lacks the content of {path}.")
        blobs[path] = Blob(int(mode, 8), name, int(size) if size.isdigit() else 0)
    return blobs


def read_blobs(root: Path, blobs: dict[str, Blob]) -> Iterator[dict[str, bytes]]:
    """The bytes of each path, in batches of bounded size."""
    batches: list[list[str]] = [[]]
    total = 0
    for path, blob in blobs.items():
        if (total := total + blob.size) > _BATCH_BYTES:
            batches.append([])
            total = blob.size
        batches[-1].append(path)
    for batch in batches:
        names = "".join(f"{blobs[path].name}\n" for path in batch).encode()
        output, end, found = git(root, "cat-file", "--batch", stdin=names), -1, {}
        for path in batch:
            start = output.index(b"\n", end + 1) + 1
            end = start + blobs[path].size
            found[path] = output[start:end]
        yield found
