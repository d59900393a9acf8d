"""A judgement in a GitHub Actions job: the receipt as its summary, and findings as annotations.

Receipts quote the pull request's own files and tests. None of that may act as a command to the
runner, or as Markdown.
"""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tar_toolkit.git import git
from tarloop import clip, printable

from .judging.judgement import Finding, Judgement

MAX_SUMMARY_CHARS = 200_000
"""GitHub drops a summary of over 1 MiB."""
_PLACE = re.compile(r"(?:^|(?<=: ))(?=(.{1,300}?):(\d{1,9})(?:-(\d{1,9}))?(?::\d+)?(?:: |$))")
"""`path:line`, `path:first-last` or `path:line:column`, at the start or after a test's id."""

type _Place = tuple[str, str, str]
"""A path, and its first and last line."""


@contextmanager
def commands_off() -> Iterator[None]:
    """Keep the runner from taking what is printed meanwhile for workflow commands."""
    token = secrets.token_hex(16)
    print(f"::stop-commands::{token}", flush=True)
    yield
    print(f"::{token}::", flush=True)  # Not after an error, whose text is yet to be printed.


def publish(found: Judgement, receipt: str, workspace: Path) -> None:
    """Print the annotations, and add the receipt to the job's summary if there is one."""
    prefix = os.fsdecode(git(workspace, "rev-parse", "--show-prefix")[:-1])

    def annotate(level: str, kind: str, place: _Place | None, text: str) -> None:
        where = {"file": prefix + place[0], "line": place[1], "endLine": place[2]} if place else {}
        print(_command(level, text, title=f"tarloop: {kind}", **where))

    for finding in found.findings:
        level = "error" if finding in found.blocking else "warning"
        kind = "failure" if finding in found.failures else finding.kind
        for place, evidence in _by_place(finding, workspace).items():
            annotate(level, kind, place, "\n".join([finding.text, *evidence]))
    for advice in found.advisories:
        annotate("notice", "advice", _place_in(advice, workspace), advice)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(path, "a", encoding="utf-8", errors="backslashreplace") as summary:
            summary.write(_summary(found, receipt))


def _by_place(finding: Finding, workspace: Path) -> dict[_Place | None, list[str]]:
    """The evidence for each place that it names, or else all of it, for the job as a whole."""
    placed: dict[_Place | None, list[str]] = {}
    for evidence in finding.evidence:
        if place := _place_in(evidence, workspace):
            placed.setdefault(place, []).append(evidence)
    return placed or {None: list(finding.evidence)}


def _place_in(evidence: str, workspace: Path) -> _Place | None:
    for match in _PLACE.finditer(evidence.partition("\n")[0][:1000]):
        path = os.path.normpath(match[1])
        if not path.startswith(("/", "../")) and os.path.isfile(workspace / path):
            return path, match[2], match[3] or match[2]
    return None


def _command(level: str, text: str, **properties: str) -> str:
    def escaped(value: str, special: str) -> str:
        return re.sub(f"[{special}]", lambda one: f"%{ord(one[0]):02X}", printable(value))

    listed = ",".join(f"{key}={escaped(value, '%\n:,')}" for key, value in properties.items())
    return f"::{level} {listed}::{escaped(clip(text, 2000), '%\n')}"


def _summary(found: Judgement, receipt: str) -> str:
    text = clip(printable(receipt), MAX_SUMMARY_CHARS, "the job's log has all")
    fence = "```" + max(re.findall("`+", text), key=len, default="")
    allowed = ", with only doubts that are allowed" * found.is_allowed
    return f"### tarloop: {found.outcome}{allowed}\n\n{fence}text\n{text}\n{fence}\n"
