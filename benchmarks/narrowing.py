"""Whether the affected tests ever pass where the whole suite fails.

    python benchmarks/narrowing.py FOLDER [NAME ...] [--edits 100] [--seconds S] [--results FILE]
    python benchmarks/narrowing.py FOLDER [NAME ...] --history

FOLDER holds prepared checkouts, as checkouts.py describes them. `tr` finds the tests by itself.
No checkout is changed: each edit is put on the tests' private layer.

Each project's tests are recorded once. For each edit, the affected tests run until one fails. Only
if none does, the whole suite runs, and if that fails the edit is a miss. An edit that affects every
test cannot be missed, so nothing runs for it and it does not count as breaking. One in `--confirm`
of the narrow runs that fail is held against the whole suite too.

A project ends after `--edits` narrowed edits, ten times as many in all, or `--seconds`. With
--results, each edit is a line in that file, and those already there are not tried again. The exit
code is 1 after a miss.

--history instead goes through the commits, oldest first, and says how much of the suite each ran.
"""

import argparse
import asyncio
import difflib
import json
import math
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from checkouts import Checkout, read_checkouts
from narrowing_edits import Edit, seeded_edits

from tar_toolkit.languages import installed
from tar_toolkit.runners import Affected, Dependencies, RunRequest, TestReport, Watch, file_of
from tar_toolkit.snapshots import Snapshot, Snapshots, is_copied, mode_of
from tar_toolkit.views import open_view
from tarloop import Result, Toolbox

Finding = Literal[
    "not narrowed", "caught", "harmless", "MISSED", "false alarm", "only a check fails", "unclear"
]
"""`only a check fails`: the tests pass, and a step such as a linter in the test script fails."""
_LONGEST_SUITE_S = 3600
_TRIES_PER_EDIT = 10
_BREAKING = ("caught", "MISSED")
_MANIFESTS = {name for pack in installed() for name in pack.manifests}


@dataclass(frozen=True)
class Trial:
    """What came of one edit."""

    project: str
    seed: int
    number: int
    kind: str
    finding: Finding
    share: float
    """Of the suite's tests that were chosen."""
    everything: str | None
    seconds: float
    diff: str
    detail: str


class Project:
    """A checkout whose tests have been recorded."""

    def __init__(self, box: Toolbox, whole: TestReport, seconds: float) -> None:
        self._box, self._tests = box, list(whole.outcomes)
        self._limit = 3 * seconds + 10
        self._snapshots = box.context.service(Snapshots)
        self._snapshot = self._snapshots.take()
        stored = ((path, name) for path, name in self._snapshot.files.items() if is_copied(name))
        self.files = {path: self._snapshots.read(name) for path, name in stored}

    async def attempt(self, name: str, seed: int, number: int, edit: Edit, confirm: bool) -> Trial:
        started, before = time.monotonic(), self.files[edit.path]
        files = {edit.path: edit.apply(before)}
        affected = await self._box.context.service(Dependencies).affected(self._with(files))
        finding, detail = await self._judge(files, affected, confirm)
        old, new = (t.decode(errors="replace").splitlines() for t in (before, files[edit.path]))
        diff = "\n".join(difflib.unified_diff(old, new, edit.path, edit.path, lineterm=""))
        share, seconds = 1 - affected.left_out / len(self._tests), time.monotonic() - started
        everything = affected.everything
        return Trial(
            name, seed, number, edit.kind, finding, share, everything, seconds, diff, detail
        )

    def _with(self, files: dict[str, bytes]) -> Snapshot:
        keep, old = self._snapshots.keep, self._snapshot
        return old.with_files({p: keep(mode_of(old.files[p]), data) for p, data in files.items()})

    async def _judge(
        self, files: dict[str, bytes], affected: Affected, confirm: bool
    ) -> tuple[Finding, str]:
        if affected.everything:
            return "not narrowed", ""
        is_caught = bool(affected.select) and _is_broken(await self._run(files, affected.select))
        if is_caught and not confirm:
            return "caught", ""
        whole = await self._run(files, [])
        if _only_checks_fail(whole):
            whole = await self._run(files, sorted(set(map(file_of, self._tests))))
            if whole.status == "pass" and not is_caught:
                return "only a check fails", ""
        if whole.status == "pass":
            return "false alarm" if is_caught else "harmless", ""
        if not _is_broken(whole):
            return "unclear", whole.text
        return "caught" if is_caught else "MISSED", whole.text

    async def _run(self, files: dict[str, bytes], select: list[str]) -> Result:
        with RunRequest(files=files, fail_fast=True, is_aside=True).applied():
            return await self._box.call("tr", {"select": select, "timeout_s": self._limit})


def _is_broken(result: Result) -> bool:
    """A run that never ends is broken too, and so is one whose failures are laid to the sandbox."""
    report = TestReport.from_data(result.data)
    has_failed = report and (report.failures or any(p.timed_out for p in report.projects))
    return result.status == "fail" or bool(has_failed)


def _only_checks_fail(result: Result) -> bool:
    report = TestReport.from_data(result.data)
    failing = [Path(failure.id).name for failure in report.failures] if report else []
    return bool(failing) and _MANIFESTS.issuperset(failing)


