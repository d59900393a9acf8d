"""The text that a model reads: the verdict, each cause once, and then what was not covered."""

import json
import re

from tar_toolkit.runners import (
    Failure,
    Outcome,
    Suite,
    SuiteReport,
    differences,
    ends,
    file_of,
    keep_differences,
)
from tar_toolkit.text import some
from tarloop import printable

from .verdict import Verdict

BUDGET = 2000
VERBOSE_BUDGET = 8000
_MAX_OUTPUT = 3000
_MAX_LOCALS = 900
"""Characters for one frame."""
_MAX_VALUE = 300
_LABELS: dict[Outcome, str] = {
    "failed": "failed",
    "error": "in error",
    "passed": "passed",
    "flaky": "passed only on a retry",
    "xfailed": "failed as expected",
    "skipped": "skipped",
    "not_run": "not run",
}
_UNCOVERED = (
    (("file", "tests"), "Not collected by the runner", 2),
    (("step",), "Not run, of the test script", 3),
    (("project",), "Not run unless selected", 5),
)
_AGES = {"new": " (new)", "still": " (still failing)", "old": " (failed from the start)"}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = re.compile(r"\s*(Use -v to get more diff|\? [ ^+-]*|Omitting \d+ identical items.*)?$")
_NO_PACKAGE = re.compile(r"(?:No module named|Cannot find (?:module|package)) '([\w@][^']*)'")
_SHORTENED = re.compile(r"\.\.\.|\u2026|characters cut]|\d chars]")
_WORD = re.compile(r"\w+")
_COMPARISON = re.compile(r"^assert | != |expected .* to | want")
_PLAIN_OBJECT = re.compile(r"<(?:\w+\.)*(\w+) object at 0x\w+>(?=\.| = )")
_VARYING = re.compile(r"0x[0-9a-f]+|\d+|'[^']*'|\"[^\"]*\"")


def render(verdict: Verdict, verbose: bool = False) -> tuple[str, bool]:
    """The text, and whether causes were left out of it."""
    head, tail = [_summary(verdict)], _coverage(verdict)
    for suite, report in verdict.reports:
        where = f"{suite.name}: " if len(verdict.reports) > 1 else ""
        for cause in (*report.problems[:2], *report.gaps[:2]):
            head.append(where + "\n".join(_cause(verdict, cause, 900) + _output(cause, 900)))
    groups = _groups(verdict)
    room = (VERBOSE_BUDGET if verbose else BUDGET) - sum(len(line) + 1 for line in (*head, *tail))
    shown = 0
    for tests in groups:
        block = _block(verdict, tests, 900 if verbose or len(groups) == 1 else 400, verbose)
        if shown and len(block) > room - 150:
            break
        head.append(block)
        room, shown = room - len(block) - 1, shown + 1
    if left := [test for tests in groups[shown:] for test in tests]:
        head.append(
            f"{len(left)} more failing, not shown: {_some(left, 2)}. Select them to see why."
        )
    text = printable(_COLOUR.sub("", "\n".join([*head, *tail])))
    return text, bool(left) or " characters cut]" in text


def _summary(verdict: Verdict) -> str:
    counts = ", ".join(f"{n} {text}" for key, text in _LABELS.items() if (n := verdict.counts[key]))
    several = len(verdict.reports) > 1
    used = [_runner(suite, report, several) for suite, report in verdict.reports[:6]]
    if len(verdict.reports) > 6:
        used.append(f"{len(verdict.reports) - 6} more projects")
    details = "; ".join([*used, f"{verdict.seconds:.2f} s"])
    return f"{verdict.status}: {counts or 'no test ran'} ({details})"


def _runner(suite: Suite, report: SuiteReport, several: bool) -> str:
    where = f"{suite.name}: " if several or suite.name != "." else ""
    return where + ", ".join(part for part in (report.runner, report.environment) if part)


