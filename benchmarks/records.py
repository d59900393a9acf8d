"""The record of what tests depend on, beside pytest-testmon's, on prepared Python checkouts.

Every run is a new process: `tarloop call tr` with `only: affected`, and the project's own command
with `--testmon` and without pytest-cov. Each works on its own copy, and has its bytecode already.

Both make their record at the oldest commit, and then follow the history one commit at a time. At
the newest, seeded edits are made, each from the same record. An edit is a break if the whole suite
fails on it, which is asked only when one of the two passes. The exit code is 1 if we miss a break.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from checkouts import Checkout, read_checkouts
from corpus import CACHE, building, git
from narrowing_edits import seeded_edits
from table import Table

TESTMON = "pytest-testmon==2.4.*"
_NO_TESTS = 5
_LONGEST_SUITE_S = 3600


class Run(NamedTuple):
    fails: bool
    seconds: float


class LeftOut(Exception):
    """Says why a project cannot be measured."""


class Copy:
    """A copy of a checkout, whose environment imports the copy's sources."""

    name = "its own command"

    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        self.root, self.record = scratch / checkout.root.name, scratch / "record"
        self.scratch, self.limit = scratch, float(_LONGEST_SUITE_S)
        shutil.copytree(checkout.root, self.root, symlinks=True)
        old, new = os.fsencode(checkout.root), os.fsencode(self.root)
        self.command = checkout.command.replace(str(checkout.root), str(self.root))
        installed = ("*.pth", "__editable__*.py", "*.egg-link", "*/direct_url.json")
        for pattern in ("bin/*", *(f"lib/*/site-packages/{name}" for name in installed)):
            for file in (self.root / ".venv").glob(pattern):
                data = b"" if file.is_symlink() or not file.is_file() else file.read_bytes()
                if old in data and b"\0" not in data:
                    file.write_bytes(data.replace(old, new))

    def shell(self, command: str, **variables: str) -> tuple[int | None, str, float]:
        """A command's exit code, which is None past the limit, its output and its seconds."""
        started = time.monotonic()
        with subprocess.Popen(
            command,
            shell=True,
            cwd=self.root,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                output = process.communicate(timeout=self.limit)[0]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return None, "", self.limit
        return process.returncode, output, time.monotonic() - started

    def run(self) -> Run:
        """The project's own command."""
        code, _, seconds = self.shell(self.command)
        return Run(code != 0, seconds)


class Ours(Copy):
    name = "tarloop"

    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        super().__init__(checkout, scratch)
        self.record = scratch / "cache/tr"

    def run(self) -> Run:
        program = str(Path(sys.executable).with_name("tarloop"))
        arguments = json.dumps({"only": "affected", "timeout_s": self.limit})
        code, output, seconds = self.shell(
            shlex.join([program, "call", "tr", arguments]),
            TARLOOP_STATE_DIR=str(self.scratch / "state"),
            TARLOOP_CACHE_DIR=str(self.scratch / "cache"),
        )
        return Run(code is None or output.startswith("fail") or "Timed out" in output, seconds)


class Testmon(Copy):
    name = "testmon"

    def __init__(self, checkout: Checkout, scratch: Path) -> None:
        super().__init__(checkout, scratch)
        [packages] = self.root.glob(".venv/lib/*/site-packages")
        with building(name := f"testmon-{packages.parent.name}") as folder:
            if folder:
                install = ["uv", "pip", "install", "-q", "--no-deps", "--compile-bytecode"]
                places = ["-p", f"{self.root}/.venv/bin/python", "--target", str(folder)]
                subprocess.run([*install, *places, TESTMON, "coverage"], check=True)
        self._packages = CACHE / name
        self._options = " --testmon-forceselect" + " --no-cov" * (packages / "pytest_cov").exists()

    def run(self) -> Run:
        self.record.mkdir(exist_ok=True)
        code, _, seconds = self.shell(
            f"{self.command} --testmon{self._options}",
            PYTHONPATH=str(self._packages),
            TESTMON_DATAFILE=str(self.record / "data"),
        )
        return Run(code not in (0, _NO_TESTS), seconds)


def passing(copy: Copy, commit: str) -> float:
    """The seconds of a run at a commit. Raises LeftOut if it does not pass."""
    git(copy.root, "checkout", "-qf", commit)
    run = copy.run()
    if run.fails or not (type(copy) is Copy or any(copy.record.glob("*"))):
        raise LeftOut(f"{copy.name} fails or keeps no record at {commit[:8]}")
    return run.seconds


def fails_with(copy: Copy, path: str, content: bytes) -> bool:
    """Whether a run fails with other content in a file. The file and the record are put back."""
    file, kept = copy.root / path, copy.scratch / "kept"
    copy.record.mkdir(exist_ok=True)
    shutil.copytree(copy.record, kept)
    original = file.read_bytes()
    try:
        _write(file, content)
        return copy.run().fails
    finally:
        _write(file, original)
        shutil.rmtree(copy.record)
        kept.rename(copy.record)


def _write(file: Path, content: bytes) -> None:
    """Python takes a source of the same size and second for unchanged, so its bytecode goes."""
    file.write_bytes(content)
    for compiled in (file.parent / "__pycache__").glob(f"{file.stem}.*"):
        compiled.unlink()


def measure(checkout: Checkout, scratch: Path, table: Table, edits: int) -> Counter[str]:
    """Print a project's rows, and return what came of its edits."""
    plain = Copy(checkout, scratch / "plain")
    pair = ours, peer = Ours(checkout, scratch / "ours"), Testmon(checkout, scratch / "peer")
    oldest, *later = reversed(checkout.commits)
    for copy in (plain, *pair):  # For the bytecode.
        passing(copy, oldest)
        shutil.rmtree(copy.record, ignore_errors=True)
    whole = passing(plain, oldest)
    first, theirs = (passing(copy, oldest) for copy in pair)
    table.row(f"{checkout.name}: making the record", first, "testmon", theirs, 2.5, "s")
    table.row(f"{checkout.name}: the same", first, "a plain run", whole, unit="s")
    if times := [[passing(copy, commit) for copy in pair] for commit in later]:
        for word, summarise in (("median", statistics.median), ("mean", statistics.mean)):
            own, other = map(summarise, zip(*times, strict=True))
            case = f"{checkout.name}: {word} of {len(times)} commits"
            table.row(case, own, "testmon", other, 1, "s")
    git(plain.root, "checkout", "-qf", checkout.commits[0])
    plain.limit = ours.limit = peer.limit = 3 * max(first, theirs) + 10
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=plain.root, text=True)
    present = (plain.root / path for path in listed.split("\0"))
    files = {str(f.relative_to(plain.root)): f.read_bytes() for f in present if f.is_file()}
    found = Counter[str]()
    for edit in islice(seeded_edits(files, checkout.pack, checkout.name), edits):
        change = edit.path, edit.apply(files[edit.path])
        by_us, by_peer = (fails_with(copy, *change) for copy in pair)
        if (by_us and by_peer) or fails_with(plain, *change):
            found.update(breaks=1, ours=not by_us, theirs=not by_peer, gain=by_us and not by_peer)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the record with pytest-testmon's.")
    given = os.environ.get("BENCHMARK_CHECKOUTS")
    parser.add_argument("folder", type=Path, nargs="?", default=given, help="see checkouts.py")
    parser.add_argument("names", nargs="*", help="try only these")
    parser.add_argument("--edits", type=int, default=30, help="for each project")
    options = parser.parse_intermixed_args()
    if not options.folder:
        print("Not run: set `BENCHMARK_CHECKOUTS` to a folder of prepared checkouts.")
        return
    table, found = Table(), Counter[str]()
    for checkout in read_checkouts(options.folder, options.names):
        if checkout.pack == "python":
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
                try:
                    found += measure(checkout, Path(scratch), table, options.edits)
                except LeftOut as reason:
                    print(f"| {checkout.name}: left out, as {reason} | | | | | |", flush=True)
    print(
        f"\nOf {found['breaks']} breaks, tarloop missed {found['ours']} and testmon"
        f" {found['theirs']}. tarloop caught {found['gain']} of those that testmon missed."
    )
    sys.exit(found["ours"] > 0)


if __name__ == "__main__":
    main()