async def try_edits(
    box: Toolbox, checkout: Checkout, options: argparse.Namespace, trials: list[Trial]
) -> None:
    """Add to `trials` those of a project that it lacks."""
    name, seed, started = checkout.name, options.seed, time.monotonic()
    done = {trial.number for trial in trials if trial.project == name}
    narrowed = sum(trial.project == name and not trial.everything for trial in trials)
    if narrowed >= options.edits:
        return
    with RunRequest(watch=Watch()).applied():
        result = await box.call("tr", {"timeout_s": _LONGEST_SUITE_S})
    if result.status != "pass" or not (whole := TestReport.from_data(result.data)):
        print(f"{name} is left out, since its tests do not pass:\n{result.text}", flush=True)
        return
    project = Project(box, whole, time.monotonic() - started)
    edits = seeded_edits(project.files, checkout.pack, f"{seed} {name}")
    for number, edit in enumerate(islice(edits, _TRIES_PER_EDIT * options.edits)):
        if narrowed >= options.edits or time.monotonic() - started > options.seconds:
            break
        if number not in done:
            confirm = options.confirm > 0 and (narrowed + 1) % options.confirm == 0
            trials.append(trial := await project.attempt(name, seed, number, edit, confirm))
            narrowed += not trial.everything
            if options.results:
                with options.results.open("a") as file:
                    print(json.dumps(asdict(trial)), file=file)


async def follow_history(box: Toolbox, checkout: Checkout) -> None:
    """Run the affected tests on each commit, with the record that the earlier ones left."""
    ctx, shares = box.context, []
    for number, commit in enumerate(reversed(checkout.commits)):
        snapshot = ctx.service(Snapshots).of_revision(commit)
        started = time.monotonic()
        affected = await ctx.service(Dependencies).affected(snapshot)
        choosing = time.monotonic() - started
        async with open_view(ctx, snapshot) as view:
            result = await view.call("tr", {"only": "affected"})
        ran = [test["id"] for test in result.data.get("tests", ())]
        theirs = sum(affected.seconds.get(test, 0) for test in ran)
        share = 1 if affected.everything else theirs / (sum(affected.seconds.values()) or 1)
        shares += [share] * bool(number)
        print(
            f"  {commit[:8]}: {result.status}, {len(ran):,} ran, {affected.left_out:,} left out,"
            f" {share:.1%} of the tests' time, chosen in {choosing:.2f} s."
            f" {affected.everything or ''}",
            flush=True,
        )
    if shares:
        print(f"{checkout.name}: {statistics.median(shares):.1%} at the median", flush=True)


def summary(title: str, trials: list[Trial]) -> Iterator[str]:
    if not trials:
        return
    breaking = [trial for trial in trials if trial.finding in _BREAKING]
    findings = ", ".join(f"{n} {name}" for name, n in Counter(t.finding for t in trials).items())
    yield (
        f"{title}: {len(trials)} edits, of which {len(breaking)} were narrowed and"
        f" break the suite ({findings})."
        f" {statistics.median(trial.share for trial in trials):.0%} of the tests chosen at the"
        f" median; {statistics.mean(trial.seconds for trial in trials):.1f} s an edit"
    )


def report(trials: list[Trial]) -> None:
    for trial in trials:
        if trial.finding in ("MISSED", "false alarm", "unclear"):
            print(f"{trial.finding}: {trial.project}, edit {trial.number} ({trial.kind})")
            print(f"{trial.diff}\n{trial.detail}\n")
    for field in ("project", "kind"):
        for value in sorted({getattr(trial, field) for trial in trials}):
            print(*summary(value, [trial for trial in trials if getattr(trial, field) == value]))
    print(*summary("All", trials))


async def measure(options: argparse.Namespace) -> list[Trial]:
    trials = []
    if options.results and options.results.exists():
        stored = (Trial(**json.loads(line)) for line in options.results.read_text().splitlines())
        trials = [trial for trial in stored if trial.seed == options.seed]
    for checkout in read_checkouts(options.folder, options.names):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            state, cache = Path(home, "state"), Path(home, "cache")
            async with Toolbox(
                checkout.root, tools=["tr"], state_dir=state, cache_dir=cache
            ) as box:
                if options.history:
                    await follow_history(box, checkout)
                else:
                    await try_edits(box, checkout, options, trials)
    return trials


def main() -> None:
    parser = argparse.ArgumentParser(description="Hold the affected tests against the whole suite.")
    parser.add_argument("folder", type=Path, help="the checkouts, each with its NAME.json")
    parser.add_argument("names", nargs="*", help="try only these")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--edits", type=int, default=100, help="narrowed ones, for each project")
    parser.add_argument("--seconds", type=float, default=math.inf, help="for each project")
    parser.add_argument("--confirm", type=int, default=20, help="check one in so many failures")
    parser.add_argument("--results", type=Path, help="a file of JSON lines, to resume from")
    parser.add_argument("--history", action="store_true", help="go through the commits instead")
    trials = asyncio.run(measure(parser.parse_intermixed_args()))
    report(trials)
    sys.exit(any(trial.finding == "MISSED" for trial in trials))


if __name__ == "__main__":
    main()
