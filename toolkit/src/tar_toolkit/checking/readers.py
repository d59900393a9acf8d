"""Readers of what checkers print: SARIF, and lines of `path:line:column: message`."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from ..diagnostics import Severity


@dataclass(frozen=True)
class ReportedProblem:
    """One finding, as a checker words it."""

    path: str
    """Absolute, or from the folder in which the checker ran. Empty if it names no file."""
    line: int
    column: int
    """Both count from 1, and are 1 if the checker gives none."""
    severity: Severity | None
    """None if the checker does not say."""
    code: str
    message: str


_SEVERITIES: dict[str, Severity] = {
    **dict.fromkeys(("error", "fatal error", "fatal"), "error"),
    **dict.fromkeys(("warning", "warn"), "warning"),
    **dict.fromkeys(("note", "info", "information", "help", "hint", "style", "none"), "info"),
}
_MAX_LINE = 4_000
_ESCAPES = re.compile(r"\x1b(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)")
_PATH = r"(?P<path>[^\s:][^:]{0,1000}?)"
_COLON_PLACE = r":(?P<line>\d{1,9})(?:[:.](?P<column>\d{1,9}))?(?:[-:]\d{1,9}(?:[:.]\d{1,9})?)?"
_BRACKET_PLACE = r"\((?P<line>\d{1,9})(?:, ?(?P<column>\d{1,9}))?(?:,\d{1,9},\d{1,9})?\) ?"
_PLACED = [
    re.compile(rf"{_PATH}{_BRACKET_PLACE}:(?P<rest>.*)"),
    re.compile(rf"{_PATH}{_COLON_PLACE}(?::(?!\d+ )| - |(?=\s))(?P<rest>.*)"),
]
_ARROW = re.compile(rf"--> {_PATH}{_COLON_PLACE}")
_CODE = r"[A-Z]{1,8}-?\d{2,5}"
_SEVERITY_FIRST = re.compile(
    rf"(?P<word>{'|'.join(_SEVERITIES)})(?:\[(?P<code>[^\]]+)\]:?| (?P<number>(?-i:{_CODE})):|:) *",
    re.I,
)
_CODE_FIRST = re.compile(rf"({_CODE}):? (?:\[\*\] )?")
_CODE_LAST = re.compile(r" \[([\w=+./-]+)\]$")


def read_lines(text: str) -> list[ReportedProblem]:
    """The findings in a checker's plain output. Other lines are passed over.

    A place is `path:line:column`, `path:line`, `path(line,column)` or `path(line)`, at the start
    of a line or after `-->` below its message. Colour codes are ignored. Other text can look like
    a place, so check that the file exists.
    """
    problems, previous = [], ""
    for raw in re.split("[\r\n]+", _ESCAPES.sub("", text)):
        line = raw[:_MAX_LINE].strip()
        if line.startswith("-->"):
            place, rest = _ARROW.fullmatch(line), previous
        else:
            place = next(filter(None, (pattern.fullmatch(line) for pattern in _PLACED)), None)
            rest = place["rest"].strip() if place else ""
        if place and rest and not place["path"].isdigit():  # Digits alone are a time of day.
            number, column = max(int(place["line"]), 1), max(int(place["column"] or 1), 1)
            problems.append(ReportedProblem(place["path"], number, column, *_split_message(rest)))
        previous = line
    return problems


def _split_message(text: str) -> tuple[Severity | None, str, str]:
    """The severity, the rule's code and the message, from the text that goes with a place."""
    severity, code = None, ""
    if first := _SEVERITY_FIRST.match(text):
        severity = _SEVERITIES.get(first["word"].lower())
        code, text = first["code"] or first["number"] or "", text[first.end() :]
    if not code and (first := _CODE_FIRST.match(text)):
        code, text = first[1], text[first.end() :]
    if not code and (last := _CODE_LAST.search(text)):
        code, text = last[1], text[: last.start()]
    return severity, code, text.strip()