def _coverage(verdict: Verdict) -> list[str]:
    gaps = (gap for _, report in verdict.reports for gap in report.gaps)
    hidden = (verdict.blame(gap) for gap in gaps if "could not start" in gap.message)
    lines = [*dict.fromkeys(filter(None, (*verdict.grants, *hidden)))][:3]
    for grant in [*dict.fromkeys(verdict.sandbox_skips.values())][:3]:
        tests = [test for test, lacking in verdict.sandbox_skips.items() if lacking == grant]
        lines.append(f"Skipped because of the sandbox: {_some(tests, 2)}. {grant}")
    for outcome, label in (("flaky", "Flaky"), ("not_run", "Not run")):
        if tests := [test for test, found in verdict.outcomes.items() if found == outcome]:
            lines.append(f"{label}: {_some(tests, 2)}")
    if verdict.unmatched:
        named = any("::" in selector for selector in verdict.unmatched)
        step = "Select its file to run it all" if named else "select takes tests, not source files"
        lines.append(f"No test matches {_some(verdict.unmatched, 3)}. {step}.")
    elif verdict.idle and len(verdict.reports) > 1:
        lines.append(f"No test passed in {_some([suite.key for suite in verdict.idle], 5)}.")
    elif (
        verdict.status == "unknown"
        and verdict.complete
        and not (verdict.grants or verdict.sandbox_skips)
    ):
        lines.append("No test passed, so nothing is proven.")
    working = {suite.language for suite, report in verdict.reports if report.outcomes}
    stopped = {suite.language for suite, report in verdict.reports if report.gaps} - working
    if working and stopped and None not in working | stopped and not verdict.select:
        packs = json.dumps(sorted(map(str, working)))
        lines.append(
            f"If only the others matter, the user can set `languages = {packs}` under [tr]."
        )
    messages = (cause.message for cause in (*verdict.problems, *verdict.failures.values()))
    lost = next(filter(None, map(_NO_PACKAGE.search, messages)), None)
    if lost and not any(verdict.grants):
        lines.append(f"If {lost[1][:80]} is a dependency, dep check says what to install.")
    if deselected := sum(len(report.deselected) for _, report in verdict.reports):
        lines.append(f"The project's settings deselect {deselected}.")
    for kinds, label, count in _UNCOVERED:
        left = (u for u in verdict.uncovered if u.kind in kinds)
        names = [u.detail if u.kind in ("tests", "step") else u.path for u in left]
        if names and (verdict.status == "pass" or "project" in kinds):
            lines.append(f"{label}: {_some([*dict.fromkeys(names)], count)}")
    if verdict.changed is not None:
        lines.append(f"Changed since last green: {_some(verdict.changed, 8) or 'no file'}")
    if commands := [test for _, report in verdict.reports for test in report.exit_code_only]:
        lines.append(f"Counted as one test, by its exit code alone: {_some(commands, 2)}")
    if verdict.select and any(report.files_unknown for _, report in verdict.reports):
        lines.append("The command names no file for some tests, so it may have run others.")
    elif verdict.select and verdict.status == "pass":
        lines.append("Only the selected tests ran.")
    return lines + verdict.notes


def _groups(verdict: Verdict) -> list[list[str]]:
    """The failing tests by cause: new ones first, and then the commonest."""
    groups: dict[object, list[str]] = {}
    for test, failure in verdict.failures.items():
        first = failure.message.partition("\n")[0]
        if failure.frames and not first.startswith("ModuleNotFoundError"):
            key: object = (failure.frames[-1], _VARYING.sub("", first)[:20])
        else:
            key = first
        groups.setdefault(key, []).append(test)
    for tests in groups.values():
        tests.sort(key=lambda test: verdict.ages.get(test) != "new")
    order = {"new": 0, "still": 1, None: 1, "old": 2}
    return sorted(groups.values(), key=lambda ts: (order[verdict.ages.get(ts[0])], -len(ts)))


