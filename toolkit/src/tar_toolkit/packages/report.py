"""What a package manager found in one project."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from tarloop import Status

from ..text import count, some

FindingKind = Literal["conflict", "missing", "drift", "test"]
# An index may keep its token in the user name, the path or the query, so only the host stays.
_URL = re.compile(
    r"\b(?!file:)([a-z][a-z+]{1,20}://)([^\s/?#]*?)([/?#]\S*?)?(?=[`'\").,:]{0,8}(?:\s|$))"
)
_HOST = re.compile(r"(?:[\w.-]+|\[[\w:.]+\])(?::\d+)?")


@dataclass(frozen=True)
class PackageFinding:
    """A problem with a package. `where` is a file, or `file:line`."""

    kind: FindingKind
    package: str
    text: str
    where: str = ""

    def __str__(self) -> str:
        return f"{self.where}: {self.text}" if self.where else self.text


@dataclass(frozen=True)
class VersionChange:
    """A package's version before and after a change. None means that it is absent."""

    package: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.before and self.after:
            return f"{self.package} {self.before} -> {self.after}"
        return f"+{self.package} {self.after}" if self.after else f"-{self.package} {self.before}"


@dataclass
class PackageReport:
    """One project's answer."""

    status: Status
    verdict: str
    """The first line of the answer."""
    findings: list[PackageFinding] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """Detail that is cut when there is too much of it."""
    notes: list[str] = field(default_factory=list)
    """What was and was not covered, and the next step."""
    data: dict[str, Any] = field(default_factory=dict)


def _few(gaps: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(gaps))
    return distinct[:5] + [f"[{len(distinct) - 5:,} more such]"] * (len(distinct) > 5)


def check_report(
    findings: Iterable[PackageFinding], gaps: Sequence[str], covered: str, fix: str
) -> PackageReport:
    """Make the answer to `check`: `fail` with findings, else `unknown` with gaps, else `pass`.

    Args:
        findings: The problems.
        gaps: A sentence on each thing that should have been checked and could not be.
        covered: What was checked, such as "Cargo.toml and Cargo.lock".
        fix: The next step, which is shown if there are findings.
    """
    gaps = _few(gaps)
    found = sorted(dict.fromkeys(findings), key=lambda finding: finding.kind)
    if found:
        kinds = [finding.kind for finding in found]
        tally = ", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds))
        verdict = f"{count(len(found), 'problem')} ({tally}) in {covered}."
        return PackageReport("fail", verdict, found, notes=[*gaps, fix])
    if gaps:
        return PackageReport("unknown", f"Only part could be checked: {covered}.", notes=[*gaps])
    return PackageReport("pass", f"No conflict, missing package or drift in {covered}.")


def try_report(
    asked: str, changes: Sequence[VersionChange], gaps: Sequence[str], where: str
) -> PackageReport:
    """Make the answer to a `try` that met no conflict: `pass`, or `unknown` with gaps.

    Args:
        asked: The requests, as the caller wrote them.
        changes: The versions that would change.
        gaps: A sentence on each part of the project that could not be taken into account.
        where: The toolchain that it was resolved for.
    """
    part = "the part of the project that could be read" if gaps else "the project's requirements"
    report = PackageReport(
        "unknown" if gaps else "pass", f"{asked} resolves with {part} ({where})."
    )
    report.lines = [f"Changes: {some(changes, 20)}." if changes else "No version would change."]
    report.notes = _few(gaps)
    report.data["changes"] = [asdict(change) for change in changes]
    return report


def version_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[VersionChange]:
    """Compare two tables of versions by package: changed ones first, then added and removed."""
    names = sorted(before.keys() | after.keys())
    changes = [VersionChange(name, before.get(name), after.get(name)) for name in names]
    changes.sort(key=lambda change: (not change.after, not change.before))
    return [change for change in changes if change.before != change.after]


def hosts_only(text: str) -> str:
    """Cut each address in a text down to its scheme and host, which hold no credentials."""

    def host(url: re.Match[str]) -> str:
        name = url[2].rpartition("@")[2]
        return url[1] + (name if _HOST.fullmatch(name) else "[redacted]")

    return _URL.sub(host, text) if "://" in text else text
