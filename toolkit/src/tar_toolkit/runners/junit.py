"""Reads JUnit XML, which nearly every other runner can write."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cache
from xml.parsers import expat

from .jobs import MAX_LINE_BYTES
from .records import MAX_MESSAGE, Failure, Outcome, SuiteReport, shorten

MAX_DEPTH = 100
_PLACE = re.compile(r"""(?<![^\s("'])([^\s:("']{1,300}\.\w{1,8})(?::|", line )(\d{1,9})""")
_BY_CHILD: dict[str, Outcome] = {
    "failure": "failed",
    "error": "error",
    "rerunFailure": "failed",
    "rerunError": "error",
    "skipped": "skipped",
    "flakyFailure": "flaky",
    "flakyError": "flaky",
}
_BY_STATUS: dict[str, Outcome] = {
    **dict.fromkeys(("fail", "failed", "failure", "error"), "failed"),
    **dict.fromkeys(("notrun", "disabled", "skip", "skipped", "pending", "ignored"), "skipped"),
}
_STREAMS = ("system-out", "system-err")


@dataclass
class _Element:
    tag: str
    attributes: dict[str, str]
    text: str = ""
    printed: str = ""
    cases: int = 0
    children: dict[str, _Element] = field(default_factory=dict)
    """The first of each kind that decides an outcome."""


def read_junit(
    xml: Iterable[bytes], report: SuiteReport, locate: Callable[[str], str | None]
) -> None:
    """Add the tests in XML. `locate` gives a file's path in the workspace, if it has one."""
    reader = _Reader(report, cache(locate))
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = reader.text, _refuse_entities
    fed = 0
    try:
        for piece in xml:
            parser.Parse(piece)
            if (fed := fed + len(piece)) - parser.CurrentByteIndex > 2 * MAX_LINE_BYTES:
                raise ValueError(f"a tag is longer than {2 * MAX_LINE_BYTES >> 20} MiB")
        parser.Parse(b"", True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        report.problems.append(Failure(f"The JUnit report is not valid XML: {error}."))
        return
    report.ended = True
    if reader.counts_failures and not report.failures:
        report.problems.append(Failure("The JUnit report counts failures that it does not list."))
    elif reader.counts_more:
        report.gaps.append(Failure("The JUnit report counts more tests than it lists."))


def _refuse_entities(name: str, system: str | None, public: str | None, defines: bool) -> None:
    if defines or system:
        raise ValueError("its DOCTYPE may define entities")


class _Reader:
    """Holds only the elements that are open."""

    def __init__(self, report: SuiteReport, locate: Callable[[str], str | None]) -> None:
        self._report, self._locate = report, locate
        self._open = [_Element("", {})]
        self._seen: Counter[str] = Counter()
        self.counts_failures = self.counts_more = False

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        self._open.append(_Element(tag, attributes))

    def text(self, text: str) -> None:
        element = self._open[-1]
        if element.tag in (*_BY_CHILD, *_STREAMS) and len(element.text) < 16 * MAX_MESSAGE:
            element.text += text

    def end(self, tag: str) -> None:
        element, outer = self._open.pop(), self._open[-1]
        told = element.attributes
        outer.cases += element.cases + (tag == "testcase")
        if tag == "testcase":
            self._case(element)
        elif tag in _BY_CHILD and outer.tag == "testcase":
            outer.children.setdefault(tag, element)
        elif tag in ("failure", "error"):
            self._report.problems.append(self._failure(element))
        elif tag in _STREAMS:
            outer.printed = shorten(outer.printed + element.text)
        elif outer.tag == "testcase" and tag != "properties":
            outer.children.setdefault("", element)
        self.counts_failures |= any(
            told.get(k, "") not in ("0", "") for k in ("failures", "errors")
        )
        agrees = told.get("assertions") == str(element.cases)  # tap's `tests` counts suites too.
        if tag.startswith("testsuite") and told.get("tests", "").isdecimal() and not agrees:
            skipped = sum(
                int(n) for k in ("skipped", "disabled") if (n := told.get(k, "")).isdigit()
            )
            self.counts_more |= int(told["tests"]) > element.cases + skipped

    def _case(self, case: _Element) -> None:
        group, name = case.attributes.get("classname", ""), case.attributes.get("name", "")
        first, _, rest = group.partition(" > ")
        if file := self._locate(first):
            test = f"{file}::{rest and f'{rest} > '}{name}"
        elif file := self._locate(case.attributes.get("file", "")):
            test = f"{file}::{group and f'{group}::'}{name}"
        else:
            test = f"{group}::{name}"
        self._seen[test] += 1
        test += f" [{self._seen[test]}]" if self._seen[test] > 1 else ""
        if tag := next((tag for tag in _BY_CHILD if tag in case.children), None):
            details = (("output", (case.printed,)),) if case.printed else ()
            failure = replace(self._failure(case.children[tag]), details=details)
            self._report.record(test, _BY_CHILD[tag], failure)
        elif unknown := case.children.get(""):
            self._report.record(test, "not_run")
            if not self._report.gaps:
                told = (
                    f"The JUnit report has <{unknown.tag[:40]}> in a test, which tr cannot judge."
                )
                self._report.gaps.append(Failure(told))
        else:
            status = case.attributes.get("status", "").lower()
            self._report.record(test, _BY_STATUS.get(status, "passed"))

    def _failure(self, cause: _Element) -> Failure:
        text = shorten(cause.text)
        places = ((self._locate(path), int(line)) for path, line in _PLACE.findall(text))
        frames = tuple((path, line) for path, line in places if path)[:1]
        return Failure(shorten(cause.attributes.get("message") or text), frames)
