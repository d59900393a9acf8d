"""What an action found, and how that becomes a result."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tar_toolkit.wording import count, some
from tarloop import Result, Status, clip

Kind = Literal["conflict", "missing", "drift", "test"]
_BUDGET = 2_000
_WORST_FIRST: tuple[Status, ...] = ("fail", "unknown", "pass", "ok")
# An index may keep its token in the user name, the path or the query, so only the host stays.
_URL = re.compile(
    r"\b(?!file:)([a-z][a-z+]{1,20}://)([^\s/?#]*?)([/?#]\S*?)?(?=[`'\").,:]{0,8}(?:\s|$))"
)
_HOST = re.compile(r"(?:[\w.-]+|\[[\w:.]+\])(?::\d+)?")


@dataclass(frozen=True)
class Finding:
    kind: Kind
    package: str
    text: str
    where: str = ""

    def __str__(self) -> str:
        return f"{self.where}: {self.text}" if self.where else self.text


@dataclass(frozen=True)
class Change:
    package: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.before and self.after:
            return f"{self.package} {self.before} -> {self.after}"
        return f"+{self.package} {self.after}" if self.after else f"-{self.package} {self.before}"


@dataclass
class Report:
    """One project's answer."""

    status: Status
    verdict: str
    findings: list[Finding] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """Detail that is cut when there is too much of it."""
    notes: list[str] = field(default_factory=list)
    """What was and was not covered, and the next step."""
    data: dict[str, Any] = field(default_factory=dict)


def _few(gaps: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(gaps))
    return distinct[:5] + [f"[{len(distinct) - 5:,} more such]"] * (len(distinct) > 5)


def checked(findings: Iterable[Finding], gaps: Sequence[str], covered: str, fix: str) -> Report:
    """The answer to `check`. A gap is something that should have been checked and could not be."""
    gaps = _few(gaps)
    found = sorted(dict.fromkeys(findings), key=lambda finding: finding.kind)
    if found:
        kinds = [finding.kind for finding in found]
        tally = ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds))
        verdict = f"{count(len(found), 'problem')} ({tally}) in {covered}."
        return Report("fail", verdict, found, notes=[*gaps, fix])
    if gaps:
        return Report("unknown", f"Only part could be checked: {covered}.", notes=[*gaps])
    return Report("pass", f"No conflict, missing package or drift in {covered}.")


def resolved(asked: str, changes: Sequence[Change], gaps: Sequence[str], where: str) -> Report:
    """The answer to a `try` that met no conflict."""
    part = "the part of the project that could be read" if gaps else "the project's requirements"
    report = Report("unknown" if gaps else "pass", f"{asked} resolves with {part} ({where}).")
    report.lines = [f"Changes: {some(changes, 20)}." if changes else "No version would change."]
    report.notes = _few(gaps)
    report.data["changes"] = [asdict(change) for change in changes]
    return report


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> list[Change]:
    """Changed versions first, then additions and removals."""
    names = sorted(before.keys() | after.keys())
    changes = [Change(name, before.get(name), after.get(name)) for name in names]
    changes.sort(key=lambda change: (not change.after, not change.before))
    return [change for change in changes if change.before != change.after]


def render(
    reports: Mapping[tuple[str, str], Report], notes: Sequence[str], secrets: Iterable[str]
) -> Result:
    """One result from each (language, folder)'s report, with the worst first."""
    ordered = sorted(reports.items(), key=lambda item: _WORST_FIRST.index(item[1].status))
    text, projects, truncated = [], [], False
    for (language, folder), report in ordered:
        label = language if folder == "." else f"{language} in {folder}"
        text.append(f"[{label}] {report.verdict}" if len(reports) > 1 else report.verdict)
        detail = [*map(str, report.findings), *report.lines]
        room = max(_BUDGET // len(reports) - len(text[-1]) - sum(map(len, report.notes)), 500)
        for shown, line in enumerate(detail):
            if (room := room - len(line) - 1) < 0 and shown:
                text.append(f"[{len(detail) - shown:,} more; all are in the result's data]")
                truncated = True
                break
            text.append(line)
        text += report.notes
        projects.append(
            {"language": language, "root": folder, "status": report.status}
            | {"findings": [asdict(finding) for finding in report.findings]}
            | report.data
        )
    hidden = sorted(set(secrets), key=len, reverse=True)
    return Result(
        status=ordered[0][1].status,
        text="\n".join(clip(line, _BUDGET) for line in _scrub([*text, *notes], hidden)),
        data=_scrub({"projects": projects}, hidden),
        truncated=truncated,
    )


def hosts_only(text: str) -> str:
    def host(url: re.Match[str]) -> str:
        name = url[2].rpartition("@")[2]
        return url[1] + (name if _HOST.fullmatch(name) else "[redacted]")

    return _URL.sub(host, text) if "://" in text else text


def _scrub(value: Any, secrets: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {key: _scrub(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_scrub(item, secrets) for item in value]
    if isinstance(value, str):
        value = hosts_only(value)
        for secret in secrets:
            value = value.replace(secret, "[redacted]")
    return value
