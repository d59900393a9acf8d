"""Turns the reports on several projects into one result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tar_toolkit.packages import PackageReport, hosts_only
from tarloop import Result, Status, clip

_BUDGET = 2_000
_WORST_FIRST: tuple[Status, ...] = ("fail", "unknown", "pass", "ok")


def render(
    reports: Mapping[tuple[str, str], PackageReport], notes: Sequence[str], secrets: Iterable[str]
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