def read_pattern(pattern: str, text: str) -> list[ReportedProblem]:
    """The findings on the lines that start with a pattern, such as `KnownChecker.line`."""
    problems = []
    for raw in re.split("[\r\n]+", _ESCAPES.sub("", text)):
        if found := re.match(pattern, raw[:_MAX_LINE].strip()):
            parts = found.groupdict("")
            line, column = (max(int(parts.get(key) or 1), 1) for key in ("line", "column"))
            severity = _SEVERITIES.get(parts.get("severity", "").lower())
            what = parts.get("code", ""), parts.get("message", "It is not formatted.")
            problems.append(ReportedProblem(parts["path"], line, column, severity, *what))
    return problems


def read_sarif(text: str) -> list[ReportedProblem]:
    """The findings in a SARIF 2.1 log, without those that are suppressed or no longer present.

    Raises:
        ValueError: The text is not SARIF, or it says that its tool did not run to the end.
    """
    try:
        runs = json.loads(text.removeprefix("\ufeff"))["runs"]
        if not isinstance(runs, list):
            raise TypeError("its runs are no list")
        return [problem for run in runs for problem in _read_run(run)]
    except (LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise ValueError(f"it is not SARIF 2.1 ({type(error).__name__}: {error})") from None


def _read_run(run: dict[str, Any]) -> Iterator[ReportedProblem]:
    # Some compilers call any run with an error unsuccessful, so that counts only with no results.
    failed = any(one.get("executionSuccessful") is False for one in run.get("invocations") or ())
    if run.get("results") is None or (failed and not run["results"]):
        raise ValueError("it says that the tool did not run to its end")
    rules = run.get("tool", {}).get("driver", {}).get("rules") or []
    rules_by_id = {rule.get("id"): rule for rule in rules}
    for result in run["results"]:
        if not _stands(result):
            continue
        index = result.get("ruleIndex", -1)
        code = result.get("ruleId") or result.get("rule", {}).get("id")
        rule = rules_by_id.get(code) or (rules[index] if 0 <= index < len(rules) else {})
        default = rule.get("defaultConfiguration", {}).get("level", "warning")
        level = result.get("level") or (default if result.get("kind", "fail") == "fail" else "none")
        place = (result.get("locations") or [{}])[0].get("physicalLocation", {})
        region = place.get("region", {})
        yield ReportedProblem(
            _artifact_path(place.get("artifactLocation", {}), run),
            max(int(region.get("startLine", 1)), 1),
            max(int(region.get("startColumn", 1)), 1),
            _SEVERITIES.get(level, "warning"),
            str(code or rule.get("id", "")),
            _message(result["message"], rule),
        )


def _stands(result: dict[str, Any]) -> bool:
    suppressions = result.get("suppressions") or ()
    return (
        result.get("kind") not in ("pass", "notApplicable")
        and result.get("baselineState") != "absent"
        and not any(one.get("status", "accepted") == "accepted" for one in suppressions)
    )


def _artifact_path(location: dict[str, Any], run: dict[str, Any]) -> str:
    if "uri" not in location and location.get("index", -1) >= 0:
        location = run["artifacts"][location["index"]]["location"]
    path, bases = _uri_path(location.get("uri", "")), dict(run.get("originalUriBaseIds") or {})
    while path and (location := bases.pop(location.get("uriBaseId"), {})):
        path = posixpath.join(_uri_path(location.get("uri", "")), path)
    return path


def _uri_path(uri: str) -> str:
    return unquote(urlsplit(uri).path if uri.startswith("file:") else uri)


def _message(message: dict[str, Any], rule: dict[str, Any]) -> str:
    named = rule.get("messageStrings", {}).get(message.get("id"), {})
    text = str(message.get("text") or named.get("text") or message.get("markdown") or "")
    arguments = {f"{{{n}}}": str(value) for n, value in enumerate(message.get("arguments") or ())}
    return re.sub(r"\{\d+\}", lambda found: arguments.get(found[0], found[0]), text)
