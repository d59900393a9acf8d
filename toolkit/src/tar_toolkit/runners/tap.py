"""Reads the Test Anything Protocol, versions 12 to 14, from among a command's other output."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache

from .records import MAX_MESSAGE, Failure, Outcome, SuiteReport, shorten

MAX_DEPTH = 100
MAX_LINE = 10_000
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_POINT = re.compile(r"(?P<failed>not )?ok(?: +(?P<number>\d{1,9}))?(?: +(?:- *)?(?P<rest>.*))?")
_PLAN = re.compile(r"1\.\.(\d{1,9}) *(#.*)?")
_DIRECTIVE = re.compile(r"(?:^|(?<=\s))# *(?:(skip)\S*|(todo)\b|time=\S*) *(.*)", re.I)
_PLACE = re.compile(
    r"""(?<![^\s("'])(?:file://)?([^\s:("']{1,300}\.\w{1,8})(?::|,? line )(\d{1,9})"""
)
_NOT_SHOWN = re.compile(r"(duration_ms|failureType|type|location|code|stack|at|source):")


@dataclass
class _Point:
    title: str
    outcome: Outcome
    details: list[str] = field(default_factory=list)
    """Its YAML block and comments or, if it was skipped, the reason."""
    children: list[_Point] = field(default_factory=list)
    size: int = 0

    def add_detail(self, line: str) -> None:
        if self.outcome == "failed" and self.size < 4 * MAX_MESSAGE:
            self.details.append(line)
            self.size += len(line) + 1


@dataclass
class _Level:
    """The test points at one indentation."""

    indent: int
    points: list[_Point] = field(default_factory=list)
    planned: int | None = None


def read_tap(
    lines: Iterable[str],
    report: SuiteReport,
    test_id: Callable[[list[str]], str],
    locate: Callable[[str], str | None],
) -> bool:
    """Add the tests in a command's output to a report. False, with none added, if it is no TAP.

    Args:
        test_id: Gives a test's id from its titles, the outermost first.
        locate: Gives a file's path in the workspace, if it has one.
    """
    parser = _Parser()
    for line in lines:
        parser.take(_COLOUR.sub("", line[:MAX_LINE]).rstrip())
    if not parser.is_tap:
        return False
    parser.close()
    seen: Counter[str] = Counter()
    locate = cache(locate)

    def record(point: _Point, titles: list[str]) -> None:
        titles, failing = [*titles, point.title], len(report.failures)
        if point.outcome != "xfailed":
            for child in point.children:
                record(child, titles)
            explained = point.outcome != "failed" or len(report.failures) > failing
            if point.children and explained:
                return
        seen[test := test_id(titles)] += 1
        test += f" [{seen[test]}]" if seen[test] > 1 else ""
        report.record(test, point.outcome, _failure(point, locate))

    for point in parser.done:
        record(point, [])
    report.problems += map(Failure, parser.problems[:3])
    report.ended = parser.ended
    return True


def _failure(point: _Point, locate: Callable[[str], str | None]) -> Failure | None:
    if not point.details:
        return None
    places = ((locate(path), int(line)) for path, line in _PLACE.findall("\n".join(point.details)))
    frames = tuple((path, line) for path, line in places if path)[:1]
    shown, hidden_below = [], None
    for line in point.details:
        indent = len(line) - len(line.lstrip())
        if hidden_below is None or indent <= hidden_below:
            hidden_below = indent if _NOT_SHOWN.match(line.lstrip()) else None
            shown += [line.strip()] if hidden_below is None else []
    return Failure(shorten("\n".join(shown)) or "It failed, with no message.", frames)


class _Parser:
    """The output may hold several documents, one for each test program that a command ran."""

    def __init__(self) -> None:
        self.done: list[_Point] = []
        self.problems: list[str] = []
        self.is_tap = False
        self.ended = True
        self._levels = [_Level(0)]
        self._last: _Point | None = None
        self._last_indent = 0
        self._may_open_yaml = self._in_yaml = self._has_version = False
        self._yaml_indent = 0
        self._in_braces: dict[int, bool] = {}
        """By indentation: whether subtests follow their test point, in braces."""
        self._group, self._has_subtests = "", False

    def take(self, line: str) -> None:
        text = line.lstrip()
        indent = len(line) - len(text)
        may_open_yaml, self._may_open_yaml = self._may_open_yaml, False
        if self._in_yaml and self._last and (not text or indent >= self._yaml_indent):
            self._in_yaml = (text, indent) != ("...", self._yaml_indent)
            if self._in_yaml:
                self._last.add_detail(line)
            return
        self._in_yaml = False
        if text.endswith("{") and (text == "{" or _POINT.fullmatch(text)):
            self._in_braces[indent] = True
        if text == "---" and may_open_yaml and indent > self._last_indent:
            self._in_yaml, self._yaml_indent = True, indent
        elif re.fullmatch(r"TAP version 1[34]", line):
            self.close()
            self.is_tap = self._has_version = True
        elif text == "}" and self._in_braces.pop(indent, False):
            if points := self._level(indent).points:
                self._adopt(points[-1], indent)
        elif text.startswith("Bail out!"):
            self.problems.append(f"The tests gave up: {text[:300]}")
        elif plan := _PLAN.fullmatch(text):
            self._plan(indent, int(plan[1]))
        elif (point := _POINT.fullmatch(text)) and self._is_point(point):
            self._point(indent, point)
        elif text.startswith("# Subtest"):
            self._group, self._has_subtests = "", True
        elif re.match(r"# \S", line) and self._has_version and not self._has_subtests:
            self._group = line[2:]  # Such producers name a test, and then list its assertions.
        elif text.startswith("#") and self._last:
            self._last.add_detail(text[1:])

    def close(self) -> None:
        """End the present document."""
        top = self._levels[0]
        if top.planned is not None:
            self._check_plan(top)
        unfinished = [point for level in self._levels[1:] for point in level.points]
        if unfinished or (top.planned is None and (top.points or self._has_version)):
            self.ended = False
        self.done += [*top.points, *unfinished]
        self._levels, self._last, self._has_version = [_Level(0)], None, False
        self._group = ""

    def _is_point(self, point: re.Match[str]) -> bool:
        """Other programs print `ok name` too, so without a number it must follow a TAP header."""
        has_header = self._has_version or self._levels[0].planned is not None
        return bool(point["number"] or (has_header and "\t" not in point[0]))

    def _plan(self, indent: int, count: int) -> None:
        if not indent and self._levels[0].planned is not None:
            self.close()
        level = self._level(indent)
        level.planned, self._last = count, None
        if not indent:
            self.is_tap = True
            if level.points:
                self.close()

    def _point(self, indent: int, found: re.Match[str]) -> None:
        top = self._levels[0]
        if not indent and found["number"] == "1" and top.points and len(top.points) == top.planned:
            self.close()
        title, outcome, details = _describe(found)
        point = _Point(title, outcome, details)
        self._adopt(point, indent)
        level = self._level(indent)
        level.points.append(point)
        point.title = point.title or f"test {len(level.points)}"
        if self._group not in ("", point.title):
            point.title = f"{self._group} > {point.title}"
        self._last, self._last_indent, self._may_open_yaml = point, indent, True

    def _adopt(self, point: _Point, indent: int) -> None:
        """Make the deeper test points its subtests."""
        while self._levels[-1].indent > indent:
            inner = self._levels.pop()
            point.children = inner.points + point.children
            if inner.planned is not None and point.outcome == "passed":
                self._check_plan(inner)

    def _level(self, indent: int) -> _Level:
        if indent > self._levels[-1].indent:
            if len(self._levels) < MAX_DEPTH:
                self._levels.append(_Level(indent))
            elif not self.problems:
                self.problems.append(f"The TAP output is nested more than {MAX_DEPTH} deep.")
        return next(level for level in reversed(self._levels) if level.indent <= indent)

    def _check_plan(self, level: _Level) -> None:
        if level.planned != len(level.points):
            self.problems.append(
                f"The TAP output plans {level.planned} tests, and reports {len(level.points)}."
            )


def _describe(found: re.Match[str]) -> tuple[str, Outcome, list[str]]:
    """A test point's title, its outcome and, for a skip, the reason."""
    rest = (found["rest"] or "").removesuffix(" {")
    directive = _DIRECTIVE.search(rest)
    title = re.sub(r"\\([\\#])", r"\1", rest[: directive.start()] if directive else rest).strip()
    if directive and directive[2]:
        return title, "xfailed" if found["failed"] else "skipped", []
    if directive and directive[1] and not found["failed"]:
        return title, "skipped", [directive[3]] if directive[3] else []
    return title, "failed" if found["failed"] else "passed", []
