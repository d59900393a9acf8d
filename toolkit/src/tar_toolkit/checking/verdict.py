"""From a report to a result: the verdict, then places, then what was and was not covered."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from heapq import nsmallest

from tar_toolkit.diagnostics import Coverage, Diagnostic, Report
from tar_toolkit.text import count, some
from tarloop import Result, Status, printable

from ..languages import titles
from .checkers import installed_checkers
from .scope import OWN_COMMAND, is_unplaced

_BUDGET = 2_000
_MIN_FINDINGS_CHARS = 1_000
_MAX_MESSAGE = 320
_MAX_OUTPUT = 1_200
_MAX_SOURCE = 110
_SEVERITIES = {"error": 0, "warning": 1, "info": 2}
_CHECKS = {"compile": 0, "types": 1, "security": 2, "lint": 3}


@dataclass
class Verdict:
    """Decides a report's status, and words it within a budget. `result()` gives both."""

    report: Report
    shown: Sequence[Diagnostic]
    """The findings that decide the status."""
    noun: str
    """What one of them is called."""
    needed: Set[str] = frozenset()
    """Files that must be covered for a pass."""
    required: Set[Coverage] = frozenset()
    """Checks that stand in the way of a pass although their checker is optional."""
    first: Set[str] = frozenset()
    """Files whose findings come before others."""
    remark: str = ""
    more: str = "pass `paths` to see them"

    def result(self) -> Result:
        """The result of the call. Its `data` holds the whole report."""
        self.shown = _distinct(self.shown)
        status, headline = self._status()
        head = f"{headline} {self.remark}".strip()
        foot = [*self._covered(), *self._gaps(), *self._uncovered(), *self._steps()]
        room = max(_BUDGET - len(head) - sum(map(len, foot)) - 200, _MIN_FINDINGS_CHARS)
        lines, missing = self._findings(room)
        text, data = printable("\n".join([head, *lines, *foot])), self.report.data()
        paths = "".join({item["path"] for item in (*data["diagnostics"], *data["uncovered"])})
        # Validation copies the data twice, only to mend names that are not UTF-8.
        make = Result if _is_undecodable(paths + text) else Result.model_construct
        return make(status=status, text=text, data=data, truncated=missing)

    def _status(self) -> tuple[Status, str]:
        checks = self.report.checks
        if any(found.severity != "info" for found in self.shown):
            grave = [found for found in self.shown if found.severity != "info"]
            paths = {found.path for found in grave if not is_unplaced(found)}
            files = f" in {count(len(paths), 'file')}" if paths else ""
            kinds = Counter[str](found.check for found in grave)
            split = ", ".join(f"{kinds[kind]:,} {kind}" for kind in _CHECKS if kind in kinds)
            detail = f" ({split})" if len(kinds) > 1 else ""
            return "fail", f"{count(len(grave), self.noun)}{files}{detail}."
        if not any(
            row.state == "ran" and (row.files or row.language == OWN_COMMAND) for row in checks
        ):
            nothing = f" There are no files in a language that has a pack: {titles()}."
            is_empty = not checks and not self.report.uncovered
            return "unknown", f"Nothing was checked.{nothing if is_empty else ''}"
        if any(map(self._blocks, checks)) or any(
            file.path in self.needed for file in self.report.uncovered
        ):
            return "unknown", f"Only partly checked, with no {self.noun}s in that part."
        return "pass", f"No {self.noun}s."

    def _blocks(self, row: Coverage) -> bool:
        return row.state == "failed" or row in self.required

    def _rank(self, found: Diagnostic) -> tuple[object, ...]:
        weight = _SEVERITIES[found.severity], _CHECKS[found.check]
        return found.path not in self.first, weight, found.path, found.line, found.column

    def _findings(self, room: int) -> tuple[list[str], bool]:
        lines: list[str] = []
        ranked = nsmallest(40, self.shown, key=self._rank)
        last = None
        for found in ranked:
            entry = _entry(found, quote=last != (found.path, found.line))
            last = found.path, found.line
            room -= len(entry) + 1
            if room < 0 and lines:
                break
            lines.append(entry)
        if missing := len(self.shown) - len(lines):
            codes = Counter(found.code for found in self.shown)
            codes.subtract(found.code for found in ranked[: len(lines)])
            common = ", ".join(f"{n:,} {code}" for code, n in codes.most_common(3) if code and n)
            lines.append(f"{missing:,} more{f' ({common})' if common else ''}: {self.more}.")
        return lines, bool(missing)

    def _covered(self) -> Iterable[str]:
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for row in self.report.checks:
            if row.state == "ran" and row.language == OWN_COMMAND:
                yield f"Checked: by the project's command `{_shortened(row.checker, _MAX_SOURCE)}`."
            elif row.state == "ran":
                groups[row.environment][f"{row.check} ({row.checker})"] += row.files
        for environment, checks in list(groups.items())[:6]:
            by_size = defaultdict(list)
            for name, files in checks.items():
                by_size[files].append(name)
            parts = (f"{', '.join(names)} on {count(n, 'file')}" for n, names in by_size.items())
            yield f"Checked: {'; '.join(parts)}{f'; {environment}' if environment else ''}."
        if len(groups) > 6:
            yield f"Also checked in {len(groups) - 6} more environments."

    def _gaps(self) -> Iterable[str]:
        groups: dict[tuple[bool, str, str], list[Coverage]] = defaultdict(list)
        for row in self.report.checks:
            if row.state != "ran":
                groups[not self._blocks(row), row.language, row.reason].append(row)
        for (optional, language, reason), rows in sorted(groups.items())[:6]:
            kinds = ", ".join(dict.fromkeys(row.check for row in rows))
            projects = [name for name in dict.fromkeys(row.project for row in rows) if name != "."]
            where = f" in {_one_line(some(projects, 3))}" if projects else ""
            verb = "Not checked" if optional else "Could not check"
            yield f"{verb}: {language} {kinds}{where}. {_shortened(reason, 2 * _MAX_MESSAGE)}"
        if len(groups) > 6:
            yield f"{len(groups) - 6} more checks did not run."

    def _uncovered(self) -> Iterable[str]:
        groups: dict[str, set[str]] = defaultdict(set)
        for file in self.report.uncovered:
            groups[file.reason].add(file.path)
        for reason, paths in groups.items():
            ordered = sorted(paths, key=lambda path: (path not in self.needed, path))
            names = _one_line(some(ordered, 3))
            yield f"Not covered ({_shortened(reason, _MAX_MESSAGE)}): {names}."

    def _steps(self) -> Iterable[str]:
        blocking = [file for file in self.report.uncovered if file.path in self.needed]
        checkers = installed_checkers().values()
        return dict.fromkeys(step for one in checkers for step in one.advice(self.shown, blocking))


def _distinct(findings: Sequence[Diagnostic]) -> Sequence[Diagnostic]:
    """Without what a later check repeats of an earlier one, such as a syntax error."""
    first: dict[tuple[str, int, str], str] = {}
    return [
        found
        for found in findings
        if first.setdefault((found.path, found.line, found.code), found.check) == found.check
    ]


def _is_undecodable(text: str) -> bool:
    return not text.isascii() and text.encode(errors="replace").decode() != text


def _one_line(name: str) -> str:
    return name.replace("\n", "\\n")


def _entry(found: Diagnostic, quote: bool) -> str:
    if is_unplaced(found):
        return _shortened(found.message, _MAX_OUTPUT)
    message = _shortened(found.message, _MAX_MESSAGE)
    label = found.code if found.severity == "error" else f"{found.severity} {found.code}".strip()
    place = f"{_one_line(found.path)}:{found.line}:{found.column}"
    entry = f"{place}: {f'[{label}] ' if label else ''}{message}"
    if not quote or not found.source:
        return entry
    return f"{entry}\n    {_shortened(found.source, _MAX_SOURCE)}"


def _shortened(text: str, limit: int) -> str:
    text = re.sub(r"\s*\n\s*", " ", text)
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
