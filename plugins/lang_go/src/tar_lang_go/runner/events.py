"""Reads the output of `go test -json`."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

from pydantic import TypeAdapter

from tar_toolkit.runners import (
    MAX_MESSAGE,
    Exit,
    Failure,
    Outcome,
    SuiteReport,
    keep_differences,
    selectors,
    shorten,
)

from ..sandbox import GO_DOWNLOAD, GO_MODULE_MISSING

MAX_UNREADABLE = 1000
_OUTCOMES: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = re.compile(r"\s*(=== [A-Z]+ |--- [A-Z]+: )|(PASS|FAIL|ok )\s|exit status \d")
_LOGGED = re.compile(r"^[ \t]+([^\s:]+\.go):(\d{1,9}): ?", re.M)
_STACK = re.compile(r"^[ \t]+(\S.*\.go):(\d{1,9})(?: \+0x\w+)?$", re.M)
_PANIC = re.compile(r"^(panic|fatal error): .*", re.M)
_COMPILED = re.compile(r"^(?:vet: )?([^\s:][^:\n]*\.go):(\d{1,9})(?::\d+)?: ", re.M)
_COMPARED = (
    re.compile(r"expected ?: (?P<expected>.*)\n\s*actual *: (?P<actual>.*)"),
    re.compile(r"(?:\bgot:?| =) (?P<actual>.{1,300}?)[,;]? want(?:ed)?:? (?P<expected>.*)"),
    re.compile(r"\A(?>.*?(?:\bgot:?| =) )(?P<actual>.+?)[,;]? want(?:ed)?:? (?P<expected>.*)"),
)


@dataclass(frozen=True)
class _Event:
    Action: str
    Package: str = ""
    Test: str = ""
    Output: str = ""
    ImportPath: str = ""
    FailedBuild: str = ""
    Elapsed: float = 0


_EVENT = TypeAdapter(_Event)


class _Output:
    """Both ends of what a test printed."""

    def __init__(self) -> None:
        self.text = ""
        self._cut = 0

    def add(self, text: str) -> None:
        if not _FRAMING.match(text):
            self.text += text
        if (extra := len(self.text) - 4 * MAX_MESSAGE) > 0:
            self.text, self._cut = (
                self.text[:MAX_MESSAGE] + self.text[MAX_MESSAGE + extra :],
                self._cut + extra,
            )

    def __str__(self) -> str:
        mark = f"[{self._cut:,} characters cut]" if self._cut else ""
        return self.text[:MAX_MESSAGE] + mark + self.text[MAX_MESSAGE:]


@dataclass
class Package:
    folder: str
    files: dict[str, str]
    """The file of each test function."""
    outputs: dict[str, _Output] = field(default_factory=dict)
    running: dict[str, None] = field(default_factory=dict)
    failed: dict[str, list[str]] = field(default_factory=dict)
    """The ids of the failed tests, under each test that holds them and under ""."""
    summed_up: bool = False
    """Whether the test program printed its last line."""
    closing: bool = False
    ended: bool = False

    def id(self, test: str) -> str:
        return f"{self.files.get(test.partition('/')[0], self.folder)}::{test}"

    def note_failed(self, test: str) -> None:
        for holder in ("", *selectors(f"::{test}")[2:]):
            self.failed.setdefault(holder[2:], []).append(self.id(test))


class GoReader:
    """Args:
    package: Describes the package with an import path.
    locate: Gives a file's path in the workspace, if it has one.
    """

    def __init__(
        self,
        report: SuiteReport,
        package: Callable[[str], Package],
        locate: Callable[[str], str | None],
    ) -> None:
        self._report, self._describe, self._locate = report, package, cache(locate)
        self._packages: dict[str, Package] = {}
        self._builds: dict[str, _Output] = {}
        self.seconds: dict[str, float] = {}
        """How long each test took, by its id."""

    def read(self, lines: Iterable[bytes], ending: Exit) -> None:
        report, unreadable = self._report, 0
        for line in lines:
            try:
                event = _EVENT.validate_python(json.loads(line))
            except ValueError, RecursionError:
                # Before Go 1.24, a package that does not build is reported in plain text.
                if not (broken := re.match(rb"FAIL\s+(\S+) \[", line)):
                    if (unreadable := unreadable + 1) == MAX_UNREADABLE:
                        break
                    continue
                event = _Event("fail", broken[1].decode(errors="replace"), FailedBuild="?")
            if event.ImportPath:
                self._builds.setdefault(event.ImportPath, _Output()).add(event.Output)
            elif event.Package:
                self._take(event, ending)
        report.ended = bool(self._packages) and all(p.ended for p in self._packages.values())
        for package in self._packages.values():
            for test in package.running:
                report.running[package.id(test)] = None
                report.stuck = Failure(output=shorten(str(package.outputs.get(test, ""))))
        if unreadable:
            report.gaps.append(Failure("Part of the runner's report is unreadable."))

    def _take(self, event: _Event, ending: Exit) -> None:
        if not (package := self._packages.get(event.Package)):
            package = self._packages[event.Package] = self._describe(event.Package)
        # If the program exits in a test, Go gives the package's own verdict as that test's.
        package.closing |= event.Output.startswith(
            (f"ok  \t{event.Package}\t", f"FAIL\t{event.Package}\t")
        )
        test = "" if package.closing else event.Test
        if event.Action == "output":
            package.summed_up |= not test and event.Output in ("PASS\n", "FAIL\n")
            package.outputs.setdefault(test, _Output()).add(event.Output)
        elif event.Action == "run" and test:
            package.running[test] = None
            self._report.outcomes.setdefault(package.id(test), "not_run")
        elif event.Action in _OUTCOMES and test:
            self.seconds[package.id(test)] = event.Elapsed
            self._end_test(package, test, _OUTCOMES[event.Action])
        elif event.Action in _OUTCOMES:
            self._end_package(package, event, ending)

    def _end_test(self, package: Package, test: str, outcome: Outcome) -> None:
        package.running.pop(test, None)
        text, failure = str(package.outputs.pop(test, "")), None
        if outcome == "failed":
            children = package.failed.pop(test, [])
            failure = self._failure(package, text)
            known = self._report.failures
            if _PANIC.search(text):  # Go prints a subtest's panic under its parent.
                known.update((child, failure) for child in children if not known[child].frames)
            elif children and not failure.frames:
                failure = known[min(children)]
            package.note_failed(test)
        elif outcome == "skipped" and text.strip():
            failure = self._failure(package, text)
        self._report.record(package.id(test), outcome, failure)

    def _end_package(self, package: Package, event: _Event, ending: Exit) -> None:
        report, text = self._report, str(package.outputs.pop("", ""))
        package.ended = True
        if event.FailedBuild or (event.Action == "fail" and "[build failed]" in text):
            built = str(self._builds.get(event.FailedBuild, ending.output))
            if not GO_MODULE_MISSING.search(built):
                report.record(package.folder, "error", self._build_failure(built))
            elif Failure(GO_DOWNLOAD) not in report.gaps:
                report.gaps.append(Failure(GO_DOWNLOAD))
            return
        for test in package.running:
            died = self._failure(package, str(package.outputs.get(test, "")) + text)
            message = f"The test program ended in this test. {died.message}"
            report.record(package.id(test), "error", Failure(message.strip(), died.frames))
            package.note_failed(test)
        package.running.clear()
        if event.Action == "fail" and not package.failed:
            report.record(package.folder, "error", self._failure(package, text))
        if event.Action != "skip" and not package.summed_up:
            for test in package.files:
                report.outcomes.setdefault(package.id(test), "not_run")

    def _build_failure(self, text: str) -> Failure:
        text = re.sub(r"^#.*\n", "", text, flags=re.M)
        frames = self._frames(_COMPILED.findall(text)[:1])
        return Failure(shorten(_COMPILED.sub("", text, count=1)), frames, phase="build or vet")

    def _failure(self, package: Package, text: str) -> Failure:
        if panic := _PANIC.search(text):
            frames = self._frames(_STACK.findall(text)[::-1])
            printed = (("output", (shorten(text[: panic.start()]),)),)
            return Failure(shorten(panic[0].partition(" [recovered")[0]), frames, details=printed)
        logged = list(_LOGGED.finditer(text))
        if not logged:
            return Failure(shorten(text.strip()) or "It failed, with no message.")
        # Go does not tell errors from logs, but a test most often ends with its error.
        last = logged[-1]
        message = re.sub(r"(?<!\s)\s*(Error Trace|Test):\s.*", "", text[last.end() :]).strip()
        frames = self._frames([(f"{package.folder}/{last[1]}", last[2])])
        compared = next(filter(None, (form.search(message) for form in _COMPARED)), None)
        expected, actual = compared.group("expected", "actual") if compared else (None, None)
        message = shorten(keep_differences(message))
        return Failure(message, frames, expected, actual, shorten(text[: last.start()]))

    def _frames(self, places: list[tuple[str, str]]) -> tuple[tuple[str, int], ...]:
        found = ((self._locate(path), int(line)) for path, line in places)
        return tuple((path, line) for path, line in found if path)