def _block(verdict: Verdict, tests: list[str], room: int, verbose: bool) -> str:
    test, failure = tests[0], verdict.failures[tests[0]]
    phase = f" in {failure.phase}" if failure.phase else ""
    lines = [_cut(test, 200) + phase + _AGES.get(verdict.ages.get(test) or "", "")]
    lines += _cause(verdict, failure, room, file_of(test))
    lines += _details(failure) if verbose else _output(failure, room // 2)
    if others := tests[1:]:
        short = [other.removeprefix(file_of(test)) for other in others]
        lines.append(f"Same cause: {_some(short, 2)}")
    return "\n ".join(lines)


def _cause(verdict: Verdict, failure: Failure, room: int, file: str = "") -> list[str]:
    def place(frame: tuple[str, int]) -> str:
        return f"{frame[0]}:{frame[1]}"

    lines = []
    if frames := failure.frames:
        lines.append(f"{place(frames[-1])}: {_cut(verdict.line_at(*frames[-1]), 160)}".rstrip())
    kept = [
        line for line in keep_differences(failure.message).splitlines() if not _NOISE.match(line)
    ]
    message = [_cut(_PLAIN_OBJECT.sub(r"<\1>", line.strip()), 240) for line in kept]
    expected, actual = failure.expected, failure.actual
    if expected is None or actual is None:
        lines += _fit(message, room)
    elif message and _states(
        message[0], f"{expected} {actual}"
    ):  # What follows would only spell the same values out again.
        told = [m for m in message[1:] if m.startswith(("in the subtest", "from "))]
        lines += _fit([message[0], *told], room)
    elif len(expected) + len(actual) < 160:
        lines += [*message[:1], f"expected {_line(expected)}, actual {_line(actual)}"]
    else:
        lines += [line for line in message[:1] if not _SHORTENED.search(line)]
        pairs = differences(_line(expected), _line(actual))
        shown = [f"expected {a}\n actual {b}" for a, b in pairs[: room // 200]]
        lines += shown + [f"[{len(pairs) - len(shown)} more differences]"] * (
            len(pairs) > len(shown)
        )
    callers = [frame for frame in frames[:-1] if frame[0] == file and frame != frames[-1]]
    if callers:
        lines.append(f"called from line {callers[-1][1]}")
    return lines


def _output(failure: Failure, room: int) -> list[str]:
    output = failure.output.strip()
    return f"output: {_cut(output, room)}".splitlines() if output else []


def _details(failure: Failure) -> list[str]:
    """All that a verbose call adds: more of the prints, and what the runner gave on request."""
    lines = _output(failure, _MAX_OUTPUT)
    for heading, items in failure.details[:4]:
        if heading == "output":
            lines += _output(Failure(output="".join(items)), _MAX_OUTPUT)
        elif items:
            values = [f" {_start(_line(item), _MAX_VALUE)}" for item in items]
            lines += [f"{_cut(heading, 100)}:", *_fit(values, _MAX_LOCALS)]
    return lines


def _states(line: str, values: str) -> bool:
    """Whether a message's first line already gives the values that were compared."""
    words = set(_WORD.findall(values)) - {"Object", "Array"}
    whole = not _SHORTENED.search(line)
    return whole and bool(_COMPARISON.search(line)) and words <= set(_WORD.findall(line))


def _line(value: str) -> str:
    return (
        " ".join(map(str.strip, value.splitlines())).replace(", ]", " ]").replace(", }", " }")
        if "\n" in value
        else value
    )


def _fit(lines: list[str], room: int) -> list[str]:
    for count, line in enumerate(lines):
        if (room := room - len(line)) < -100 and count:
            return [*lines[:count], f"[{sum(map(len, lines[count:])):,} characters cut]"]
    return lines


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit + 30:
        return text
    return _joined(text, *ends(text, limit // 2, limit // 2))


def _start(text: str, limit: int) -> str:
    return text if len(text) <= limit + 30 else _joined(text, *ends(text, limit, 0))


def _joined(text: str, head: str, tail: str) -> str:
    """Two ends of a text, with a mark that counts what the runner had cut too."""
    middle = text[len(head) : len(text) - len(tail)]
    marked = re.findall(r"\[([\d,]{1,20}) characters cut\]", middle)
    missing = len(middle) + sum(int(count.replace(",", "") or 0) for count in marked)
    return f"{head}[{missing:,} characters cut]{tail}"


def _some(names: list[str], limit: int) -> str:
    return some((_cut(name, 160) for name in names), limit)
