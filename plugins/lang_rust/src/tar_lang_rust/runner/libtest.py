"""Reads what `cargo test` prints, with its two streams merged. Stable Rust has no other report."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["passed", "failed", "skipped", "unfinished"]

_HEADING = re.compile(
    r"^ +(?:Running (?:unittests )?.* \((?P<program>/.*)\)|Doc-tests (?P<crate>\S+))$", re.M
)
_START = re.compile(r"^running (\d+) tests?$", re.M)
_SUMMARY = re.compile(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored", re.M)
_DURATION = re.compile(r"^test result: .*; finished in (\d+\.\d+)s$", re.M)
# What a test's own subprocess prints is not captured, and can stand before or within a line.
_RESULT = re.compile(
    r"test (\S[^\n]*?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ignored.*)?"
)
_FAILURES = re.compile(r"\nfailures:\n((?:    .*\n)+)\n*$")
_DETAILS = re.compile(r"^---- (.*) stdout ----\n", re.M)


@dataclass(frozen=True)
class Case:
    """One test, by the name that its program gives it."""

    name: str
    verdict: Verdict
    said: str = ""
    """What it printed if it failed, or the reason if it was ignored."""


@dataclass
class Program:
    """The run of one test program, or of one crate's documentation tests."""

    path: str | None
    """Of the program. None for documentation tests."""
    output: str
    crate: str | None = None
    """The library's name, for documentation tests."""
    cases: list[Case] = field(default_factory=list)
    has_harness: bool = False
    """Whether it printed libtest's report. One with `harness = false` has only an exit code."""
    is_complete: bool = True
    """Whether its summary came, and agrees with the cases."""

    @property
    def failed(self) -> bool:
        """Whether Cargo says that it failed."""
        return bool(re.search(r"^error: (doc)?test failed", self.output, re.M))

    @property
    def seconds(self) -> float:
        """How long its tests took together, as far as it says."""
        return sum(map(float, _DURATION.findall(self.output)))


def programs(output: str) -> Iterator[Program]:
    """Each program that Cargo started, in order."""
    headings = list(_HEADING.finditer(output))
    ends = [*(heading.start() for heading in headings[1:]), len(output)]
    for heading, end in zip(headings, ends, strict=False):
        program = Program(heading["program"], output[heading.end() : end], heading["crate"])
        position = 0
        while start := _START.search(program.output, position):  # Doc tests can have two rounds.
            position = _read_round(program, start)
        yield program


def _read_round(program: Program, start: re.Match[str]) -> int:
    """Add the cases between `running N tests` and the summary, and return where that ends."""
    program.has_harness = True
    # A failing test's output can hold any text, such as the summary of a Cargo that it ran.
    summaries = _SUMMARY.finditer(program.output, start.end())
    summary = next((s for s in summaries if sum(map(int, s.groups())) == int(start[1])), None)
    text = program.output[start.end() : summary.start() if summary else None]
    lines, _, details = text.partition("\nfailures:\n")
    listed = _FAILURES.search(text)
    failing = {line.strip() for line in listed[1].splitlines()} if listed else set()
    parts = _DETAILS.split(details.rpartition("\nfailures:\n")[0])
    printed = dict(zip(parts[1::2], parts[2::2], strict=True))
    cases = []
    for found in _RESULT.finditer(lines):
        name, rest = found[1], lines[found.end() : found.end() + 6]
        if found[2]:
            cases.append(Case(name, "skipped", found[2].removeprefix("ignored").lstrip(", ")))
        elif name in failing or rest == "FAILED":
            cases.append(Case(name, "failed", printed.get(name, "").strip()))
        else:
            cases.append(Case(name, "passed" if summary or rest[:2] == "ok" else "unfinished"))
    program.cases += cases
    counts = Counter(case.verdict for case in cases)
    ours = [counts["passed"], counts["failed"], counts["skipped"]]
    program.is_complete &= bool(summary and ours == list(map(int, summary.groups())))
    return summary.end() if summary else len(program.output)
