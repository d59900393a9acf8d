"""`tarloop verify` as a cold command, beside one plain run of a project's own test command.

The projects are prepared checkouts. Every figure is a median of new processes, with the sandbox,
the evidence and the project's own checkers on. The plain run has its builds and bytecode from the
commit before, and Go's cache of test results off.

"First" is of the newest commits, each with tarloop's caches empty. The peers beside it are
pytest-cov, diff-cover, and mutmut on the functions that the commit changed. "Affected" follows the
history from a record made at the oldest commit. "A break" is a seeded edit at the newest commit
that fails a test. On ten Djangos with three quick tests, one function is edited between checks.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import wide_projects
from checkouts import Checkout, read_checkouts
from corpus import CACHE, building
from narrowing_edits import seeded_edits
from table import Table
from verify_peers import coverage_and_mutants

RELEASE, REPOSITORY = "953316b", Path(__file__).resolve().parents[1]
_FIRSTS, _BREAKS, _MOST_EDITS, _ROUNDS = 3, 7, 14, 3
_PLAIN = "a plain run"


def first_checks(checkout: Checkout, scratch: Path, table: Table) -> float:
    """Print the rows of a first check, and return the seconds of a plain run."""
    plain, ours, peers = list[float](), list[float](), list[tuple[float, float]]()
    with checkout.at(checkout.commits[_FIRSTS]):
        checkout.time(checkout.command)
    for commit in reversed(checkout.commits[:_FIRSTS]):
        with checkout.at(commit):
            plain.append(checkout.time(checkout.command))
            _, found, seconds = checkout.verify(scratch / commit, "--base", f"{commit}^")
            assert found["outcome"] != "failed", found
            ours.append(seconds)
            if checkout.pack == "python" and (theirs := coverage_and_mutants(checkout, commit)):
                peers.append((seconds, theirs))
    usual = statistics.median(plain)
    table.row(f"{checkout.name}: first", statistics.median(ours), _PLAIN, usual, 1 / 1.3, "s")
    if peers:
        own, theirs = map(statistics.median, zip(*peers, strict=True))
        table.row(f"{checkout.name}: first", own, "pytest-cov, diff-cover, mutmut", theirs, 3, "s")
    return usual


def history(checkout: Checkout, home: Path) -> list[float]:
    """Return the seconds of `--affected` at each commit but the oldest."""
    times = []
    for commit in reversed(checkout.commits):
        with checkout.at(commit):
            times.append(checkout.verify(home, "--affected", "--base", f"{commit}^")[2])
    return times[1:]


def breaks(checkout: Checkout, home: Path) -> list[float]:
    """Return the seconds that it took to fail each of some seeded edits."""
    times: list[float] = []
    with checkout.at(checkout.commits[0]):
        present = (checkout.root / path for path in checkout.git("ls-files", "-z").split("\0"))
        files = {str(f.relative_to(checkout.root)): f.read_bytes() for f in present if f.is_file()}
        for edit in islice(seeded_edits(files, checkout.pack, checkout.name), _MOST_EDITS):
            (checkout.root / edit.path).write_bytes(edit.apply(files[edit.path]))
            _, found, seconds = checkout.verify(home)
            (checkout.root / edit.path).write_bytes(files[edit.path])
            times += [seconds] * bool(found["failing"])
            if len(times) == _BREAKS:
                break
    return times


def released_command() -> Path:
    """Return the `tarloop` of the last release, built from this repository's history."""
    with building(f"tarloop-{RELEASE}") as folder:
        if folder:
            (source := folder / "source").mkdir(parents=True)
            archive = subprocess.check_output(["git", "archive", RELEASE], cwd=REPOSITORY)
            subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
            subprocess.run(["uv", "venv", "-q", "-p", sys.executable, folder / "env"], check=True)
            install = [
                "uv",
                "pip",
                "install",
                "-q",
                "--compile-bytecode",
                "-p",
                str(folder / "env"),
            ]
            subprocess.run([*install, "-c", source / "constraints.txt", source], check=True)
    return CACHE / f"tarloop-{RELEASE}/env/bin/tarloop"


def second_check(command: Path, root: Path, home: Path) -> float:
    """Return the median seconds of a check after an edit, once there has been one."""
    own = {"TARLOOP_STATE_DIR": str(home / "state"), "TARLOOP_CACHE_DIR": str(home / "cache")}
    times = []
    for number in range(1 + _ROUNDS):
        body = f"    light{number} = grams <= 100\n    return 120 if light{number} else 250\n"
        code = wide_projects.CODE.partition("    return")[0] + body
        (root / wide_projects.SOURCE).write_text(code)
        started = time.perf_counter()
        done = subprocess.run(
            [command, "verify"], cwd=root, env=os.environ | own, stdout=subprocess.PIPE
        )
        times.append(time.perf_counter() - started)
        assert done.returncode == 0, done.stdout
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser()
    given = os.environ.get("BENCHMARK_CHECKOUTS")
    parser.add_argument("folder", type=Path, nargs="?", default=given, help="see checkouts.py")
    parser.add_argument("names", nargs="*", help="try only these, and no Django")
    options, table = parser.parse_args(), Table()
    os.environ["GOFLAGS"] = "-count=1"
    for checkout in read_checkouts(options.folder, options.names) if options.folder else ():
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            usual, home = first_checks(checkout, Path(folder), table), Path(folder, "history")
            for case, measure in (("affected", history), ("a break", breaks)):
                if times := measure(checkout, home):
                    case = f"{checkout.name}: {case} ({len(times)})"
                    table.row(case, statistics.median(times), _PLAIN, usual, 10, "s")
    if not options.names:
        with wide_projects.project("large") as root, tempfile.TemporaryDirectory() as folder:
            ours = second_check(Path(sys.executable).with_name("tarloop"), root, Path(folder, "a"))
            theirs = second_check(released_command(), root, Path(folder, "b"))
        table.row("Ten Djangos: second", ours, "tarloop 0.1.0", theirs, 5, "s")


if __name__ == "__main__":
    main()
